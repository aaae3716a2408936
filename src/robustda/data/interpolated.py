"""Rows that lie on a line between two others of their class, as SMOTE leaves them."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.scatter import squared_norms
from robustda.data.dataset import Dataset
from robustda.text.words import quoted

# So many rows of a class are tried, each against its nearest among so many, in so many columns.
TRIED, NEAREST, MOST_ROWS, MOST_COLUMNS, MOST_CLASSES = 60, 12, 20_000, 50, 50
# In fewer columns of many values than this, rows line up by chance.
LEAST_COLUMNS, LEAST_VALUES = 4, 20
# This share of the columns must agree on a row's place between two others, to within this on the
# logit scale, which allows for rounding. A class is named if this share of its rows has one.
AGREEING, TOLERANCE, LEAST_SHARE = 0.85, 0.05, 0.15


def interpolation_notices(data: Dataset) -> list[str]:
    block, columns = data.block, data.schema.number_columns[:MOST_COLUMNS]
    if len(columns) < LEAST_COLUMNS or len(data.classes) > MOST_CLASSES:
        return []
    rows = (np.flatnonzero(block.labels == k)[:MOST_ROWS] for k in range(len(data.classes)))
    with np.errstate(all="ignore"):
        shares = np.array([_share(block.values[np.ix_(own, columns)]) for own in rows])
    if not (found := shares >= LEAST_SHARE).any():
        return []
    return [
        f"In class {quoted(data.classes[found].tolist())}, about {shares[found].mean():.0%} of the "
        "rows lie on a line between two others. They look interpolated, as by SMOTE or other "
        "oversampling. A held-out row then has its kin among the training rows, so the hit ratio "
        "is too good, even on noise. Fit the rows that were measured, and give equal priors to "
        "favour a rare class."
    ]


def _share(values: Floats) -> float:
    values = np.unique(values[np.isfinite(values).all(axis=1)], axis=0)
    distinct = np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)
    values = values[:, distinct >= LEAST_VALUES]
    if values.shape[1] < LEAST_COLUMNS:
        return 0.0
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
    points = np.nan_to_num((values - middle) / (high - low), posinf=0, neginf=0).clip(-1e4, 1e4)
    tried = points[:: len(points) // TRIED + 1]
    gaps = squared_norms(points) - 2 * tried @ points.T
    steps = points[np.argpartition(gaps, NEAREST + 1)[:, : NEAREST + 1]] - tried[:, None]
    # A row between two others is the same fraction of the way along in every column.
    back, forth = steps[:, :, None], steps[:, None]
    fractions = back / (back - forth)
    usual = np.median(np.nan_to_num(fractions), axis=3, keepdims=True)
    agreeing = np.mean(np.abs(fractions - usual) < TOLERANCE * usual * (1 - usual), axis=3)
    return float(np.mean(agreeing.max(axis=(1, 2)) >= AGREEING))
