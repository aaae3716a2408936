"""Fitting class probabilities to held-out scores, some of whose labels may be wrong.

The model is

    P(label | x) = sum over k of softmax(sharpness * log density + shift + log prior)[k]
                   * flips[k, label].

The sharpness has Jeffreys' prior (Firth, 1993). Where no held-out row is wrong, that stops it when
half a row is expected to be, so few rows cannot make a rule sure.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.classes import MANY_CLASSES, class_sums
from robustda.core.columns.spread import lower_median
from robustda.core.softmax import log_softmax, softmax

# The prior deviation of a shift, in log odds. More follows skewed classes, and also chance.
SHIFT_DEVIATION = 0.75
# The rate of wrong labels where none are looked for. It bounds the pull of one far row: more is
# steadier, and leaves more sure calls wrong.
LEAST_FLIP_RATE = 3e-4
FIRST_FLIP_RATE = 0.15
# Pseudo-counts per class and label that pull the flips towards one common rate. More is steadier;
# fewer follows labels that all go wrong the same way.
PSEUDO_COUNTS = 5
# Scores that say nothing keep this much of their usual spread, in log odds, and so their order.
LEAST_SPREAD = 0.02
# A class counts as no further from a row than this many times the usual runner-up, at the start.
FAR_CLASS = 20.0
# The fit ends when a step promises less than this gain in log likelihood, and the last step of the
# flips made less than ten times that.
TOLERANCE = 0.05
MOST_STEPS = 25
# Calls with less doubt than these are sure. If they are wrong this many times as often as they
# claim, and more than chance explains, the scores are scaled down. Lower scales cost log loss.
SURE_DOUBTS = (0.05, 0.01)
BROKEN = 1.5
CAUTIOUS_SCALES = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)
# No class's score lies further than this below the best, so that sums stay finite.
LARGEST_GAP = 1e12


class Calibration(NamedTuple):
    """What `calibrate` found.

    Attributes
    ----------
    flips
        [true class, label]: the chance that a row of a class gets each label.
    tally
        [true class, label]: the weight of the rows that are thought to be of each kind. With very
        many classes it is (1, 1), and holds that of the rows whose label is right.
    losses
        Each row's log loss for its label, flips and all.
    """

    sharpness: float
    shifts: Floats
    flips: Floats
    tally: Floats
    losses: Floats

    def log_chances(self, log_densities: Floats, log_priors: Floats) -> Floats:
        """(classes, rows): the log chance of each true class, from the scores alone."""
        offsets = (self.shifts + log_priors)[:, None]
        return log_softmax(self.sharpness * _gaps(log_densities) + offsets)

    def joint(self, log_densities: Floats, log_priors: Floats, labels: Ints) -> Floats:
        """(classes, rows): the chance of each true class, given the scores and the label."""
        scores = self.sharpness * _gaps(log_densities) + (self.shifts + log_priors)[:, None]
        joint = softmax(scores) * self.flips.take(labels, axis=1)
        return joint / joint.sum(axis=0)


def _gaps(scores: Floats) -> Floats:
    return np.fmax(scores - scores.max(axis=0), -LARGEST_GAP)


def even_flips(rate: float, totals: Floats) -> Floats:
    """Flips at that rate, spread evenly over the other labels. A rare label has room for few."""
    room = (totals + 1e-9) / totals.sum()
    return flips_to(np.minimum(np.clip(rate, 1e-9, 1 - 1e-6) / (len(room) - 1), room))


def flips_to(chances: Floats) -> Floats:
    """Flips in which each label has its own chance of being given in error, whatever the class."""
    flips = np.tile(chances, (len(chances), 1))
    np.fill_diagonal(flips, 1 - chances.sum() + chances)
    return flips


def calibrate(
    log_densities: Floats,
    labels: Ints,
    weights: Floats,
    log_priors: Floats,
    *,
    wrong_labels: bool = False,
    shifted: bool = True,
    start: Calibration | None = None,
    flips: Floats | None = None,
) -> Calibration:
    """The sharpness and shifts that best predict held-out labels, by EM with Newton steps.

    Parameters
    ----------
    log_densities
        (classes, rows), each from a fit that did not see the row. Their scale is free.
    weights
        At most 1 for a row, since their sum says how much evidence there is.
    log_priors
        Of the classes' shares among these rows, never a user's priors: the shifts then hold
        under any priors, which move the posteriors by Bayes' rule.
    wrong_labels
        Whether to fit the flips too. The probabilities are then those of the true class, and are
        too sure if the labels were right after all.
    shifted
        Whether to fit the shifts, or the sharpness alone, as is done with very many classes.
    start
        A fit to like scores, which saves steps.
    flips
        Those to assume, if they are known and not to be fitted.
    """
    g, gaps = len(log_densities), _gaps(log_densities)
    shifted = shifted and g <= MANY_CLASSES
    totals = np.bincount(labels, weights, g) + 1e-300
    usual = max(lower_median(-gaps.min(axis=0)), 1e-9)
    if start is None:
        # One class far from the rest must not set the scale: the fit would settle on the priors.
        nearer = max(lower_median(-np.partition(gaps, g - 2, axis=0)[g - 2]), 1e-9)
        most_surprise = 4 * min(usual, FAR_CLASS * nearer)
        surprise = np.minimum(-gaps[labels, np.arange(len(labels))], most_surprise) @ weights
        most = max(1.0, 1 / usual)
        sharpness = min(most, (1.0 if wrong_labels else 0.5) * totals.sum() / (surprise + 1e-9))
        shifts: Floats = np.zeros(g)
    else:
        sharpness, shifts = start.sharpness, start.shifts
    if flips is None:
        flips = even_flips(FIRST_FLIP_RATE if wrong_labels else LEAST_FLIP_RATE, totals)
    if wrong_labels and start is not None and start.flips.trace() < g * (1 - 2 * LEAST_FLIP_RATE):
        flips = start.flips
    least, last = LEAST_SPREAD / usual, np.inf
    for step in range(MOST_STEPS + 1):
        chances = softmax(sharpness * gaps + (shifts + log_priors)[:, None])
        joint = chances * flips.take(labels, axis=1)
        likelihoods = joint.sum(axis=0)
        joint /= likelihoods
        losses = -np.log(likelihoods)
        move, promise = _newton(gaps, chances, joint, weights, sharpness, shifts, least, shifted)
        loss = float(losses @ weights)
        settled = not wrong_labels or abs(last - loss) < 10 * TOLERANCE
        if step == MOST_STEPS or (promise < TOLERANCE and settled):
            break
        sharpness, shifts, last = sharpness + float(move[0]), shifts + move[1:], loss
        if wrong_labels:
            right = joint[labels, np.arange(len(labels))] @ weights
            flips = even_flips(max(1 - right / totals.sum(), LEAST_FLIP_RATE), totals)
            if g <= MANY_CLASSES:
                flips = _tally(joint, labels, weights) + PSEUDO_COUNTS * g * flips
                flips /= flips.sum(axis=1, keepdims=True)
    return Calibration(sharpness, shifts, flips, _tally(joint, labels, weights), losses)


def _tally(joint: Floats, labels: Ints, weights: Floats) -> Floats:
    if len(joint) > MANY_CLASSES:
        return np.array([[joint[labels, np.arange(len(labels))] @ weights]])
    return class_sums((joint * weights).T, labels, len(joint)).T


def _newton(
    gaps: Floats,
    chances: Floats,
    targets: Floats,
    weights: Floats,
    sharpness: float,
    shifts: Floats,
    least: float,
    shifted: bool,
) -> tuple[Floats, float]:
    """A step in the sharpness and the shifts towards the targets, and twice its expected gain."""
    g = len(gaps)
    # The features of a class are its score and its indicator.
    centred, weighted = gaps - np.einsum("ki,ki->i", chances, gaps), chances * weights
    leaning, totals = weighted * centred, weighted.sum(axis=1)
    information = float(np.vdot(leaning, centred))
    size = g + 1 if shifted else 1
    curvature, slope, move = np.empty((size, size)), np.empty(size), np.zeros(g + 1)
    curvature[0, 0] = information + 0.5 / sharpness**2
    # Where every chance has underflowed to 0 or 1, the prior's slope is steeply down.
    skew = np.vdot(leaning * centred, centred) / information if information else -2 / sharpness
    slope[0] = np.einsum("ki,ki->i", targets, centred) @ weights + 0.5 * skew
    if shifted:
        curvature[0, 1:] = curvature[1:, 0] = leaning.sum(axis=1)
        curvature[1:, 1:] = np.diag(totals + SHIFT_DEVIATION**-2) - weighted @ chances.T
        slope[1:] = targets @ weights - totals - shifts / SHIFT_DEVIATION**2
    if sharpness <= least * (1 + 1e-9) and slope[0] < 0:
        slope[0] = curvature[0, 1:] = curvature[1:, 0] = 0.0
    move[:size] = np.linalg.solve(curvature, slope)
    promise = float(move[:size] @ slope)
    move /= max(1, move[0] / sharpness, -2 * move[0] / sharpness, np.abs(move[1:]).max())
    move[0] = max(move[0], least - sharpness)
    return move, promise


def promise_keeping(scores: Floats, labels: Ints, weights: Floats) -> float:
    """The factor on held-out scores at which their sure calls are about as right as they claim.

    The likelihood is ruled by the many rows near a boundary, and cares little for long tails.
    """
    gaps = _gaps(scores)
    wrong = weights * (gaps[labels, np.arange(len(labels))] < 0)
    for scale in CAUTIOUS_SCALES:
        doubts = 1 - 1 / np.exp(scale * gaps).sum(axis=0)
        sure = doubts < np.array(SURE_DOUBTS)[:, None]
        promised = sure @ (weights * doubts)
        if (sure @ wrong <= BROKEN * promised + 1 + np.sqrt(promised)).all():
            break
    return scale
