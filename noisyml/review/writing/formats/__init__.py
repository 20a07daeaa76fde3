"""One file for each format that fixes can be written into."""
