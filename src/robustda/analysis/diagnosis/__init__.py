"""Which rows to check, and why."""
