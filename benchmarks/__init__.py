"""The scripts behind every figure in docs/results. Run one with ``python -m benchmarks.NAME``."""
