"""Wrong labels: whether they occur, and how likely each row's is to be right.

They are modelled by the transition matrix of `calibration`. A poor fit explains its mistakes with
such a matrix too, so wrong labels are only *suspected* on the likelihood's word. They are *evident*
if rows also lie deep inside another class, among neighbours that all have that class's label.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.classes import MANY_CLASSES
from robustda.core.columns.spread import lower_median
from robustda.core.scatter import squared_norms
from robustda.core.softmax import log_softmax, softmax
from robustda.heldout.calibration import Calibration, Evidence, calibrate, class_given_label

# Wrong labels must beat none by this log likelihood, at this rate or more. Less finds rarer ones,
# and false ones.
LEAST_GAIN, LEAST_RATE = 3.0, 0.015
# A row is deep in a class if it is in the class's surer half with this chance, or has this doubt.
DEEP_CHANCE, SURE_DOUBT = 0.9, 1e-3
# A deep row with another label is a stray if this many of its nearest rows have the class's own.
NEIGHBOURS = 2
# Wrong labels are evident if strays pass a share of the deep rows, in all and in most classes: the
# first where classes lie apart, the second where they overlap. Less takes overlap for error.
STRAY_RATES = (0.01, 0.06)
# They are also evident if strays pass this share of one label's rows.
STRAY_SHARE = 0.125
# Of a large sample, this many possible strays stand for all.
MOST_STRAYS = 200
# A class's share stays within this factor of its share of the labels.
FURTHEST_SHARE = 1.9


class LabelNoise(NamedTuple):
    """A calibration that allows for wrong labels, and the rows that it was fitted to."""

    fit: Calibration
    evidence: Evidence
    evident: bool

    @property
    def rate(self) -> float:
        weights = self.evidence.weights
        return float(1 - self.fit.right @ weights / (weights.sum() + 1e-300))

    def right(self, log_densities: Floats, labels: Ints) -> Floats:
        """The chance that the label of each of any rows is right."""
        scores = self.fit.scores(log_densities, self.evidence.log_shares)
        joint = class_given_label(scores, self.fit.transition, labels)
        return joint[labels, np.arange(len(labels))]

    def bare(self) -> LabelNoise:
        """Enough for `right`, with nothing of the rows that it was fitted to."""
        nothing = np.empty(0)
        evidence = Evidence(nothing.astype(np.intp), nothing, self.evidence.log_shares)
        return self._replace(
            fit=self.fit._replace(losses=nothing, right=nothing), evidence=evidence
        )

    def refitted(self, log_densities: Floats) -> LabelNoise:
        """For other scores of the same rows."""
        (fit,) = calibrate([log_densities], self.evidence, "any", start=self.fit)
        return self._replace(fit=fit)

    def true_shares(self, given: Floats) -> Floats:
        """A class's size is that of its rightly labelled rows, over the chance of a right label."""
        (labels, weights, _), g = self.evidence, len(given)
        right = np.bincount(labels, weights * self.fit.right, g) + 1e-9
        shares = given * right / (np.bincount(labels, weights, g) + 1e-9)
        shares /= self.fit.transition.diagonal()
        shares = np.clip(shares / shares.sum(), given / FURTHEST_SHARE, given * FURTHEST_SHARE)
        return shares / shares.sum()


def label_noise(
    log_densities: Floats,
    evidence: Evidence,
    sound: Calibration,
    points: Callable[[], Floats] | None,
) -> LabelNoise | None:
    """None unless wrong labels explain the held-out rows better than the `sound` fit does.

    Neighbours are found among the rows' `points`. Without any, the likelihood decides alone.
    """
    if not _surprising(sound.scores(log_densities, evidence.log_shares), evidence):
        return None
    noise = LabelNoise(calibrate([log_densities], evidence, "any")[0], evidence, False)
    gain = (sound.losses - noise.fit.losses) @ evidence.weights
    if gain < LEAST_GAIN or noise.rate < LEAST_RATE:
        return None
    if len(log_densities) > MANY_CLASSES:  # Too few rows of each class are scored to say more.
        return noise
    if points is None:
        return noise._replace(evident=True)
    rows = evidence.weights > 0
    found = noise.fit, log_densities[:, rows], evidence.log_shares, evidence.labels[rows]
    return noise._replace(evident=_many_strays(*found, points()[rows]))


def _surprising(scores: Floats, evidence: Evidence) -> bool:
    """A quick score test of whether a few wrong labels would raise the likelihood."""
    chances = evidence.own(softmax(scores))
    odds = (1 - chances) / np.maximum(chances * (len(scores) - 1), 1e-4)
    slopes = evidence.weights * (odds - 1)
    return bool(slopes.sum() > 0.5 * np.sqrt(slopes @ slopes))


def _many_strays(
    fit: Calibration, log_densities: Floats, log_shares: Floats, labels: Ints, points: Floats
) -> bool:
    """A poor fit errs near the boundary, or on a subgroup, whose rows have neighbours like them."""
    g, log_chances = len(log_densities), log_softmax(fit.scores(log_densities, log_shares))
    best, (second, first) = log_chances.argmax(axis=0), np.partition(log_chances, g - 2, 0)[-2:]
    margins, deep = first - second, first > np.log(DEEP_CHANCE)
    for k in np.unique(best):
        deep[best == k] &= margins[best == k] >= lower_median(margins[best == k])
    # With wrong labels a low temperature can explain any overlap away, so doubts are taken at 1.
    sober = fit._replace(temperature=max(fit.temperature, 1))
    doubts = -log_softmax(sober.scores(log_densities, log_shares)).max(axis=0)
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
