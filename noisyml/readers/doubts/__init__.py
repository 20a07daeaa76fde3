"""Warnings about a file that probably means something else than it says."""
