"""The review loop: a sample to check, fixes to accept, and writing those into the data."""
