"""How often labels are wrong, and the probabilities of the true classes, from held-out rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.calibration import LEAST_FLIP_RATE, calibrate, even_flips
from robustda.core.classes import MANY_CLASSES, scored_rows
from robustda.model.certainty.record import one_against_rest
from robustda.model.judge.cells import unlearnt_cells
from robustda.model.judge.judge import Judge
from robustda.model.judge.marks import Marks
from robustda.model.model import Model
from robustda.model.posteriors import HeldOut, Posteriors

# The share of the pairs of a row and another class, those least alike, that show the rate of wrong
# labels. More is steadier, and takes more overlap for wrong labels.
UNLIKE = 0.25
# Their count is lowered by this many standard errors, so that a few do not raise the rate.
WARINESS = 0.5
LEAST_RATE, MOST_RATE = 0.002, 0.4
# Those pairs are too few to show a rate under this, so there the likelihood has the say.
SMALL_RATE = 0.05
# Labels are doubted, least likely first, while at most this share of them is expected to be right.
# More finds more wrong labels, and makes the list longer.
RIGHT_AFTER_ALL = 0.22
# Whatever the list, a label is doubted under the first chance, and not over the second.
DOUBT = (0.3, 0.5)


def label_judge(model: Model, held: HeldOut, counts: Floats) -> Judge:
    """The judge with the posteriors and flips that best predict the held-out labels."""
    shares = (counts + 1e-9) / (counts + 1e-9).sum()
    # A heavy row may be in the sample many times, and is still one row's evidence.
    _, places, repeats = np.unique(held.positions, return_inverse=True, return_counts=True)
    weights = held.expansion(counts) * (held.cells > 0) / repeats[places]
    rows = scored_rows(held.labels, len(counts))
    log_densities, labels, weights = held.log_densities[:, rows], held.labels[rows], weights[rows]
    given = log_densities, labels, weights, np.log(shares)
    first = calibrate(*given, wrong_labels=True)
    # Vague scores and wrong labels explain the same mistakes, so the likelihood has a long ridge
    # and the start matters.
    scores = Posteriors(shares, first.sharpness, first.shifts).scores(log_densities.copy())
    rate = _rate_among_unlike(one_against_rest(scores), labels, weights)
    rate = max(rate, min(1 - first.tally.trace() / (weights.sum() + 1e-300), SMALL_RATE))
    start = calibrate(*given, start=first, flips=even_flips(rate, shares))
    found = calibrate(*given, wrong_labels=True, start=start)
    model = replace(model, posteriors=Posteriors(shares, found.sharpness, found.shifts))
    flips = found.flips
    if len(counts) > MANY_CLASSES:  # Some labels were not among the rows.
        wrong = 1 - found.tally.trace() / (weights.sum() + 1e-300)
        flips = even_flips(max(wrong, LEAST_FLIP_RATE), shares)
    judge = Judge(model, flips, unlearnt_cells(model), Marks.none())
    scores = model.posteriors.scores(log_densities.copy())
    return replace(judge, doubt=_doubt(judge.label_probabilities(scores, labels)[0]))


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
