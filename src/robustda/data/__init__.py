"""A table as the fit sees it: its columns, its labelled rows, their units, and transforms."""
