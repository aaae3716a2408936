"""Which held-out rows show how a class's new rows will look: all but the gross ones."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.distance_tail import end_of_tail
from robustda.heldout.rows import HeldOut

# Where more than this share of a class lies past the end of its tail, it may be a real subgroup, so
# the end is sought again this many times further out. Less of either notices more strangers after
# dirty training, and takes more real members for strangers.
STRAYS = 0.06
REAL_TAIL = 6.0
# Rows beyond that end count for at most this share of their class. More keeps the level on tables
# whose new rows are as dirty, and makes sets larger where they are not.
MOST_GROSS = 0.01


def within_tails(held: HeldOut, distances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The rows' own distances and weights, with gross rows drawn in and mostly discounted."""
    distances, weights = distances.copy(), weights.copy()
    sound = weights >= 0.5
    kept = sound & (held.weights >= 0.5) & ~held.mended
    if not kept.any():
        return distances, weights
    edge = np.quantile(distances[kept], 0.99, method="lower")
    for k in np.unique(held.labels):
        own = held.labels == k
        if not (own & kept).any() or distances[own].max() <= edge:
            continue
        reach = float(max(edge, np.quantile(distances[own & kept], 0.99)))
        end = end_of_tail(distances[own & sound], reach)
        if (distances[own & sound] > end).mean() > STRAYS:
            end = end_of_tail(distances[own & sound], REAL_TAIL * reach)
        gross = own & (distances > end)
        if weights[gross].any():
            distances[gross] = distances[own & ~gross].max()
            weights[gross] *= min(
                MOST_GROSS * weights[own & ~gross].sum() / weights[gross].sum(), 1
            )
    return distances, weights
