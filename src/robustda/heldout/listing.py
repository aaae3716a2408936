"""Which labels to list for checking, by the same model of wrong labels as the fit's."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.classes import MANY_CLASSES
from robustda.core.rows import NARROW
from robustda.core.scatter import squared_norms
from robustda.core.softmax import one_against_rest, softmax
from robustda.heldout.calibration import Calibration, Evidence, calibrate, class_given_label
from robustda.heldout.grading import blend_weights, graded
from robustda.heldout.labels import LEAST_GAIN
from robustda.heldout.neighbours import neighbour_scores
from robustda.heldout.posteriors import Posteriors

# The share of the pairs of a row and another class, those least alike, that show the rate of wrong
# labels. More is steadier, and takes more overlap for wrong labels.
UNLIKE = 0.3
# The least and the most that this rate can be. Between them is the rate under which those pairs
# are too few to show it, so that the likelihood has the say.
RATES = (0.002, 0.05, 0.25)
# Scores are coarse if this many columns, each of at most so many values, make this share of them.
FEW_COLUMNS, FEW_VALUES, COARSE = 5, 6, 0.8
# The neighbours' share of the scores before the rows have their say. They have none with fewer rows
# than this for each column or class.
NEIGHBOURS_SHARE, ROWS_PER_COLUMN = 0.7, 10
# Labels are doubted, least likely first, while at most this share of them is expected to be right.
# More finds more wrong labels, and makes the list longer.
RIGHT_AFTER_ALL = 0.22
# Whatever the list, a label is doubted under the first chance, and not over the second.
DOUBT = (0.3, 0.5)


class Listing(NamedTuple):
    """How labels are checked. Scores are log chances of the true class, up to a constant.

    Attributes
    ----------
    posteriors
        They give the scores of any row, from the rule's log densities.
    sample_scores
        (classes, rows): those of the held-out rows, in which their neighbours have a say too.
    transition, doubt
        The chance that a class gets each label, and the chance under which a label is doubted.
    """

    posteriors: Posteriors
    sample_scores: Floats
    transition: Floats
    doubt: float

    def right(self, labels: Ints) -> Floats:
        """The chance that each held-out row's label is."""
        chances = class_given_label(self.sample_scores, self.transition, labels)
        return chances[labels, np.arange(len(labels))]


def listing_of(
    log_densities: Floats, evidence: Evidence, counts: Floats, values: Floats, units: Ints | None
) -> Listing:
    """From a sample's out-of-fold scores and shaping columns, and its table's class `counts`."""
    (n, p), g, blended = values.shape, len(log_densities), log_densities
    if n >= ROWS_PER_COLUMN * max(p, g) and p <= NARROW and g <= MANY_CLASSES:
        sets = log_densities, neighbour_scores(values, evidence.labels, units)
        tempered = np.array([grade.scores for grade in graded(sets, evidence)])
        usual = np.array([1 - NEIGHBOURS_SHARE, NEIGHBOURS_SHARE])
        blended = np.tensordot(blend_weights(tempered, evidence, usual), tempered, 1)
    fit = alone = _at_likely_rate(blended, evidence, values)
    if blended is not log_densities:
        (alone,) = calibrate([log_densities], evidence, rate=max(_rate(fit, evidence), RATES[0]))
    shares = (counts + 1e-9) / (counts + 1e-9).sum()
    scores = Posteriors(shares, *_sharpened(fit, blended, evidence)).scores(blended.copy())
    doubt = _doubt(evidence.own(class_given_label(scores, fit.transition, evidence.labels)))
    posteriors = Posteriors(shares, *_sharpened(alone, log_densities, evidence))
    return Listing(posteriors, scores, fit.transition, doubt)


def _rate(fit: Calibration, evidence: Evidence) -> float:
    return float(1 - fit.right @ evidence.weights / (evidence.weights.sum() + 1e-300))


def _at_likely_rate(log_densities: Floats, evidence: Evidence, values: Floats) -> Calibration:
    """Vague scores and wrong labels explain the same mistakes, so the rate is pinned down first.

    It is spread evenly over the labels, unless a whole transition matrix is clearly better.
    """
    (first,) = calibrate([log_densities], evidence, "any")
    log_odds = one_against_rest(first.scores(log_densities, evidence.log_shares))
    (sound,) = calibrate([log_densities], evidence)
    rate = min(_rate(first, evidence), RATES[1])
    shown = (sound.losses - first.losses) @ evidence.weights > LEAST_GAIN
    if shown or not _coarse(log_odds, values):
        rate = max(rate, _rate_among_unlike(log_odds, evidence))
    (even,) = calibrate([log_densities], evidence, rate=rate, start=first)
    (uneven,) = calibrate([log_densities], evidence, "any", rate=rate, start=even)
    better = (even.losses - uneven.losses) @ evidence.weights > LEAST_GAIN
    # A rule of the wrong shape would have its mistakes between like classes explained away.
    return uneven if better and _rate(uneven, evidence) < 2 * rate else even


def _coarse(log_odds: Floats, values: Floats) -> bool:
    """Whether a few columns of a few values make the scores.

    Rows that are alike in those form a plateau, as wrong labels do, whatever the outcome's chance.
    """
    steps = np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0) > 0, axis=0)
    cells, scores = (
        values[:, (steps > 0) & (steps < FEW_VALUES)],
        log_odds.T - log_odds.mean(axis=1),
    )
    cells = np.nan_to_num((cells - np.nanmean(cells, axis=0)) / np.nanstd(cells, axis=0))
    cells = cells[:, np.argsort(-squared_norms(cells.T @ scores))[:FEW_COLUMNS]]
    left = scores - cells @ np.linalg.lstsq(cells, scores)[0]
    return bool(np.vdot(left, left) < (1 - COARSE) * np.vdot(scores, scores))


def _rate_among_unlike(log_odds: Floats, evidence: Evidence) -> float:
    """Where a class is all but ruled out, only a wrong label can name it.

    The count of those is lowered by most of a standard error, so that a few do not raise the rate.
    """
    (g, n), (labels, weights, _) = log_odds.shape, evidence
    size = max(int(UNLIKE * n * (g - 1)), 1)
    classes, rows = np.divmod(np.argpartition(log_odds.ravel(), size)[:size], n)
    named = weights[rows] @ (labels[rows] == classes)
    rate = (g - 1) * (named - 0.75 * named**0.5) / (weights[rows].sum() + 1e-300)
    return float(np.clip(rate, RATES[0], RATES[2]))


def _sharpened(fit: Calibration, log_densities: Floats, evidence: Evidence) -> tuple[float, Floats]:
    """The temperature and shifts, made surer where the classes overlap too little to show them.

    Then the gap speaks: log odds that are right and normal have a variance of twice their mean.
    The factor is at most 2.5, and less the more mistakes are expected.
    """
    scores, factor = fit.scores(log_densities, evidence.log_shares), 1.0
    low, mean = np.quantile(one_against_rest(scores).max(axis=0), [0.16, 0.5])
    if mean > 2 * (deviation := mean - low):
        mistakes = evidence.weights @ (1 - softmax(scores).max(axis=0))
        factor = float(np.clip(2 * mean / (deviation**2 + 1e-9), 1, 1 + 4.5 / (3 + mistakes)))
    return fit.temperature / factor, fit.shifts * factor


def _doubt(chances: Floats) -> float:
    ordered = np.sort(np.nan_to_num(chances, nan=1.0))
    listed = np.count_nonzero(ordered.cumsum() <= RIGHT_AFTER_ALL * np.arange(1, len(ordered) + 1))
    # Between two rows, so that rounding cannot put either on the other side.
    return float(np.clip(ordered[max(listed - 1, 0) : listed + 1].mean(), *DOUBT))
