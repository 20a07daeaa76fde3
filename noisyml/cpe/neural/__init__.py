"""Neural CPEs and their training loop."""
