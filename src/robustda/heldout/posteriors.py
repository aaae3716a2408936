"""From the classes' log densities to probabilities that are as sure as held-out rows allow."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats
from robustda.core.softmax import softmax
from robustda.heldout.calibration import Calibration, Evidence, calibrate, gaps_of, label_chances
from robustda.heldout.labels import LabelNoise

# Calls with less doubt than these are sure. If they are wrong this many times as often as they
# claim, and more than chance explains, the temperature is raised by one of these factors.
SURE_DOUBTS, BROKEN = (0.05, 0.01), 1.5
CAUTIONS = 1 / np.array([1.0, 0.9, 0.8, 0.7, 0.6, 0.5])
# A rule that was fitted to far more rows than were held out is moved only on evidence at this
# level. Lower lets the order of the rows move it.
NEEDED_LEVEL = 0.999


@dataclass(frozen=True, eq=False)
class Posteriors:
    """A class's score is `log density / temperature + shift + log prior`.

    With a temperature of 1 and no shifts that is Bayes' rule. Other values are fitted to held-out
    rows, and make up for densities that are surer than they have a right to be.
    """

    priors: Floats
    temperature: float = 1.0
    shifts: Floats | None = None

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

    def warmed(self, factor: float) -> Posteriors:
        """With all log odds divided by the factor, so that no row changes class."""
        shifts = self.offsets[:, 0] / factor - self.log_priors
        return Posteriors(self.priors, factor * self.temperature, shifts - shifts.mean())


def calibrated(
    log_densities: Floats,
    evidence: Evidence,
    sound: Calibration,
    noise: LabelNoise | None,
    shares: Floats,
    spent_rows: float = 0.0,
    far_larger: bool = False,
) -> Posteriors:
    """The posteriors under the classes' true shares, given the table's `shares` of the labels.

    The boundaries are placed first, with an allowance for wrong labels if those are suspected.
    Unless they are evident, the temperature is then set without it.

    Parameters
    ----------
    spent_rows
        The rows' worth of evidence that was used up in tuning the scores.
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
    if noise is not None and noise.evident:
        priors = noise.true_shares(shares)
        found = Posteriors(priors, fit.temperature, fit.shifts + np.log(shares / priors))
        return found.warmed(caution)
    scores, warming = fit.scores(log_densities, evidence.log_shares), 1.0
    if noise is not None:
        even = evidence._replace(log_shares=np.full(len(shares), -np.log(len(shares))))
        warming = calibrate([scores], even, shifted=False)[0].temperature
    warming *= max(caution, _caution(scores / warming, evidence))
    return Posteriors(shares, fit.temperature, fit.shifts).warmed(warming)


def _caution(scores: Floats, evidence: Evidence) -> float:
    """The factor on the temperature at which sure calls are about as right as they claim.

    The likelihood is ruled by the many rows near a boundary, and cares little for long tails.
    """
    gaps, weights = gaps_of(scores), evidence.weights
    wrong = weights * (evidence.own(gaps) < 0)
    for factor in CAUTIONS.tolist():
        doubts = 1 - 1 / np.exp(gaps / factor).sum(axis=0)
        sure = doubts < np.array(SURE_DOUBTS)[:, None]
        promised = sure @ (weights * doubts)
        if (sure @ wrong <= BROKEN * promised + 1 + np.sqrt(promised)).all():
            break
    return factor
