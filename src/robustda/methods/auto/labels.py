"""Wrong labels: how often they occur, and how likely each row's is to be right.

The model is P(label | x) = sum over k of softmax(sharpness * scores + shifts)[k] * flips[k, label],
on leave-one-out scores. Fitting the sharpness, rather than trusting the normal densities, keeps
classes that merely overlap from looking mislabelled.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.distances import leave_one_out
from robustda.core.rows import Block
from robustda.core.softmax import softmax
from robustda.methods.auto.workspace import Trial, Workspace

# Each round refits the classes without the doubtful rows, and judges the labels again.
ROUNDS = 2
EM_STEPS = 5
FIRST_FLIP_RATE = 0.15
# Pseudo-counts per class and label that pull the flips towards one common rate. More is steadier;
# fewer follows labels that all go wrong the same way.
PSEUDO_COUNTS = 5
# The log-likelihood by which wrong labels must beat none. Less finds rarer ones, and false ones.
LEAST_GAIN = 3.0
GAIN_PER_ROW = 0.002
# Two classes that are mistaken for each other this often cannot show wrong labels between them.
ALIKE = 0.44
# Score gaps are cut here, so that one far row does not set the sharpness.
LARGEST_GAP = 50.0


class LabelNoise(NamedTuple):
    sharpness: float
    shifts: Floats
    flips: Floats  # [true class, label]
    alike: Mask

    def classes(self, gaps: Floats) -> Floats:
        """(classes, rows): the chance of each true class, from the scores alone."""
        return softmax(self.sharpness * gaps + self.shifts[:, None])

    def right(self, scores: Floats, labels: Ints) -> Floats:
        """The chance that each row's label is right."""
        joint = self.classes(_gaps(scores)) * self.flips.take(labels, axis=1)
        return (joint * self.alike.take(labels, axis=1)).sum(axis=0) / joint.sum(axis=0)


def _gaps(scores: Floats) -> Floats:
    return np.maximum(scores - scores.max(axis=0), -LARGEST_GAP)


def _symmetric(rate: float, room: Floats) -> Floats:
    """Flips at that rate, spread evenly over the other labels as far as each has `room`."""
    flips = (1 - np.eye(len(room))) * np.minimum(max(rate, 1e-9) / (len(room) - 1), room)
    return flips + np.diag(1 - flips.sum(axis=1))


def _room(labels: Ints, weights: Floats, g: int) -> Floats:
    """The most of the rows that can have flipped to each label: a rare one has little room."""
    return (np.bincount(labels, weights, g) + 1e-9) / weights.sum()


class _Fit(NamedTuple):
    noise: LabelNoise
    log_likelihood: float
    tally: Floats  # [true class, label], weighted


def _fit(noise: LabelNoise, gaps: Floats, labels: Ints, weights: Floats, flipping: bool) -> _Fit:
    """EM steps, each with one Newton step for the sharpness and shifts under a unit prior."""
    g = len(gaps)
    marks, room = (labels == np.arange(g)[:, None]) * weights, _room(labels, weights, g)
    for step in range(EM_STEPS + 1):
        chances = noise.classes(gaps)
        joint = (chances + 1e-300) * noise.flips.take(labels, axis=1)
        likelihoods = joint.sum(axis=0)
        joint /= likelihoods
        tally = joint @ marks.T
        if step == EM_STEPS:
            break
        flips = noise.flips
        if flipping:
            flips = tally + PSEUDO_COUNTS * g * _symmetric(1 - tally.trace() / tally.sum(), room)
            flips /= flips.sum(axis=1, keepdims=True)
        # The features of a class are its score and its indicator.
        centred, weighted = gaps - np.einsum("ki,ki->i", chances, gaps), chances * weights
        leaning, totals = weighted * centred, weighted.sum(axis=1)
        curvature = np.empty((g + 1, g + 1))
        curvature[0, 0] = np.vdot(leaning, centred)
        curvature[0, 1:] = curvature[1:, 0] = leaning.sum(axis=1)
        curvature[1:, 1:] = np.diag(totals) - weighted @ chances.T
        curvature.flat[:: g + 2] += 1
        slope = np.empty(g + 1)
        slope[0] = np.vdot(joint * weights, centred) - (noise.sharpness - 1)
        slope[1:] = tally.sum(axis=1) - totals - noise.shifts
        move = np.linalg.solve(curvature, slope)
        if not flipping and move @ slope < 0.02:
            break
        move /= max(1, 2 * abs(move[0]) / noise.sharpness, np.abs(move[1:]).max())
        noise = LabelNoise(noise.sharpness + move[0], noise.shifts + move[1:], flips, noise.alike)
    return _Fit(noise, float(np.log(likelihoods) @ weights), tally)


def _detect(scores: Floats, labels: Ints, weights: Floats) -> _Fit | None:
    """The fit with wrong labels, if it beats the one without.

    This is a fair test only before any weighing, which makes rows agree with their labels.
    """
    if (scores.argmax(axis=0) == labels).all():
        return None
    g, gaps = len(scores), _gaps(scores)
    flips = _symmetric(FIRST_FLIP_RATE, _room(labels, weights, g))
    start = LabelNoise(1.0, np.zeros(g), flips, _alike(scores, labels))
    found = _fit(start, gaps, labels, weights, flipping=True)
    without = _fit(_sound(start, gaps, labels), gaps, labels, weights, flipping=False)
    gain = found.log_likelihood - without.log_likelihood
    return found if gain >= max(LEAST_GAIN, GAIN_PER_ROW * len(labels)) else None


def weigh_labels(
    space: Workspace, trial: Trial, cutoff: float
) -> tuple[Trial, LabelNoise | None, Floats | None]:
    """Weigh rows by the chance that their label is right; give the model, and the classes' shares.

    The model is fitted to the rows that fit some class, their own or not: an outlier lies nearest
    a class by chance.
    """
    distances = trial.left_out.distances
    fitting = distances.min(axis=0) <= cutoff
    rows = np.flatnonzero(fitting)
    labels, expansion = space.labels[rows], space.counts / space.sizes
    weights = (expansion / expansion.max())[labels]
    scores = trial.left_out.scores(space.log_priors).take(rows, axis=1)
    found = _detect(scores, labels, weights)
    if found and space.quadratic:
        # Quadratic scores are so sure of skewed rows that their mistakes look like wrong labels.
        pooled = trial.estimate.changed(scatters=(trial.estimate.pooled,))
        linear = leave_one_out(pooled, Block(trial.values, space.labels, trial.weights))
        if not _detect(linear.scores(space.log_priors).take(rows, axis=1), labels, weights):
            found = None
    if found is None:
        return trial, None, None
    noise, _, tally = found
    nearness, scores = np.maximum(fitting, trial.weights), trial.left_out.scores(space.log_priors)
    for done in range(ROUNDS):
        if done:
            scores = trial.left_out.scores(space.log_priors)
            noise, _, tally = _fit(noise, _gaps(scores[:, rows]), labels, weights, flipping=True)
        trial = space.fit(nearness * noise.right(scores, space.labels), trial)
    # A class's size is that of its rightly labelled rows, over the chance of a right label.
    rightly = space.counts * (tally.diagonal() + 1e-9) / (tally.sum(axis=0) + 1e-9)
    shares = rightly / noise.flips.diagonal()
    shifts = noise.shifts + noise.sharpness * space.log_priors
    return trial, noise._replace(shifts=shifts), shares / shares.sum()


def _sound(start: LabelNoise, gaps: Floats, labels: Ints) -> LabelNoise:
    """No wrong labels, at a sharpness from which a few Newton steps suffice."""
    surprise = -gaps[labels, np.arange(len(labels))].mean()
    return start._replace(sharpness=0.5 / max(surprise, 0.5), flips=np.eye(len(gaps)))


def _alike(scores: Floats, labels: Ints) -> Mask:
    """The pairs of classes that the scores cannot tell apart, and each class with itself."""
    g = len(scores)
    marks = (labels == np.arange(g)[:, None]).astype(float)
    beaten = (scores > scores[labels, np.arange(len(labels))]) @ marks.T / marks.sum(axis=1).clip(1)
    return (beaten + beaten.T > 2 * ALIKE) | np.eye(g, dtype=bool)
