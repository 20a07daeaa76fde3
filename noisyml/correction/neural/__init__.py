"""The corrected losses for a user's own network."""
