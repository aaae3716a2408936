"""Fitting class probabilities to out-of-fold scores, some of whose labels may be wrong.

The model is

    P(label | x) = sum over k of softmax(log density / temperature + shift + log share)[k]
                   * transition[k, label].

The inverse temperature has Jeffreys' prior (Firth, 1993). Where no held-out row is wrong, that
stops it when half a row is expected to be, so few rows cannot make a rule sure.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.classes import MANY_CLASSES, class_sums
from robustda.core.softmax import softmax

# The prior deviation of a shift, in log odds. More follows skewed classes, and also chance.
SHIFT_DEVIATION = 0.75
# The rate of wrong labels where none are looked for, which bounds the pull of one far row; and the
# rate from which a search for them starts.
LEAST_RATE, FIRST_RATE = 3e-4, 0.15
# Pseudo-counts for each cell of the transition matrix, which pull it towards one common rate.
PSEUDO_COUNTS = 5
# Scores that say nothing keep this much of their usual spread, in log odds, and so their order.
LEAST_SPREAD = 0.02
# The fit ends when a step promises less than this gain in log likelihood.
TOLERANCE = 0.05
MOST_STEPS = 25
# No class's score lies further than this below the best, so that sums stay finite.
LARGEST_GAP = 1e12

#: Which wrong labels to fit: none, one rate for all classes, or the whole transition matrix.
WrongLabels = Literal["none", "even", "any"]


class Evidence(NamedTuple):
    """Held-out rows' labels, and their weights, whose sum is the independent rows they are worth.

    The shares are those among these rows, never a user's priors. Fitted shifts then hold under any
    priors, which move the posteriors by Bayes' rule.
    """

    labels: Ints
    weights: Floats
    log_shares: Floats

    @staticmethod
    def of(labels: Ints, weights: Floats, n_classes: int) -> Evidence:
        totals = np.bincount(labels, weights, n_classes) + 1e-3
        return Evidence(labels, weights, np.log(totals / totals.sum()))

    def among(self, factors: Floats | np.ndarray) -> Evidence:
        return Evidence.of(self.labels, self.weights * factors, len(self.log_shares))

    def own(self, scores: Floats) -> Floats:
        """Of (..., classes, rows) scores, each row's score for its label."""
        places = self.labels * np.intp(len(self.labels)) + np.arange(len(self.labels))
        return scores.reshape(*scores.shape[:-2], -1).take(places, axis=-1)


class Calibration(NamedTuple):
    """What `calibrate` found for one set of scores.

    Attributes
    ----------
    transition
        [true class, label]: the chance that a row of a class gets each label. If it is a vector,
        each label has that chance of being given in error, whatever the class.
    losses, right
        Each row's log loss for its label, and the chance that the label is right.
    """

    temperature: float
    shifts: Floats
    transition: Floats
    losses: Floats
    right: Floats

    def scores(self, log_densities: Floats, log_shares: Floats) -> Floats:
        """(classes, rows): the log chance of each true class, up to a constant for each row."""
        return gaps_of(log_densities) / self.temperature + (self.shifts + log_shares)[:, None]


def gaps_of(scores: Floats) -> Floats:
    """How far each class is behind the best one of its row."""
    return np.fmax(scores - scores.max(axis=-2, keepdims=True), -LARGEST_GAP)


def even_transition(rate: Floats | float, shares: Floats) -> Floats:
    """Wrong labels at that rate, spread evenly over the others. A rare label has room for few."""
    return np.minimum(np.asarray(rate)[..., None] / (len(shares) - 1), shares * (1 - 1e-6))


def label_chances(transition: Floats, labels: Ints) -> Floats:
    """(classes, rows): the chance of each row's label, were the row of each class."""
    if transition.ndim == 2:
        return transition.take(labels, axis=1)
    chances = np.tile(transition.take(labels), (len(transition), 1))
    chances[labels, np.arange(len(labels))] += 1 - transition.sum()
    return chances


def class_given_label(scores: Floats, transition: Floats, labels: Ints) -> Floats:
    """(classes, rows): the chance of each true class, given the scores and the label."""
    joint = softmax(scores) * label_chances(transition, labels)
    return joint / joint.sum(axis=0)


def calibrate(
    sets: Sequence[Floats] | Floats,
    evidence: Evidence,
    wrong_labels: WrongLabels = "none",
    *,
    shifted: bool = True,
    rate: float | None = None,
    start: Calibration | None = None,
    slope_cost: float = 0.0,
) -> list[Calibration]:
    """For each set of scores, what best predicts the labels, by EM with Newton steps.

    Parameters
    ----------
    sets
        Each is (classes, rows) out-of-fold log densities, on any scale.
    wrong_labels
        If any are fitted, the probabilities are those of the true class, and are too sure if the
        labels were right after all.
    shifted
        Whether to fit the shifts, or the temperature alone.
    rate
        The rate of wrong labels to assume or, if they are fitted, to start from.
    start
        A fit to like scores, which saves steps.
    slope_cost
        The log likelihood that each unit of inverse temperature must gain.
    """
    gaps, (labels, weights, log_shares) = gaps_of(np.asarray(sets)), evidence
    (m, g, _), shares, total = gaps.shape, np.exp(log_shares), weights.sum() + 1e-300
    if g > MANY_CLASSES:
        shifted, wrong_labels = False, "even" if wrong_labels == "any" else wrong_labels
    if rate is None:
        rate = LEAST_RATE if wrong_labels == "none" else FIRST_RATE
    own_gaps, usual = evidence.own(gaps), _medians(-gaps.min(axis=1))
    slopes, shifts = _first_slopes(gaps, own_gaps, usual, weights, rate), np.zeros((m, g))
    if start is not None:
        slopes[:], shifts[:] = 1 / start.temperature, start.shifts
    errors = even_transition(np.full(m, rate), shares)
    matrices = None
    if wrong_labels == "any":
        matrices = _as_matrices(errors)
        if start is not None and start.transition.ndim == 2:
            matrices[:] = start.transition

    last = np.full(m, np.inf)
    for step in range(MOST_STEPS + 1):
        chances = slopes[:, None, None] * gaps
        np.exp(np.maximum(chances, -200, out=chances), out=chances)
        chances *= (shares * np.exp(shifts))[:, :, None]
        chances /= chances.sum(axis=1, keepdims=True)
        if matrices is None:
            found = _under_even_errors(chances, own_gaps, errors, evidence)
        else:
            found = _under_matrices(chances, gaps, matrices, evidence)
        losses = -np.log(found.likelihoods)
        move, promise = _newton(
            gaps,
            chances,
            found,
            weights,
            slopes,
            shifts if shifted else None,
            LEAST_SPREAD / usual,
            slope_cost,
        )
        loss = losses @ weights
        settled = wrong_labels == "none" or np.abs(last - loss).max() < 10 * TOLERANCE
        if step == MOST_STEPS or (promise.max() < TOLERANCE and settled):
            break
        slopes, shifts, last = slopes + move[:, 0], shifts + move[:, 1:], loss
        if wrong_labels != "none":
            rates = np.maximum(1 - found.right @ weights / total, min(rate / 15, 0.003))
            errors = even_transition(rates, shares)
        if found.joint is not None:
            tallies = [class_sums((joint * weights).T, labels, g).T for joint in found.joint]
            matrices = tallies + PSEUDO_COUNTS * g * _as_matrices(errors)
            matrices /= matrices.sum(axis=2, keepdims=True)
    transitions = errors if matrices is None else matrices
    return list(map(Calibration, (1 / slopes).tolist(), shifts, transitions, losses, found.right))


def _medians(values: Floats) -> Floats:
    middle = (values.shape[-1] - 1) // 2
    return np.maximum(np.partition(values, middle)[..., middle], 1e-9)


def _first_slopes(
    gaps: Floats, own_gaps: Floats, usual: Floats, weights: Floats, rate: float
) -> Floats:
    """Inverse temperatures at which a row's label costs about half a unit of log likelihood."""
    reach = usual
    if gaps.shape[1] > 2:  # One class far from the rest must not set the scale.
        reach = np.minimum(usual, 20 * _medians(-np.where(gaps < 0, gaps, -np.inf).max(axis=1)))
    surprise = np.minimum(-own_gaps, 4 * reach[:, None]) @ weights + 1e-9
    cost = 0.5 + 0.5 * min(rate / FIRST_RATE, 1)
    return np.minimum(np.maximum(1 / usual, 1), cost * (weights.sum() + 1e-9) / surprise)


def _as_matrices(errors: Floats) -> Floats:
    return errors[:, None] + (1 - errors.sum(axis=1))[:, None, None] * np.eye(errors.shape[1])


class _Expectation(NamedTuple):
    """The E step, as (sets, rows) but for the last two.

    Attributes
    ----------
    telling
        The share of each row that says something of the scores.
    gaps, totals
        The expected score of those shares' true classes, and their (sets, classes) weight.
    joint
        (sets, classes, rows): the chance of each true class, if it was worked out.
    """

    likelihoods: Floats
    right: Floats
    telling: Floats
    gaps: Floats
    totals: Floats
    joint: Floats | None = None


def _under_even_errors(
    chances: Floats, own_gaps: Floats, errors: Floats, evidence: Evidence
) -> _Expectation:
    """A label was either copied from the class, or drawn at random, and then says nothing."""
    labels, weights, _ = evidence
    own, drawn = evidence.own(chances), errors.take(labels, axis=1)
    copied = (1 - errors.sum(axis=1, keepdims=True)) * own
    likelihoods = copied + drawn
    telling = copied / likelihoods
    totals: Floats = np.array(
        [np.bincount(labels, row, errors.shape[1]) for row in telling * weights], dtype=float
    )
    right = telling + drawn * own / likelihoods
    return _Expectation(likelihoods, right, telling, telling * own_gaps, totals)


def _under_matrices(
    chances: Floats, gaps: Floats, matrices: Floats, evidence: Evidence
) -> _Expectation:
    joint = chances * matrices.take(evidence.labels, axis=2)
    likelihoods = joint.sum(axis=1)
    joint /= likelihoods[:, None]
    expected, totals = np.einsum("mki,mki->mi", joint, gaps), joint @ evidence.weights
    telling = np.ones_like(likelihoods)
    return _Expectation(likelihoods, evidence.own(joint), telling, expected, totals, joint)


def _newton(
    gaps: Floats,
    chances: Floats,
    found: _Expectation,
    weights: Floats,
    slopes: Floats,
    shifts: Floats | None,
    least: Floats,
    slope_cost: float,
) -> tuple[Floats, Floats]:
    """A step in the inverse temperatures and any shifts, and twice its expected gain."""
    m, g, _ = gaps.shape
    means, counted = np.einsum("mki,mki->mi", chances, gaps), found.telling * weights
    centred, weighted = gaps - means[:, None], chances * counted[:, None]
    leaning = weighted * centred
    information = np.einsum("mki,mki->m", leaning, centred)
    third = np.einsum("mki,mki,mki->m", leaning, centred, centred)
    # Where every chance has underflowed to 0 or 1, the prior's slope is steeply down.
    prior = np.where(information > 1e-60 / slopes**2, third / (information + 1e-300), -2 / slopes)
    gradient, move = np.zeros((2, m, g + 1))
    gradient[:, 0] = found.gaps @ weights - np.vecdot(means, counted) + 0.5 * prior - slope_cost
    free = (slopes > least * (1 + 1e-9)) | (gradient[:, 0] > 0)
    gradient[:, 0] *= free
    information += 0.5 / slopes**2
    if shifts is None:
        move[:, 0] = gradient[:, 0] / information
    else:
        curvature, totals = np.empty((m, g + 1, g + 1)), weighted.sum(axis=2)
        curvature[:, 0, 0] = information
        curvature[:, 0, 1:] = curvature[:, 1:, 0] = leaning.sum(axis=2) * free[:, None]
        curvature[:, 1:, 1:] = (totals + SHIFT_DEVIATION**-2)[:, None] * np.eye(g)
        curvature[:, 1:, 1:] -= weighted @ chances.mT
        gradient[:, 1:] = found.totals - totals - shifts / SHIFT_DEVIATION**2
        move = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
    promise, growth = np.vecdot(move, gradient), move[:, 0] / slopes
    # No step more than doubles or halves a temperature, or moves a shift by more than 1.
    sizes = np.maximum(np.maximum(growth, -2 * growth), np.abs(move[:, 1:]).max(axis=1))
    move /= np.maximum(sizes, 1)[:, None]
    move[:, 0] = np.maximum(move[:, 0], least - slopes)
    return move, promise
