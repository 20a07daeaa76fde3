"""The rows that a CPE is fitted on: their features, their scale, and products with them."""
