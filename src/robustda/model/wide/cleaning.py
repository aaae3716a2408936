"""A preprocessed table made fit for the search: no blank, no gross cell, no ruined row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.columns.spread import LARGEST, NORMAL_MAD, column_medians
from robustda.core.scatter import squared_norms
from robustda.data.spectra import Axis
from robustda.data.transforms.whole_rows import bridged

# A training cell is drawn in to this many times the range between its column's outer deciles from
# the nearer one: 6.4 normal deviations. Less would flatten real tails.
FENCE = 2.0
# A cell adds at most this many robust deviations to its row's distance.
FURTHEST_CELL = 8.0
# A row is far if its squared distance is this many times the usual one, and its log is this many
# robust deviations out. Fewer sets aside the ends of real tails.
FAR_RATIO, FAR_DEVIATIONS = 6.0, 2.0
# A far row with this many of its class beside it belongs to a subgroup, and stays.
COMPANIONS = 2


class Cleaned(NamedTuple):
    """Rows with their blanks filled and their gross cells drawn in, and which rows are ruined."""

    values: Floats
    ruined: Mask


def cleaned(values: Floats, labels: Ints, spectrum: Axis | None) -> Cleaned:
    """Cells are changed without the labels, which would leak into the held-out scores."""
    blank = ~(np.abs(values) <= LARGEST)
    values = np.where(blank, np.nan, values)
    typical = np.nan_to_num(column_medians(values))
    values -= typical
    if blank.any():
        if spectrum is not None:
            values[:, spectrum.columns] = bridged(values[:, spectrum.columns])
        np.nan_to_num(values, copy=False)
    ruined = _far_and_alone(values, labels) | blank.all(axis=1)
    # A class keeps its rows if it would have none.
    ruined &= (np.bincount(labels, ~ruined) > 0)[labels]
    if spectrum is None:
        tenth = len(values) // 10
        low, high = np.sort(values.T.copy())[:, [tenth, -1 - tenth]].T
        reach = np.where(high > low, FENCE * (high - low), np.inf)
        np.clip(values, low - reach, high + reach, out=values)
    values += typical
    return Cleaned(values, ruined)


def _deviations(residuals: Floats) -> Floats:
    """Each column's robust deviation, from the cells that do not tie with their median."""
    sizes = np.abs(residuals.T, order="C")
    sizes.sort()
    n, ties = len(residuals), (sizes == 0).sum(axis=1)
    return sizes[np.arange(len(sizes)), np.minimum((ties + n) // 2, n - 1)] / NORMAL_MAD


def _far_and_alone(values: Floats, labels: Ints) -> Mask:
    medians = np.array([column_medians(values[labels == k]) for k in range(labels.max() + 1)])
    deviations = _deviations(values - medians[labels])
    deviations[deviations == 0] = np.inf
    values, medians = values / deviations, medians / deviations

    def log_distances(rows: Floats, point: Floats) -> Floats:
        steps = rows - point
        return np.log(squared_norms(steps.clip(-FURTHEST_CELL, FURTHEST_CELL, steps)) + 1e-300)

    # The nearest class, so that a wrong label does not make a row far.
    distances = np.min([log_distances(values, median) for median in medians], axis=0)
    usual = np.array([np.median(distances[labels == k]) for k in range(len(medians))])
    deviation = np.median(np.abs(distances - usual[labels])) / NORMAL_MAD
    usual = np.maximum(usual, np.median(distances))[labels]
    far = distances > usual + max(np.log(FAR_RATIO), FAR_DEVIATIONS * deviation)
    for i in np.flatnonzero(far):
        # Two usual rows are twice as far from each other, squared, as from their centre.
        beside = log_distances(values[labels == labels[i]], values[i]) < usual[i] + np.log(2)
        far[i] = np.count_nonzero(beside) <= COMPANIONS
    return far
