"""Measures that are no plain mean, each with how far every row moves it.

Summed by unit, those moves give a variance that allows for groups and weights (the delta method).
For the AUC of independent rows it is that of DeLong, DeLong and Clarke-Pearson (1988).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.analysis.validation.score import Score
from robustda.core.arrays import Floats, Mask
from robustda.core.roc import Roc

MOST_STEPS = 30


class Influenced(NamedTuple):
    estimate: float
    influence: Floats


def mean(values: Floats, weights: Floats) -> Influenced:
    shares = weights / weights.sum()
    estimate = float(shares @ values)
    return Influenced(estimate, shares * (values - estimate))


def auc(roc: Roc) -> Influenced:
    """A row moves it by the share of the other kind that it is rightly ordered against."""
    events = int(np.count_nonzero(roc.positive))
    beating = roc.sensitivity - roc.events / (2 * roc.true[-1])
    moves = np.empty((len(beating), 2))
    for kind, (places, total, rows) in enumerate(
        [(beating, roc.false[-1], len(roc.positive) - events), (roc.beaten, roc.true[-1], events)]
    ):
        moves[:, kind] = (places - roc.area) * (np.sqrt(rows / max(rows - 1, 1)) / total)
    return Influenced(roc.area, roc.weights * moves.take(2 * roc.steps + roc.positive))


def average_precision(roc: Roc) -> Influenced:
    """A row also changes the precision at each event that has its score or a lower one."""
    reach = roc.events / np.maximum(roc.true + roc.false, 1e-300)
    gained, lost = (own[::-1].cumsum()[::-1] for own in (reach, reach * roc.precision))
    moves = np.column_stack([-lost, roc.precision - roc.average_precision + gained - lost])
    moves /= roc.true[-1]
    return Influenced(roc.average_precision, roc.weights * moves.take(2 * roc.steps + roc.positive))


def calibration_slope(log_odds: Floats, positive: Mask, weights: Floats) -> Influenced | None:
    """Of the event's logistic regression on the log odds. None if those part the rows fully."""
    from scipy.special import expit

    inside, outside = log_odds[positive], log_odds[~positive]
    if inside.min() >= outside.max() or inside.max() <= outside.min():
        return None
    start: Floats = np.zeros(2)
    if len(log_odds) > 50_000:  # A fit to a few of the rows leaves two steps to take with all.
        few = slice(None, None, len(log_odds) // 10_000 | 1)
        start = _logistic(log_odds[few], positive[few], weights[few], start)[0]
    (intercept, slope), curvature = _logistic(log_odds, positive, weights, start)
    along = np.linalg.pinv(curvature)[1]
    gaps = weights * (positive - expit(intercept + slope * log_odds))
    return Influenced(float(slope), gaps * (along[0] + along[1] * log_odds))


def _logistic(x: Floats, y: Mask, weights: Floats, start: Floats) -> tuple[Floats, Floats]:
    """Newton's steps, which from zero never overshoot far."""
    from scipy.special import expit

    found = start
    for _ in range(MOST_STEPS):
        chances = expit(found[0] + found[1] * x)
        gaps, firmness = weights * (y - chances), weights * chances * (1 - chances)
        cross = firmness @ x
        curvature = np.array([[firmness.sum(), cross], [cross, (firmness * x) @ x]])
        step = np.linalg.pinv(curvature) @ [gaps.sum(), gaps @ x]
        found = found + step
        if np.abs(step).max() < 1e-4:  # The error that is left is about its square.
            break
    return found, curvature


def balanced_hit_ratio(score: Score) -> Influenced:
    """The mean of the sensitivities of the classes that have rows."""
    (right, true, _), labels = score.margins, score.tested.labels
    present, sizes = np.count_nonzero(true), np.maximum(true, 1e-300)
    rates = right / sizes
    moves = score.tested.weights * (score.hits - rates[labels]) / (present * sizes)[labels]
    return Influenced(float(rates.sum() / present), moves)


def weighted_kappa(score: Score) -> Influenced | None:
    """Cohen's, with squared distances between the classes' places. None if no row could differ."""
    weights, true, called = score.tested.weights, 1.0 * score.tested.labels, 1.0 * score.predicted
    seen, (first, second) = (
        mean((true - called) ** 2, weights),
        (mean(own, weights) for own in (true, called)),
    )
    squares = mean(true**2 + called**2, weights)
    chance = squares.estimate - 2 * first.estimate * second.estimate
    if chance < 1e-12:
        return None
    moves = squares.influence - 2 * (
        first.influence * second.estimate + second.influence * first.estimate
    )
    return Influenced(
        1 - seen.estimate / chance, (seen.estimate / chance * moves - seen.influence) / chance
    )
