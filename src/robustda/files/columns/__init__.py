"""From cells to meaning: which columns are numbers, labels or neither, and their values."""
