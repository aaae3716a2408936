"""From the classes' log densities to probabilities that are as sure as held-out rows allow."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats
from robustda.core.classes import MANY_CLASSES
from robustda.core.columns.spread import NORMAL_MAD, lower_median
from robustda.core.expression import BOUNDLESS, Expression, where
from robustda.core.softmax import one_against_rest, softmax
from robustda.heldout.calibration import (
    SHIFT_DEVIATION,
    Calibration,
    Evidence,
    calibrate,
    gaps_of,
    label_chances,
)
from robustda.heldout.labels import LabelNoise

# The log odds at which sure calls may be capped.
CAPS = (4.5, 3.75, 3.0)
# The log likelihood that a cap must gain: the second number if some row's lead is this many
# deviations past the usual, since long tails run both ways.
CAP_GAINS, LONG_TAIL = (2.0, 0.3), 5.0
# With fewer independent units than this, half a unit in that many is the least doubt.
FEW_UNITS = 100
# Past the cap, log odds rise by this times the log of the excess, so that rows keep their order.
RISE = 0.01
# A rule that was fitted to far more rows than were held out is moved only on evidence at this
# level. Lower lets the order of the rows move it.
NEEDED_LEVEL = 0.999
MOST_STEPS = 25
# Among p columns of noise, luck gains up to about this many times log p. The cap that follows is
# at least the first of these log odds, and is dropped past the second.
LUCK, LUCKY_CAPS = 1.7, (2.5, 9.0)


class Cap(NamedTuple):
    """The most that a class may lead the next by, under these priors. Others act after it."""

    log_odds: float
    shares: Floats


def _with_cap(scores: Floats, log_odds: float) -> Floats:
    """No row changes its class or its rank."""
    second = np.partition(scores, -2, axis=0)[-2] if len(scores) > 2 else scores.min(axis=0)
    most = second + log_odds
    return np.minimum(scores, most + RISE * np.log1p(np.maximum(scores.max(axis=0) - most, 0)))


@dataclass(frozen=True, eq=False)
class Posteriors:
    """A class's score is `log density / temperature + shift + log prior`.

    With a temperature of 1 and no shifts that is Bayes' rule. Other values are fitted to held-out
    rows, and make up for densities that are surer than they have a right to be.
    """

    priors: Floats
    temperature: float = 1.0
    shifts: Floats | None = None
    cap: Cap | None = None

    @property
    def calibrated(self) -> bool:
        return self.shifts is not None

    @cached_property
    def log_priors(self) -> Floats:
        return np.log(self.priors, out=np.full(len(self.priors), -np.inf), where=self.priors > 0)

    @cached_property
    def offsets(self) -> Floats:
        """(classes, 1): the shifts and the log priors."""
        return (self.log_priors if self.shifts is None else self.log_priors + self.shifts)[:, None]

    def scores(self, log_densities: Floats) -> Floats:
        """Log posteriors up to a constant for each row, in the place of the log densities."""
        if self.temperature != 1:
            log_densities *= 1 / self.temperature
        log_densities += self.offsets
        return log_densities

    @cached_property
    def tilts(self) -> Floats:
        """(classes, 1): what the priors add to the scores under which the cap holds."""
        assert self.cap is not None
        return (self.log_priors - np.log(self.cap.shares))[:, None]

    @property
    def caps(self) -> bool:
        """A prior of 0 is certain, and leaves no second class to go by."""
        return self.cap is not None and bool(self.priors.all())

    def capped(self, scores: Floats) -> Floats:
        """(classes, rows) scores as they give the probabilities."""
        if self.cap is None or not self.caps:
            return scores
        return _with_cap(scores - self.tilts, self.cap.log_odds) + self.tilts

    def expressed_cap(self, scores: Expression) -> Expression:
        """`capped` of one row."""
        if self.cap is None or not self.caps:
            return scores
        even = scores - self.tilts[:, 0]
        top, best = even.max(), even.argmax().equals(np.arange(scores.size))
        most = where(best, -BOUNDLESS, even).max() + self.cap.log_odds
        highest = most + ((top - most).at_least(0) + 1).log() * RISE
        return (even.at_most(highest) + self.tilts[:, 0]).named("capped score")

    def warmed(self, factor: float) -> Posteriors:
        """With all log odds divided by the factor, so that no row changes class."""
        shifts = self.offsets[:, 0] / factor - self.log_priors
        return replace(self, temperature=factor * self.temperature, shifts=shifts - shifts.mean())


def calibrated(
    log_densities: Floats,
    evidence: Evidence,
    every: Evidence,
    sound: Calibration,
    noise: LabelNoise | None,
    shares: Floats,
    spent_rows: float = 0.0,
    searched: int = 0,
    far_larger: bool = False,
) -> Posteriors:
    """The posteriors under the classes' true shares, given the table's `shares` of the labels.

    The boundaries are placed first, with an allowance for wrong labels if those are suspected.
    Unless they are evident, the temperature is then set without it.

    Parameters
    ----------
    every
        The evidence, with the rows in long tails too.
    spent_rows
        The rows' worth of evidence that was used up in tuning the scores.
    searched
        The columns of a wide table, among which the tuning picked out the best.
    far_larger
        Whether the rule was fitted to many times the rows that were held out.
    """
    if not evidence.weights.any():
        return Posteriors(shares)
    fit = sound if noise is None else noise.fit
    if noise is None and far_larger:
        bayes = softmax(log_densities + evidence.log_shares[:, None])
        likelihoods = (bayes * label_chances(fit.transition, evidence.labels)).sum(axis=0)
        gain = evidence.weights @ (-np.log(likelihoods) - fit.losses)
        if 2 * gain < chi2.quantile(NEEDED_LEVEL, len(shares)):
            fit = fit._replace(temperature=1.0, shifts=0 * shares)

    caution = 1 + spent_rows / evidence.weights.sum()
    # A cap that does not come from the rows must leave room for the odds of the shares themselves.
    lead = float(np.ptp(np.log(np.sort(shares)[-2:])))
    most = lead + _cap_for_luck(fit, evidence, searched)
    if (
        2 * (units := evidence.weights.sum()) < np.count_nonzero(evidence.weights)
        and units < FEW_UNITS
    ):
        # The next subject may be unlike all of a few, however many rows those gave.
        most = min(most, max(lead + CAPS[-1], math.log(2 * units)))
    if noise is not None and noise.evident:
        priors = noise.true_shares(shares)
        found = Posteriors(priors, fit.temperature, fit.shifts + np.log(shares / priors))
        # Some of the rows that were taken for wrong labels may be hard cases after all.
        return replace(
            found.warmed(caution), cap=Cap(min(max(lead + CAPS[-1], CAPS[0]), most), priors)
        )
    found = Posteriors(shares, fit.temperature, fit.shifts)
    if noise is not None:
        even = evidence._replace(log_shares=np.full(len(shares), -np.log(len(shares))))
        scores = fit.scores(log_densities, evidence.log_shares)
        found = found.warmed(calibrate([scores], even, shifted=False)[0].temperature)
    found = (found if far_larger else _in_shares(found, log_densities, every)).warmed(caution)
    most = min(most, _cap_for_tails(_under(found, log_densities, every), every))
    return replace(found, cap=Cap(most, shares) if most < np.inf else None)


def _cap_for_luck(fit: Calibration, evidence: Evidence, searched: int) -> float:
    """A column that parts the classes by chance does so in every fold.

    So no call is surer than the Bayes factor of the whole rule against such luck.
    """
    if not searched:
        return np.inf
    gain = float(evidence.weights @ (-evidence.log_shares[evidence.labels] - fit.losses))
    cap = max(gain - LUCK * math.log(searched), LUCKY_CAPS[0])
    return cap if cap < LUCKY_CAPS[1] else np.inf


def _under(found: Posteriors, log_densities: Floats, evidence: Evidence) -> Floats:
    """The scores under the shares that the classes have among those rows."""
    return replace(found, priors=np.exp(evidence.log_shares)).scores(gaps_of(log_densities))


def _in_shares(found: Posteriors, log_densities: Floats, evidence: Evidence) -> Posteriors:
    """With shifts at which each class's mean probability is its share."""
    assert found.shifts is not None
    (labels, weights, _), g = evidence, len(found.priors)
    if g > MANY_CLASSES:
        return found
    scores, totals = _under(found, log_densities, evidence), np.bincount(labels, weights, g)
    moves = shifts_towards(scores, weights, totals.astype(float), SHIFT_DEVIATION**-2)
    return replace(found, shifts=found.shifts + moves)


def shifts_towards(scores: Floats, weights: Floats, totals: Floats, firmness: float) -> Floats:
    """Those at which the rows' probabilities add up to the totals, by Newton steps with a ridge."""
    shifts = np.zeros(len(totals))
    for _ in range(MOST_STEPS):
        chances = softmax(scores + shifts[:, None])
        sums = chances @ weights
        gaps = totals - sums - firmness * shifts
        if np.abs(gaps).max() < 0.25:
            break
        curvature = np.diag(sums + firmness) - (chances * weights) @ chances.T
        step = np.linalg.solve(curvature, gaps)
        shifts += step / max(np.abs(step).max(), 1)
    return shifts


def _cap_for_tails(scores: Floats, evidence: Evidence) -> float:
    """In a long tail a score goes on growing, although the class gets no surer."""
    leads = evidence.own(one_against_rest(scores))[evidence.weights > 0]
    if not len(leads) or leads.min() > -CAPS[-1]:
        return np.inf
    middle = lower_median(leads)
    long = leads.max() - middle > LONG_TAIL / NORMAL_MAD * lower_median(np.abs(leads - middle))
    totals = [
        evidence.weights @ np.log(evidence.own(softmax(own)) + 1e-3)
        for own in (scores, *(_with_cap(scores, cap) for cap in CAPS))
    ]
    totals[0] += CAP_GAINS[int(long)]
    return (np.inf, *CAPS)[int(np.argmax(totals))]
