"""Boosted trees: binned features, growing one tree, and the CPE."""
