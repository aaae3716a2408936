"""Numbers, lists and tables as text."""
