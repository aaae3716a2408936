"""From the classes' log densities to their probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.classes import expansion, scored_rows
from robustda.core.estimate import SearchedEstimate
from robustda.core.softmax import softmax
from robustda.heldout.calibration import calibrate, promise_keeping

# Where this share of the rows have a repaired cell, too few are left to calibrate on.
MOSTLY_MENDED = 0.75
# A table this many times its sample places the boundaries far more exactly than the sample can, so
# they are moved only on evidence at this level. Lower lets the order of the rows move them.
FAR_LARGER, NEEDED_LEVEL = 10, 0.999


class HeldOut(NamedTuple):
    """The standard sample, each row scored by a rule that had not seen it.

    Attributes
    ----------
    log_densities, distances
        (classes, rows), from the cells that a row has. Distances are squared, and log densities
        leave out a constant for each row.
    weights
        How much each row counted in the fit, from 0 to 1.
    cells
        The number of cells that each row has. Its distances count them all, as a new row's
        would, even those that the fit repaired.
    positions
        Where the rows stand in the training table. A heavy row may be there more than once.
    mended
        The rows in which the fit repaired a cell, if it repairs any.
    """

    log_densities: Floats
    distances: Floats
    labels: Ints
    weights: Floats
    cells: Ints
    positions: Ints
    mended: Mask | None = None

    def expansion(self, counts: Floats) -> Floats:
        """Factors up to 1 that undo the sample's favour to rare classes, given the table's."""
        return expansion(self.labels, counts)


@dataclass(frozen=True, eq=False)
class Posteriors:
    """A class's score is `sharpness * log density + shift + log prior`.

    With a sharpness of 1 and no shifts that is Bayes' rule. Other values are fitted to held-out
    rows, and make up for densities that are surer than they have a right to be.
    """

    priors: Floats
    sharpness: float = 1.0
    shifts: Floats | None = None

    @cached_property
    def log_priors(self) -> Floats:
        return np.log(self.priors, out=np.full(len(self.priors), -np.inf), where=self.priors > 0)

    @cached_property
    def offsets(self) -> Floats:
        """(classes, 1): the shifts and the log priors."""
        return (self.log_priors if self.shifts is None else self.log_priors + self.shifts)[:, None]

    def cautious(self, scores: Floats, labels: Ints, weights: Floats, counts: Floats) -> Posteriors:
        """No surer than these held-out scores, made with the classes' shares as priors, allow.

        All scores are scaled alike, so no row changes class unless priors or costs were given.
        """
        found = calibrate(scores, labels, weights / weights.mean(), 0.0 * counts, shifted=False)
        scale, log_shares = min(found.sharpness, 1.0), np.log(counts / counts.sum())
        offsets = log_shares if self.shifts is None else log_shares + self.shifts
        return Posteriors(self.priors, scale * self.sharpness, scale * offsets - log_shares)

    def scores(self, log_densities: Floats) -> Floats:
        """Log posteriors up to a constant for each row, in the place of the log densities."""
        if self.sharpness != 1:
            log_densities *= self.sharpness
        log_densities += self.offsets
        return log_densities


def calibrated(
    held_out: HeldOut, counts: Floats, found: SearchedEstimate, priors: Floats | None
) -> Posteriors:
    """Posteriors that are as sure as the held-out rows allow, if the method asks for that.

    The boundaries are placed first, with an allowance for wrong labels if those are suspected.
    Unless they are plain, all scores are then scaled without it: a poor fit looks much like them.
    """
    given, plain = counts / counts.sum(), found.shares is not None
    shares = given if found.shares is None else found.shares
    priors = shares if priors is None else priors
    if found.checks is None:
        return Posteriors(priors)
    # The only row of a class cannot be held out.
    usable = found.checks.ordinary & (held_out.cells > 0) & (counts[held_out.labels] > 1)
    if not usable.any():
        return Posteriors(priors)
    rows = np.flatnonzero(usable)
    rows = rows[scored_rows(held_out.labels[rows], len(counts))]
    scores, labels = held_out.log_densities[:, rows], held_out.labels[rows]
    weights = every = held_out.expansion(counts)[rows]
    # Slips that the fit repaired would blunt the rule, so their rows only check its promises.
    if held_out.mended is not None and held_out.mended[rows].mean() < MOSTLY_MENDED:
        weights = every * ~held_out.mended[rows]
    doubted = found.checks.wrong_labels
    fit = calibrate(scores, labels, weights, np.log(given), wrong_labels=doubted)
    sharpness, offsets = fit.sharpness, fit.shifts + np.log(given)
    if not doubted and counts.sum() > FAR_LARGER * len(held_out.labels):
        bayes = softmax(scores + np.log(given)[:, None]) * fit.flips.take(labels, axis=1)
        gain = weights @ (-np.log(bayes.sum(axis=0)) - fit.losses)
        if 2 * gain < chi2.quantile(NEEDED_LEVEL, len(counts)):
            sharpness, offsets = 1.0, np.log(given)

    def whole(sharpness: float, offsets: Floats) -> Floats:
        return sharpness * scores + offsets[:, None]

    def misses(sharpness: float, offsets: Floats) -> float:
        return float(weights @ (whole(sharpness, offsets).argmax(axis=0) != labels))

    # Dirt that passed for ordinary can pull the boundaries off, and then Bayes' own are kept.
    pulled = misses(sharpness, offsets) > misses(1.0, np.log(shares))
    if pulled:
        sharpness, offsets = 1.0, np.log(shares)
    if pulled or (doubted and not plain):
        fit = calibrate(
            whole(sharpness, offsets), labels, weights, 0 * given, wrong_labels=plain, shifted=False
        )
        sharpness, offsets = fit.sharpness * sharpness, fit.sharpness * offsets
    scale = 1.0 if plain else promise_keeping(whole(sharpness, offsets), labels, every)
    shifts = scale * offsets - np.log(shares)
    return Posteriors(priors, scale * sharpness, shifts - shifts.mean())
