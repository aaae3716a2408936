"""Averaging the rules of a ridge path by how well each predicts held-out rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.softmax import softmax
from robustda.heldout.calibration import Evidence
from robustda.heldout.grading import graded

# A rule counts in proportion to exp(-loss / TOLERANCE), with the log loss summed over rows. Less
# follows the luck of a few rows, and more lets in poor rules.
TOLERANCE = 3.0
# Rules whose scores have a cosine above this are one rule.
ALIKE = 0.99
# The loss that each step to a distinctly lower ridge must save, since it fits more freely.
LEVEL_COST = 0.3
# The loss for each unit of log odds in a standard deviation of the scores. Among rules that make
# no mistake, it favours a wide margin.
STEEPNESS_COST = 0.6


class Average(NamedTuple):
    """(classes, rows) log odds, and a total log loss which one lucky rule does not decide."""

    scores: Floats
    loss: float


def shares_of(losses: Floats) -> Floats:
    return softmax(-losses / TOLERANCE)


def averaged(path: Floats, evidence: Evidence) -> Average:
    """Of (levels, classes, rows) out-of-fold scores, in the order of their ridges."""
    path = unit_sized(path, evidence)
    # Past either end of the useful range all levels give one rule, which should count once.
    distinct = [path[-1]]
    for scores in path[-2::-1]:
        if likeness(scores, distinct[-1], evidence) < ALIKE:
            distinct.append(scores)
    grades = graded(distinct, evidence, STEEPNESS_COST)
    slopes = 1 / np.array([grade.temperature for grade in grades])
    losses = STEEPNESS_COST * slopes + [grade.total for grade in grades]
    losses += LEVEL_COST * np.arange(len(distinct))
    shares = shares_of(losses)
    return Average(np.tensordot(shares * slopes, distinct, 1), float(shares @ losses))


def likeness(scores: Floats, others: Floats, evidence: Evidence) -> Floats:
    """The mean product of two sets of scores: their cosine, if both are of unit size."""
    return (scores * others).mean(axis=-2) @ evidence.weights / (evidence.weights.sum() + 1e-300)


def unit_sized(path: Floats, evidence: Evidence) -> Floats:
    return path / (np.sqrt(likeness(path, path, evidence)) + 1e-150)[:, None, None]
