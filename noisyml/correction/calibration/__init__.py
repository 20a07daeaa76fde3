"""What is fitted last, on out-of-fold rows: calibration and thresholds."""
