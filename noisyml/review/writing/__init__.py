"""A copy of a data file with other labels, and the proof that nothing else has changed."""
