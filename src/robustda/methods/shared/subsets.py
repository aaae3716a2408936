"""The search for the subset of least covariance determinant, on which other searches start too."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.high_breakdown.concentration import (
    Concentrated,
    concentrate,
    nearest,
    subset_fits,
)
from robustda.core.high_breakdown.starts import starting_distances
from robustda.methods.shared.search_sample import SearchSample, fixed_draws

# Starts times rows, at one row per column. With more rows per column, local minima differ less,
# and the starts fall in proportion.
EFFORT = 60_000
MOST_STARTS = 100
# Bounds the cells of the starts that are fitted together.
START_CELLS = 400_000
CONCENTRATION_STEPS = 12
# Exchanges move one row at a time, so they are kept for samples of up to this many rows.
EXCHANGE_ROWS = 128
# They are sought among this many rows on each side of a subset's edge.
EDGE_ROWS = 24


def candidates(
    sample: SearchSample, sizes: Ints, thorough: bool = False, steps: int = 2
) -> Concentrated:
    """Subsets after a few concentration steps from each start, the least determinant first.

    The starts are deterministic ones and, as in FAST-MCD, small subsets from a fixed draw.
    """
    rows, slices, ridge = sample.residuals, sample.slices, sample.search_ridge
    (n, p), distances = rows.shape, starting_distances(rows)
    count = min(
        MOST_STARTS if thorough else EFFORT * p // n**2, MOST_STARTS, START_CELLS // (n * p)
    )
    if count and not sample.crowded:
        few = np.minimum(1 + np.ceil(p / n * sample.rows.sizes), sizes).astype(np.intp)
        # A row that stands for its class's median is always drawn.
        drawn = nearest(fixed_draws(count, n) * (distances[0] > 0), slices, few).astype(float)
        distances = np.concatenate([distances, subset_fits(rows, slices, drawn, ridge)[0]])
    found = concentrate(rows, slices, distances, sizes, ridge, steps)
    order = found.log_determinants.round(8).argsort(kind="stable")
    return Concentrated._make(part[order] for part in found)


def finalists(found: Concentrated) -> Floats:
    """The distances from the best tenth of the candidates."""
    return found.distances[: 2 + len(found.distances) // 10]


def least_determinant(sample: SearchSample, sizes: Ints, thorough: bool) -> Mask:
    """The best subset that concentration, and then exchanges, can reach."""
    distances, ridge = finalists(candidates(sample, sizes, thorough)), sample.search_ridge
    subsets, _, volumes = concentrate(
        sample.residuals, sample.slices, distances, sizes, ridge, CONCENTRATION_STEPS
    )
    if (thorough or len(sample.labels) <= EXCHANGE_ROWS) and not sample.crowded:
        _exchange(sample, subsets, volumes)
    return subsets[volumes.round(8).argmin()]


def _exchange(sample: SearchSample, subsets: Mask, volumes: Floats) -> None:
    """Swap a row of each subset for another of its class while that helps (Hawkins, 1994).

    With H the hat matrix of the subset's values and class indicators, taking i out and j in
    multiplies the determinant by (1 - H_ii)(1 + H_jj) + H_ij^2.
    """
    labels, g, active = sample.labels, len(sample.slices), np.arange(len(subsets))
    design = np.column_stack([sample.residuals, np.eye(g)[labels]])
    ridge = np.diag(np.r_[sample.search_ridge * (subsets[0].sum() - g), np.zeros(g)])
    for _ in range(EXCHANGE_ROWS):
        inside, each = subsets[active], np.arange(len(active))[:, None]
        solved = design @ np.linalg.inv((design.T * inside[:, None]) @ design + ridge)
        own = np.vecdot(solved, design).round(10)
        i = np.where(inside, -own, np.inf).argsort(kind="stable")[:, :EDGE_ROWS]
        j = np.where(inside, np.inf, own).argsort(kind="stable")[:, :EDGE_ROWS]
        ratios = (1 - own[each, i, None]) * (1 + own[each, j][:, None])
        ratios += (solved[each, i] @ design[j].mT) ** 2
        allowed = inside[each, i, None] & ~inside[each, j][:, None]
        allowed &= labels[i, None] == labels[j][:, None]
        ratios = np.where(allowed, ratios.round(8), 1).reshape(len(active), -1)
        better = np.flatnonzero(ratios.min(axis=1) < 1 - 1e-6)
        if not len(better):
            return
        leaving, joining = np.divmod(ratios[better].argmin(axis=1), i.shape[1])
        active = active[better]
        subsets[active, i[better, leaving]], subsets[active, j[better, joining]] = False, True
        volumes[active] += np.log(np.maximum(ratios[better].min(axis=1), 1e-9))
