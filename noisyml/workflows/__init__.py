"""Whole jobs, such as an audit or a fit. Each returns an object and prints nothing."""
