"""The `footfall` command. It parses options, calls `footfall.api` and prints."""
