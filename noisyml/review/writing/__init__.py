"""A copy of a data file with other labels. Each format has a file."""
