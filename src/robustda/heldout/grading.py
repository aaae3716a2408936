"""Comparing and blending sets of out-of-fold scores, by how well they predict the labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.softmax import softmax
from robustda.heldout.calibration import Evidence, calibrate, gaps_of

# A rule is graded as though this share of the labels might be wrong, and then the share is fitted.
# So one far row cannot decide a choice.
DOUBTED = 0.05
# How firmly a blend's weights are held to the usual ones. More is steadier on small tables; less
# lets the best part take over sooner.
FIRMNESS = 40.0
BLENDING_STEPS = 5
# A mean's weights are held to equal ones with this many rows.
MEAN_ROWS, MEAN_STEPS = 30.0, 40


class Grade(NamedTuple):
    """(classes, rows) scores divided by the temperature that suits them, and each row's loss."""

    temperature: float
    scores: Floats
    losses: Floats
    total: float


def graded(
    sets: Sequence[Floats] | Floats, evidence: Evidence, slope_cost: float = 0.0
) -> list[Grade]:
    """The losses are weighted. Totals are rounded, so that ties do not depend on the units."""
    fits = calibrate(sets, evidence, "even", shifted=False, rate=DOUBTED, slope_cost=slope_cost)
    grades = []
    for scores, fit in zip(sets, fits, strict=True):
        losses = fit.losses * evidence.weights
        tempered = gaps_of(scores) / fit.temperature
        grades.append(Grade(fit.temperature, tempered, losses, round(float(losses.sum()), 6)))
    return grades


def clearly_positive(gains: Floats, errors: float, margin: float) -> bool:
    """Whether independent gains add up to that many standard errors, and that much besides."""
    return bool(gains.sum() > errors * np.sqrt(len(gains)) * gains.std() + margin + 1e-9)


def blend_weights(sets: Floats, evidence: Evidence, usual: Floats) -> Floats:
    """The weights, none negative, for a sum of sets of tempered scores, by Newton steps."""
    weights, doubted, g = usual.copy(), DOUBTED, sets.shape[1]
    for _ in range(BLENDING_STEPS):
        total = np.maximum(gaps_of(np.tensordot(weights, sets, 1)), -200)
        chances = softmax(total + evidence.log_shares[:, None])
        copied = (1 - doubted) * evidence.own(chances)
        telling = evidence.weights * copied / (copied + doubted / g)
        centred = sets - np.einsum("mkn,kn->mn", sets, chances)[:, None]
        slope = evidence.own(centred) @ telling - FIRMNESS * (weights - usual)
        roots = (centred * np.sqrt(chances * telling)).reshape(len(sets), -1)
        curvature = roots @ roots.T + FIRMNESS * np.eye(len(sets))
        free = (weights > 0) | (slope > 0)
        weights[free] += np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        weights = np.maximum(weights, 0)
        doubted = np.clip(1 - telling.sum() / (evidence.weights.sum() + 1e-300), 0.003, 0.7)
    return weights if weights.any() else usual


def mean_weights(sets: Sequence[Floats], evidence: Evidence) -> Floats:
    """The weights for a mean of the probabilities that sets of tempered scores give, by EM."""
    chances = np.array([evidence.own(softmax(own + evidence.log_shares[:, None])) for own in sets])
    weights = usual = np.full(len(sets), 1 / len(sets))
    for _ in range(MEAN_STEPS):
        credits = weights[:, None] * (chances + 0.01)
        weights = credits / credits.sum(axis=0) @ evidence.weights + MEAN_ROWS * usual
        weights /= weights.sum()
    return weights
