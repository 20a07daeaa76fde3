"""One file per command. Each reads, calls the library and writes."""
