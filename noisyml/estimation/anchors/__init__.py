"""Rates from anchors: the rows that the features make surest."""
