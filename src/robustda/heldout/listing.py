"""Which labels to list for checking, by the same model of wrong labels as the fit's."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.softmax import softmax
from robustda.heldout.calibration import Calibration, Evidence, calibrate, class_given_label
from robustda.heldout.labels import LEAST_GAIN
from robustda.heldout.posteriors import Posteriors
from robustda.heldout.record.record import one_against_rest
from robustda.heldout.rows import HeldOut

# The share of the pairs of a row and another class, those least alike, that show the rate of wrong
# labels. More is steadier, and takes more overlap for wrong labels.
UNLIKE = 0.3
# The least and the most that this rate can be. Between them is the rate under which those pairs
# are too few to show it, so that the likelihood has the say.
RATES = (0.002, 0.1, 0.25)
# Labels are doubted, least likely first, while at most this share of them is expected to be right.
# More finds more wrong labels, and makes the list longer.
RIGHT_AFTER_ALL = 0.22
# Whatever the list, a label is doubted under the first chance, and not over the second.
DOUBT = (0.3, 0.5)


def for_listing(held: HeldOut, shares: Floats) -> tuple[Posteriors, Floats, float]:
    """The posteriors of the true class, the transition, and the chance under which to doubt."""
    noise, evidence, sets = held.noise(), held.evidence, [held.log_densities]
    fit = calibrate(sets, evidence, "any")[0] if noise is None else noise.fit
    if noise is None or not noise.evident:
        fit = _at_likely_rate(fit, held.log_densities, evidence)
    factor = _sharpening(fit.scores(held.log_densities, evidence.log_shares), evidence.weights)
    posteriors = Posteriors(shares, fit.temperature / factor, fit.shifts * factor)
    scores = posteriors.scores(held.log_densities.copy())
    right = evidence.own(class_given_label(scores, fit.transition, held.labels))
    return posteriors, fit.transition, _doubt(right)


def _at_likely_rate(fit: Calibration, log_densities: Floats, evidence: Evidence) -> Calibration:
    """Vague scores and wrong labels explain the same mistakes, so the rate is pinned down first.

    It is spread evenly over the labels, unless a whole transition matrix is clearly better.
    """
    fitted = 1 - fit.right @ evidence.weights / (evidence.weights.sum() + 1e-300)
    log_odds = one_against_rest(fit.scores(log_densities, evidence.log_shares))
    rate = max(_rate_among_unlike(log_odds, evidence), min(fitted, RATES[1]))
    (even,) = calibrate([log_densities], evidence, rate=rate, start=fit)
    (uneven,) = calibrate([log_densities], evidence, "any", rate=rate, start=even)
    return uneven if (even.losses - uneven.losses) @ evidence.weights > LEAST_GAIN else even


def _rate_among_unlike(log_odds: Floats, evidence: Evidence) -> float:
    """Where a class is all but ruled out, only a wrong label can name it.

    The count of those is lowered by half a standard error, so that a few do not raise the rate.
    """
    (g, n), (labels, weights, _) = log_odds.shape, evidence
    size = max(int(UNLIKE * n * (g - 1)), 1)
    classes, rows = np.divmod(np.argpartition(log_odds.ravel(), size)[:size], n)
    named = weights[rows] @ (labels[rows] == classes)
    rate = (g - 1) * (named - 0.5 * named**0.5) / (weights[rows].sum() + 1e-300)
    return float(np.clip(rate, RATES[0], RATES[2]))


def _sharpening(scores: Floats, weights: Floats) -> float:
    """How much surer the scores may be, where the classes overlap too little to show that.

    Then the gap speaks: log odds that are right and normal have a variance of twice their mean.
    The factor is at most 2.5, and less the more mistakes are expected.
    """
    odds = one_against_rest(scores).max(axis=0)
    mistakes = weights @ (1 - softmax(scores).max(axis=0))
    low, mean = np.quantile(odds, [0.16, 0.5])
    if not mean > 2 * (deviation := mean - low):
        return 1.0
    return float(np.clip(2 * mean / (deviation**2 + 1e-9), 1, 1 + 4.5 / (3 + mistakes)))


def _doubt(chances: Floats) -> float:
    ordered = np.sort(np.nan_to_num(chances, nan=1.0))
    listed = np.count_nonzero(ordered.cumsum() <= RIGHT_AFTER_ALL * np.arange(1, len(ordered) + 1))
    # Between two rows, so that rounding cannot put either on the other side.
    return float(np.clip(ordered[max(listed - 1, 0) : listed + 1].mean(), *DOUBT))
