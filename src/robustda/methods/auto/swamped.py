"""A rare class most of whose rows are mislabelled ones of a large class.

Its core is then a copy of the large class, and its true rows look like a batch of outliers.
"""

from __future__ import annotations

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Mask
from robustda.core.blocks import block_slices
from robustda.core.distances import class_distances
from robustda.core.scatter import squared_norms
from robustda.methods.auto.tails import COMPACT, batches, relative_spread
from robustda.methods.auto.workspace import Trial, Workspace

# The large class has at least this many times the rows of the rare one.
LARGER = 1.5
# Two centres are the same if their gap is within this many times the 0.999 point of its chance.
SAME = 2.0
# The true rows are at least this share of their label, and that many times the large class's own
# share of far rows. Less takes a bad batch in a hopeless class for the class.
TRUE_SHARE = 0.05
MORE_OFTEN = 4


def swamping_rows(space: Workspace, trial: Trial, cutoff: float) -> tuple[Mask, Mask] | None:
    """The rows that swamp such classes, and those classes' true rows."""
    estimate, labels = trial.estimate, space.labels
    larger = space.counts > LARGER * space.counts[:, None]
    if space.wide or not larger.any():
        return None
    pooled = estimate.changed(scatters=(estimate.pooled,))
    errors = 1 / np.maximum(estimate.counts, 1)
    chance = SAME * chi2.quantile(0.999, space.n_columns) * (errors + errors[:, None])
    copies: Mask = larger & (class_distances(pooled, estimate.centres) < chance)
    if not copies.any():
        return None
    # The true rows may have been repaired, since no class reaches them.
    values = space.unrepaired(trial).values
    blocks = block_slices(len(values), space.n_classes)
    nearest = [class_distances(pooled, values[rows]).min(axis=0) for rows in blocks]
    far: Mask = np.concatenate(nearest) > cutoff
    shares = np.bincount(labels, far) / space.sizes
    given = trial._replace(values=values, estimate=pooled)
    swamping, true = np.zeros((2, len(labels)), dtype=bool)
    for k, rows in batches(space, given, far & np.asarray(copies.any(axis=1))[labels]):
        share, spread = len(rows) / space.sizes[k], relative_spread(given, k, rows, cutoff)
        if share >= max(TRUE_SHARE, MORE_OFTEN * shares[copies[k]].max()) and (
            1 / COMPACT < spread < COMPACT
        ):
            own = np.flatnonzero(labels == k)
            to_true, to_core = (
                squared_norms(pooled.pooled.whiten(values[own] - centre))
                for centre in (values[rows].mean(axis=0), estimate.centres[k])
            )
            swamping[own], true[rows] = to_core < to_true, True
    return (swamping & ~true, true) if true.any() else None
