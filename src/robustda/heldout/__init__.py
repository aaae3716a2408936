"""Held-out rows: the folds, and what their scores say of a rule and of the labels."""
