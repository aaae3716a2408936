"""How often labels are wrong, and the probabilities of the true classes, from held-out rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.classes import MANY_CLASSES, scored_rows
from robustda.core.softmax import softmax
from robustda.heldout.calibration import LEAST_FLIP_RATE, Calibration, calibrate, even_flips
from robustda.model.certainty.record import one_against_rest
from robustda.model.judge.cell_learning import unlearnt_cells
from robustda.model.judge.judge import Judge
from robustda.model.judge.marks import Marks
from robustda.model.model import Model
from robustda.model.posteriors import HeldOut, Posteriors

# The share of the pairs of a row and another class, those least alike, that show the rate of wrong
# labels. More is steadier, and takes more overlap for wrong labels.
UNLIKE = 0.3
# Their count is lowered by this many standard errors, so that a few do not raise the rate.
WARINESS = 0.5
LEAST_RATE, MOST_RATE = 0.002, 0.25
# The log likelihood by which fitted flips must beat that rate, spread evenly over the labels.
UNEVEN_GAIN = 3.0
# Those pairs are often too few to show a rate under this, so there the likelihood has the say.
SMALL_RATE = 0.1
# With no overlap, scores are sharpened by at most this much more; with this many mistakes expected,
# by half of that. More finds more wrong labels in small tables, and doubts more hard rows.
MOST_SHARPENING, FEW_MISTAKES = 1.5, 3.0
# The usual log odds must be this many deviations above zero for that.
GAP, ONE_DEVIATION_BELOW = 2.0, 0.16
# Labels are doubted, least likely first, while at most this share of them is expected to be right.
# More finds more wrong labels, and makes the list longer.
RIGHT_AFTER_ALL = 0.22
# Whatever the list, a label is doubted under the first chance, and not over the second.
DOUBT = (0.3, 0.5)


def label_judge(model: Model, held: HeldOut, counts: Floats) -> tuple[Judge, float]:
    """The judge whose posteriors and flips best predict the held-out labels, and its log loss."""
    shares = (counts + 1e-9) / (counts + 1e-9).sum()
    # A heavy row may be in the sample many times, and is still one row's evidence.
    _, places, repeats = np.unique(held.positions, return_inverse=True, return_counts=True)
    weights = held.expansion(counts) * (held.cells > 0) / repeats[places]
    rows = scored_rows(held.labels, len(counts))
    log_densities, labels, weights = held.log_densities[:, rows], held.labels[rows], weights[rows]
    given = log_densities, labels, weights, np.log(shares)

    def scores(fit: Calibration, factor: float = 1.0) -> Floats:
        posteriors = Posteriors(shares, factor * fit.sharpness, factor * fit.shifts)
        return posteriors.scores(log_densities.copy())

    # Vague scores and wrong labels explain the same mistakes, so the likelihood has a long ridge
    # and the start matters.
    first = calibrate(*given, wrong_labels=True)
    rate = _rate_among_unlike(one_against_rest(scores(first)), labels, weights)
    rate = max(rate, min(1 - first.tally.trace() / (weights.sum() + 1e-300), SMALL_RATE))
    even = calibrate(*given, start=first, flips=even_flips(rate, shares))
    uneven = calibrate(*given, wrong_labels=True, start=even)
    found = uneven if (even.losses - uneven.losses) @ weights > UNEVEN_GAIN else even

    factor = _sharpening(scores(found), weights)
    posteriors = Posteriors(shares, factor * found.sharpness, factor * found.shifts)
    model = replace(model, posteriors=posteriors)
    flips = found.flips
    if len(counts) > MANY_CLASSES:  # Some labels were not among the rows.
        wrong = 1 - found.tally.trace() / (weights.sum() + 1e-300)
        flips = even_flips(max(wrong, LEAST_FLIP_RATE), shares)
    judge = Judge(model, flips, unlearnt_cells(model), Marks.none())
    chances = judge.label_probabilities(scores(found, factor), labels)[0]
    return replace(judge, doubt=_doubt(chances)), float(found.losses @ weights)


def _sharpening(scores: Floats, weights: Floats) -> float:
    """How much surer the scores may be, where the classes overlap too little to show that.

    Then the gap speaks: log odds that are right and normal have a variance of twice their mean.
    """
    odds = one_against_rest(scores).max(axis=0)
    mistakes = weights @ (1 - softmax(scores).max(axis=0))
    low, middle = np.quantile(odds, [ONE_DEVIATION_BELOW, 0.5])
    if not middle > GAP * (middle - low):
        return 1.0
    most = 1 + MOST_SHARPENING * FEW_MISTAKES / (FEW_MISTAKES + mistakes)
    return float(np.clip(2 * middle / ((middle - low) ** 2 + 1e-9), 1, most))


def _doubt(chances: Floats) -> float:
    ordered = np.sort(np.nan_to_num(chances, nan=1.0))
    listed = np.count_nonzero(ordered.cumsum() <= RIGHT_AFTER_ALL * np.arange(1, len(ordered) + 1))
    # Between two rows, so that rounding cannot put either on the other side.
    return float(np.clip(ordered[max(listed - 1, 0) : listed + 1].mean(), *DOUBT))


def _rate_among_unlike(log_odds: Floats, labels: Ints, weights: Floats) -> float:
    """Where a class is all but ruled out, only a wrong label can name it."""
    g, n = log_odds.shape
    size = max(int(UNLIKE * n * (g - 1)), 1)
    classes, rows = np.divmod(np.argpartition(log_odds.ravel(), size)[:size], n)
    named = weights[rows] @ (labels[rows] == classes)
    rate = (g - 1) * (named - WARINESS * named**0.5) / (weights[rows].sum() + 1e-300)
    return float(np.clip(rate, LEAST_RATE, MOST_RATE))
