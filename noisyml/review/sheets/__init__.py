"""The sheets that people fill in: rows to check, and fixes to accept."""
