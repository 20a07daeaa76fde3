"""The rows that a CPE is fitted on: their features, folds and scale."""
