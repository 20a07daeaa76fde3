"""The linear CPE and its solver."""
