"""What the labels of a row's nearest neighbours say of its own.

A rule of the wrong shape errs on whole regions, where the neighbours share the label that it
doubts. A wrong label stands alone.
"""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import block_slices
from robustda.core.classes import class_sums, memberships
from robustda.core.mixtures.normal_scores import NormalScores
from robustda.core.scatter import DenseScatter, squared_norms

# The rows that vote on each label, and the most rows among which they are looked for.
VOTERS, MOST_ROWS = 30, 2000
# Votes, among 10, that are shared out as the classes are. More trusts a few neighbours less.
PSEUDO_VOTES = 2.0


def neighbour_scores(values: Floats, labels: Ints, units: Ints | None) -> Floats:
    """(classes, rows): the log of how much commoner each class is near the row than elsewhere.

    The rows are sorted by class. Those of the row's own unit have no vote.
    """
    points, (n, g) = _points(values, labels), (len(labels), labels.max() + 1)
    units, some = np.arange(n) if units is None else units, slice(None, None, n // MOST_ROWS + 1)
    members, others, scores = memberships(labels[some], g) * 1.0, points[some], np.empty((g, n))
    shares, last = members.mean(axis=1, keepdims=True) + 1e-9, min(VOTERS, len(others) // 4)
    for at in block_slices(n, len(others)):
        gaps = squared_norms(others) - 2 * points[at] @ others.T
        gaps[units[at, None] == units[some]] = 1e100
        # A vote fades to nothing at the last voter, so the order of tied rows does not matter.
        reach = np.partition(gaps, last, axis=1)[:, [last]] + 1e-6
        votes = members @ np.maximum(reach - gaps, 0, out=gaps).T
        scores[:, at] = np.log(10 * votes / (votes.sum(axis=0) + 1e-300) / shares + PSEUDO_VOTES)
    return scores


def _points(values: Floats, labels: Ints) -> Floats:
    """Normal scores, whitened by their pooled covariance with its correlations halved."""
    scores = np.nan_to_num(NormalScores.of(values).forward(values))
    centres = class_sums(scores, labels, labels.max() + 1) / np.bincount(labels)[:, None]
    residuals = scores - centres[labels]
    pooled = residuals.T @ residuals / len(labels)
    return DenseScatter(pooled + np.diag(pooled.diagonal() + 0.002)).whiten(scores)
