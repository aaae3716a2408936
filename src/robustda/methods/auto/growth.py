"""From a core of each class that outliers cannot be in, out to all the rows that belong."""

from __future__ import annotations

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Mask
from robustda.core.columns.spread import NORMAL_MAD
from robustda.core.high_breakdown.concentration import concentrate
from robustda.core.high_breakdown.starts import starting_distances
from robustda.methods.auto.sparse_columns import with_sparse_columns
from robustda.methods.auto.workspace import Trial, Workspace

# The share of each class in the core. The rest is the most that can be outliers.
CORE = 0.55
CONCENTRATION_STEPS = 4
# The first step out of the core is a short one, since the core's shape is rough.
FIRST_STEP = 0.9
GROWTH_STEPS = 6
# Filled cells take this many fits to settle, even when the same rows are kept.
FILLING_STEPS = 3
# The cut-off is this many robust deviations above the median log distance, and at least the
# chi-square point. Less trims real tails; more lets a near cluster in.
SPREADS = 2.2
LEAST_LEVEL = 0.999


def _medians(distances: Floats) -> Floats:
    middle = distances.shape[-1] // 2
    return np.partition(distances, middle)[..., middle]


def _distinct_median(distances: Floats) -> Floats:
    """The median with copies counted once, since one row may fill most of a class."""
    ordered = np.sort(distances)
    return _medians(ordered[np.diff(ordered, prepend=-1.0) > 1e-9 * ordered + 1e-12])


def core_rows(space: Workspace) -> Mask:
    """Concentration steps from the rows that all the starts call near, and one step outward.

    Running each start and keeping the lowest determinant would favour a tight clump of outliers.
    """
    slices, starts = space.standard.slices, starting_distances(space.residuals)
    half = (starts.shape[1] + 1) // 2
    inner = np.partition(starts, half - 1)[:, :half].mean(axis=1, keepdims=True)
    start = (starts / (inner + 1e-9)).max(axis=0, keepdims=True)
    sizes = np.ceil(CORE * space.sizes).astype(int)
    core = concentrate(space.residuals, slices, start, sizes, space.ridge, CONCENTRATION_STEPS)
    distances, p = core.distances[0], space.n_columns
    if space.quadratic:
        usual = np.repeat([_distinct_median(distances[rows]) for rows in slices], space.sizes)
    else:
        usual = _medians(distances)
    step = chi2.quantile(FIRST_STEP, p) / chi2.quantile(0.5, p)
    return core.subsets[0] | (distances <= usual * step)


def cutoff_for(distances: Floats, p: int) -> float:
    logs = np.log(distances + 1e-9)
    median = _medians(logs)
    # A robust deviation is no guide past a decade: it then measures ties, not tails.
    deviation = min(float(_medians(np.abs(logs - median))) / NORMAL_MAD, 1.2)
    least = chi2.quantile(LEAST_LEVEL, p)
    if p > len(distances):  # The ridge then sets the distances' scale, not the chi-square law.
        least *= min(float(np.exp(median)) / chi2.quantile(0.5, p) * (1 + len(distances) / p), 1)
    return max(float(np.exp(median + SPREADS * deviation)), least)


def grow(space: Workspace, keep: Mask) -> tuple[Trial, float]:
    """Refit to the rows within the cut-off until they stay the same."""
    keep = keep & space.usable if space.usable[keep].any() else keep
    trial, least = None, 1 if space.unknown is None else FILLING_STEPS
    for step in range(1, GROWTH_STEPS + 1):
        trial = space.fit(keep.astype(float), trial)
        cutoff = cutoff_for(trial.distances[keep], space.n_columns)
        within = (trial.distances <= cutoff) & space.usable
        # In a tiny class each row puts the others out, which would leave nothing of its spread.
        within |= keep & (np.bincount(space.labels, within) < 2)[space.labels]
        if step >= least and (within == keep).all():
            break
        keep = within
    assert trial is not None
    return with_sparse_columns(space, trial), cutoff
