"""Data that is larger than memory, or shared among processes."""
