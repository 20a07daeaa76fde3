"""A rate with the counts behind its interval, and rates as tables and mix-ups."""
