"""Wrong labels: whether they occur, and how likely each row's is to be right."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.classes import MANY_CLASSES, memberships, scored_rows
from robustda.core.columns.spread import lower_median
from robustda.core.distances import LeavingOut
from robustda.core.scatter import squared_norms
from robustda.core.softmax import softmax
from robustda.heldout.calibration import Calibration, calibrate
from robustda.methods.auto.lenient import Judged
from robustda.methods.auto.workspace import Trial

# Each round refits the classes without the doubtful rows, and judges the labels again.
ROUNDS = 2
# Labels are tested only if they surprise the scores by this many standard errors, with no row
# counting for more than these odds.
SURPRISE = 0.5
LONGEST_ODDS = 1e4
# The log likelihood by which wrong labels must beat none to be allowed for in placing the
# boundaries, and to be plain. Less finds rarer ones, and false ones.
LEAST_GAIN = 3.0
GAIN_PER_ROW = 0.002
PLAIN_GAIN = 5.0
# A row is deep in a class if it is in the class's surer half with this chance, or has this doubt.
DEEP_CHANCE = 0.9
SURE_DOUBT = 1e-3
# A deep row with another label is a stray if this many of its nearest rows have the class's own.
NEIGHBOURS = 2
# Wrong labels are plain if strays pass a share of the deep rows, in all and in most classes: the
# first where classes lie apart, the second where they overlap. Less takes overlap for error.
STRAY_RATES = (0.01, 0.06)
# They are also plain if strays pass this share of one label's rows.
STRAY_SHARE = 0.125
# Of a large sample, this many possible strays stand for all.
MOST_STRAYS = 200
# Two classes that are mistaken for each other this often cannot show wrong labels between them.
ALIKE = 0.44
# A prior stays within this factor of its class's share of the labels.
FURTHEST_PRIOR = 1.9


class LabelNoise(NamedTuple):
    """Wrong labels that are plain, and the classes' shares once they are put right."""

    calibration: Calibration
    log_priors: Floats
    alike: Mask
    shares: Floats

    def right(self, log_densities: Floats, labels: Ints) -> Floats:
        """The chance that each row's label is right."""
        joint = self.calibration.joint(log_densities, self.log_priors, labels)
        return (joint * self.alike.take(labels, axis=1)).sum(axis=0)


class WeighedLabels(NamedTuple):
    """Rows are weighed only if there is `noise`. Labels that are merely `doubted` keep theirs."""

    trial: Trial
    doubted: bool = False
    noise: LabelNoise | None = None


def weigh_labels(judged: Judged) -> WeighedLabels:
    """Weigh rows by the chance that their label is right, if wrong labels are plain.

    The model is fitted to the rows that fit some class, their own or not: an outlier lies nearest
    a class by chance. The test comes before any weighing, which makes rows agree with their labels.
    """
    space, trial, taper, _, ordinary = judged
    fitting = (trial.left_out.nearest(taper.cutoff) <= taper.cutoff) & ordinary
    rows, log_priors = np.flatnonzero(fitting), space.log_priors
    rows = rows[scored_rows(space.labels[rows], space.n_classes, least=1)]
    labels, weights = space.labels[rows], space.expansion[rows]
    scores = space.log_densities(_pooled(trial, space.labels), rows)
    if not _surprising(scores + log_priors[:, None], labels, weights):
        return WeighedLabels(trial)
    if space.n_classes > MANY_CLASSES:  # Too few rows of each are scored to tell which are alike.
        return WeighedLabels(trial, doubted=True)
    found = calibrate(scores, labels, weights, log_priors, wrong_labels=True)
    gain = (calibrate(scores, labels, weights, log_priors).losses - found.losses) @ weights
    if gain < max(LEAST_GAIN, GAIN_PER_ROW * len(rows)):
        return WeighedLabels(trial)
    points = trial.estimate.pooled.whiten(trial.values[rows])
    if gain < PLAIN_GAIN or not _plain(found, scores, log_priors, labels, points):
        return WeighedLabels(trial, doubted=True)
    alike, nearness = (
        _alike(scores + log_priors[:, None], labels),
        np.maximum(fitting, trial.weights),
    )
    for done in range(ROUNDS):
        scores = space.log_densities(trial, slice(None))
        if done or space.quadratic:
            found = calibrate(
                scores[:, rows], labels, weights, log_priors, wrong_labels=True, start=found
            )
        noise = LabelNoise(found, log_priors, alike, _shares(found, space.counts))
        trial = space.fit(nearness * noise.right(scores, space.labels), trial)
    return WeighedLabels(trial, True, noise)


def _surprising(scores: Floats, labels: Ints, weights: Floats) -> bool:
    """A quick score test of whether a few flips would raise the likelihood."""
    chances = softmax(scores)[labels, np.arange(len(labels))]
    odds = (1 - chances) / np.maximum(chances * (len(scores) - 1), 1 / LONGEST_ODDS)
    slopes = weights * (odds - 1)
    return bool(slopes.sum() > SURPRISE * np.sqrt(slopes @ slopes))


def _pooled(trial: Trial, labels: Ints) -> Trial:
    """Quadratic scores are so sure of skewed rows that their mistakes look like wrong labels."""
    if not trial.estimate.quadratic:
        return trial
    estimate = trial.estimate.changed(scatters=(trial.estimate.pooled,))
    influence = np.full((1, len(estimate.centres)), 1 / max(estimate.freedom, 1))
    left_out = LeavingOut(estimate, Block(trial.values, labels, trial.weights), influence)
    return trial._replace(estimate=estimate, left_out=left_out)


def _plain(
    found: Calibration, scores: Floats, log_priors: Floats, labels: Ints, points: Floats
) -> bool:
    """Whether many rows lie deep in a class, and stand alone there with another label.

    A poor fit errs near the boundary, or on a subgroup, whose rows have neighbours like them.
    """
    g, log_chances = len(scores), found.log_chances(scores, log_priors)
    best, (second, first) = log_chances.argmax(axis=0), np.partition(log_chances, g - 2, 0)[-2:]
    margins, deep = first - second, first > np.log(DEEP_CHANCE)
    for k in np.unique(best):
        deep[best == k] &= margins[best == k] >= lower_median(margins[best == k])
    # Flips can explain any overlap away by a great sharpness, so doubts are taken without that.
    sober = found._replace(sharpness=min(found.sharpness, 1))
    doubts = -sober.log_chances(scores, log_priors).max(axis=0)
    deep |= doubts < SURE_DOUBT
    strays: Ints = np.flatnonzero(deep & (best != labels))
    if len(strays) <= NEIGHBOURS:
        return False
    stride = len(strays) // MOST_STRAYS + 1
    strays = _alone(strays[::stride], best, labels, points)
    rates = np.minimum(STRAY_RATES[0] + 3 * doubts[deep], STRAY_RATES[1])
    allowed = np.bincount(best[deep], rates, g) / stride
    classes = np.count_nonzero(np.bincount(best[strays], minlength=g) > allowed)
    if _exceeds(len(strays), allowed.sum()) and 2 * classes > np.count_nonzero(allowed):
        return True
    allowed = STRAY_SHARE * np.bincount(labels, minlength=g) / stride
    return bool(_exceeds(np.bincount(labels[strays], minlength=g), allowed).any())


def _alone(rows: Ints, classes: Ints, labels: Ints, points: Floats) -> Ints:
    """Those of the rows whose nearest neighbours all have the label that they should have."""
    gaps = squared_norms(points) - 2 * points[rows] @ points.T
    gaps[np.arange(len(rows)), rows] = np.inf
    neighbours = np.argpartition(gaps, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    return rows[(labels[neighbours] == classes[rows, None]).all(axis=1)]


def _exceeds(count: Ints | int, allowed: Floats) -> Mask:
    """By two standard errors."""
    return count > allowed + 2 * np.sqrt(allowed)


def _shares(found: Calibration, counts: Floats) -> Floats:
    """A class's size is that of its rightly labelled rows, over the chance of a right label."""
    tally, given = found.tally, counts / counts.sum()
    shares = given * (tally.diagonal() + 1e-9) / (tally.sum(axis=0) + 1e-9) / found.flips.diagonal()
    shares = np.clip(shares / shares.sum(), given / FURTHEST_PRIOR, given * FURTHEST_PRIOR)
    return shares / shares.sum()


def _alike(scores: Floats, labels: Ints) -> Mask:
    """The pairs of classes that the scores cannot tell apart, and each class with itself."""
    g = len(scores)
    marks = memberships(labels, g).astype(float)
    beaten = (scores > scores[labels, np.arange(len(labels))]) @ marks.T / marks.sum(axis=1).clip(1)
    return (beaten + beaten.T > 2 * ALIKE) | np.eye(g, dtype=bool)
