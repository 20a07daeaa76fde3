"""The sheets that people fill in. ``reader`` gives the same kind of ``Line`` from each of them."""
