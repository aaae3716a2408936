"""Averaging the rules of a ridge path by how well each predicts held-out rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.softmax import softmax

# A rule counts in proportion to exp(-loss / TOLERANCE), with the log loss summed over rows. Less
# follows the luck of a few rows, and more lets in poor rules.
TOLERANCE = 3.0
# Rules whose scores have a cosine above this are one rule.
ALIKE = 0.99
# The loss that each step to a distinctly lower ridge must save, since it fits more freely.
LEVEL_COST = 0.3
# Each rule is graded at the best of these log odds per standard deviation of its scores, and of
# these shares of arbitrary labels.
SHARPNESSES = 2.0 ** np.arange(-3, 5.6, 0.5)
FLOORS = np.array([0.003, 0.03, 0.15], dtype=np.float32)[:, None, None]
# The loss for each unit of sharpness. Among rules that make no mistake, it favours a wide margin.
SHARPNESS_COST = 0.6


class Average(NamedTuple):
    """(classes, rows) log odds, and a total log loss which one lucky rule does not decide."""

    scores: Floats
    loss: float


def shares_of(losses: Floats) -> Floats:
    return softmax(-losses / TOLERANCE)


def averaged(path: Floats, labels: Ints, weights: Floats) -> Average:
    """Of (levels, classes, rows) held-out scores, in the order of their ridges."""
    path = unit_sized(path, weights)
    # Past either end of the useful range all levels give one rule, which should count once.
    distinct = [path[-1]]
    for scores in path[-2::-1]:
        if likeness(scores, distinct[-1], weights) < ALIKE:
            distinct.append(scores)
    rules = np.array(distinct)
    losses = _losses(rules, labels, weights)
    least = losses.min(axis=0) + LEVEL_COST * np.arange(len(rules))
    shares, sharpnesses = shares_of(least), SHARPNESSES[losses.argmin(axis=0)]
    return Average(np.tensordot(shares * sharpnesses, rules, 1), float(shares @ least))


def likeness(scores: Floats, others: Floats, weights: Floats) -> Floats:
    """The mean product of two sets of scores: their cosine, if both are of unit size."""
    return (scores * others).mean(axis=-2) @ weights / weights.sum()


def unit_sized(path: Floats, weights: Floats) -> Floats:
    return path / (np.sqrt(likeness(path, path, weights)) + 1e-150)[:, None, None]


def _losses(rules: Floats, labels: Ints, weights: Floats) -> Floats:
    """(sharpnesses, rules), each at its best floor."""
    g, each = rules.shape[1], np.arange(len(labels))
    log_shares = np.log(np.bincount(labels, weights, g) + 1e-9)
    leads = (rules - rules[:, None, labels, each]).astype(np.float32)
    starts, losses = (log_shares[:, None] - log_shares[labels]).astype(np.float32), []
    for sharpness in SHARPNESSES.tolist():
        right = 1 / np.exp(np.minimum(sharpness * leads + starts, 30)).sum(axis=1)
        losses.append((-np.log((1 - FLOORS) * right + FLOORS / g) @ weights).min(axis=0))
    return np.array(losses) + SHARPNESS_COST * SHARPNESSES[:, None]
