"""A study as its user states it: one protocol, its file, and running it from the data's files."""
