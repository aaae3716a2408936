"""Levels of a category that are too rare to have a part in a class's shape.

They still count as evidence, each shrunk by empirical Bayes. Their effects are taken to vary about
zero with one variance for each column, which the levels' excess chi-square shows.
"""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.data.schema import Schema

# A level is common if it has this share of the rows, and this many.
COMMON_SHARE, COMMON_ROWS = 0.02, 10
# Levels that show no effect at all are shrunk as though by this many rows.
FIRMEST = 1e4


def shaping_columns(schema: Schema, values: Floats) -> Ints:
    """The encoded columns of numbers and of common levels. There is at least one."""
    if schema.numeric:
        return schema.number_columns
    counts = np.count_nonzero(values == 1, axis=0)
    shaping = counts >= max(COMMON_SHARE * len(values), COMMON_ROWS)
    shaping[schema.number_columns] = True
    return np.flatnonzero(shaping if shaping.any() else counts == counts.max())


def prior_rows(counts: Floats, class_counts: Floats, owners: Ints) -> Floats:
    """For each level, the rows' worth of weight that is given to its having no effect.

    `counts` is (classes, levels), and `owners` numbers each level's column.
    """
    shares, totals = class_counts / class_counts.sum(), counts.sum(axis=0)
    expected = np.outer(shares, totals)
    unshared = np.maximum(1 - totals / class_counts.sum(), 1e-9)
    chi_squares = ((counts - expected) ** 2 / (expected + 1e-9)).sum(axis=0) / unshared
    excess = np.bincount(owners, (chi_squares / (len(shares) - 1) - 1) * (totals > 0))
    variances = excess / (np.bincount(owners, np.maximum(totals - 1, 0)) + 1)
    return 1 / np.clip(variances, 1 / FIRMEST, 1.0)[owners]
