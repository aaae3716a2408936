"""Keeping each class's mean probability at its share in rows that lack a strong column.

A rule's constants are calibrated for whole rows. Without the column that mostly decides, they would
decide in its place, where the answer should go back towards the priors.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robustda.candidates.source import MANY_COLUMNS
from robustda.core.arrays import Floats
from robustda.core.classes import MANY_CLASSES, expansion
from robustda.core.softmax import softmax
from robustda.core.threads import one_blas_thread
from robustda.heldout.posteriors import shifts_towards
from robustda.heldout.rows import HeldOut
from robustda.model.model import Model

# A column is strong if the classes make this share of its variance. The strongest few are tried.
STRONG, MOST_COLUMNS, MOST_ROWS = 0.1, 6, 600
# No shifts are kept unless some class's mean probability is off by this much, in log odds.
LEAST_GAP = 0.2


def absence_shifts(model: Model, held: HeldOut) -> Floats | None:
    """(classes, columns): what a row's scores gain if it lacks each. None if all would be 0."""
    g, owners, moments = len(model.classes), model.schema.owners, model.moments
    if not model.posteriors.calibrated or g > MANY_CLASSES or len(model.shaping) > MANY_COLUMNS:
        return None
    shares = model.counts / model.counts.sum()
    with one_blas_thread(), np.errstate(all="ignore"):
        between = shares @ (moments.centres - shares @ moments.centres) ** 2
        strengths = np.nan_to_num(between / (between + moments.pooled.variances)).round(9)
        order = np.argsort(-strengths, kind="stable")
        features = list(dict.fromkeys(owners[order[strengths[order] > STRONG]].tolist()))
        if not features:
            return None
        rows = held.sample.take(held.evidence.weights > 0)
        # In an order of their own, so that the order in the table does not matter.
        order = np.argsort(held.distances.min(axis=0)[held.evidence.weights > 0].astype("f4"))
        rows = rows.take(order[:: len(rows) // MOST_ROWS + 1])
        weights = expansion(rows.labels, model.counts, np.ones(len(rows)))
        neutral = replace(model, posteriors=replace(model.posteriors, priors=shares))
        values, unused = model.as_used(rows.values)
        totals = softmax(neutral.scores_without(values, unused)) @ weights
        shifts = np.zeros((g, len(owners)))
        for j in features[:MOST_COLUMNS]:
            scores = neutral.scores_without(values, unused | (owners == j))
            odds = [own / (weights.sum() - own) for own in (softmax(scores) @ weights, totals)]
            if np.abs(np.log(odds[0] / odds[1])).max() > LEAST_GAP:
                shifts[:, owners.searchsorted(j)] = shifts_towards(scores, weights, totals, 0.01)
    return np.nan_to_num(shifts) if shifts.any() else None
