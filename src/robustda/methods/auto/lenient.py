"""The guard: a lenient fit that drops only gross rows, and a trial of it on held-out rows.

One normal cloud takes skew and subgroups for dirt. The training rows cannot tell these apart, but
they can tell whether a rule that learns from the disputed rows classifies better.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.scatter import squared_norms
from robustda.core.softmax import softmax
from robustda.core.spread import NORMAL_MAD
from robustda.methods.auto.growth import cutoff_for
from robustda.methods.auto.tails import END, Taper
from robustda.methods.auto.workspace import Trial, Workspace

# A row is gross if half its cells lie this many of its class's deviations out, plus FEW_COLUMNS
# over the number of columns. More keeps more of a skewed class, and more of a shifted batch.
GROSS = 2.5
FEW_COLUMNS = 2.0
# Rows past the cut-off are a clump if they are this share of their class, and this many, and lie
# within this mean square of one of them. Real subgroups spread as widely as their class.
CLUMP_SHARE = 0.05
CLUMP_ROWS = 4
CLUMP_SQUARE = 0.05
# The lenient fit is not tried for less than this share of disputed rows.
DISPUTED = 0.01


class Screen(NamedTuple):
    """Tells gross rows without a covariance, which such rows could have inflated."""

    medians: Floats
    reach: Floats
    clumps: tuple[tuple[int, Floats, Floats], ...] = ()  # class, centre, the columns' deviations

    def passes(self, values: Floats, labels: Ints) -> Mask:
        gaps = np.abs(values - self.medians.take(labels, axis=0))
        far = row_counts(gaps > self.reach.take(labels, axis=0))
        passed = 2 * far <= row_counts(gaps == gaps)
        for k, centre, deviations in self.clumps:
            squares = squared_norms(np.nan_to_num((values - centre) / deviations))
            passed &= (labels != k) | (squares > CLUMP_SQUARE * len(centre))
        return passed


class Judged(NamedTuple):
    """A fit to the sample, and how it weighs any row.

    `ordinary` marks the rows that new data could well bring, whether the fit kept them or not.
    """

    space: Workspace
    trial: Trial
    taper: Taper
    screen: Screen | None
    ordinary: Mask


def guarded(space: Workspace, trial: Trial, taper: Taper) -> Judged:
    """The strict fit, or the lenient one if that does better on held-out rows."""
    beyond, least = trial.distances > taper.cutoff, DISPUTED * len(space.labels)
    if space.wide or np.count_nonzero(beyond | (row_counts(space.wild) > 0)) < least:
        return Judged(
            space, trial, taper, None, (_nearest(trial, taper) <= 1) | (trial.weights > 0)
        )
    screen, values = _screen(space, beyond), space.sample.values
    passed = screen.passes(values, space.labels) & space.usable
    loose, clumps = space.usable, None
    if screen.clumps:
        clumps = screen._replace(reach=np.full_like(screen.reach, np.inf))
        loose = clumps.passes(values, space.labels)
        trial = space.fit(trial.weights * loose, trial)
    nearest = _nearest(trial, taper)
    near = (nearest <= 1) & loose
    strict = Judged(space, trial, taper, clumps, near | (passed & (nearest <= END)))
    wider = space.with_real_tails()
    # A far row that fits another class is no ground for leniency: its label is judged later.
    disputed = (1 - trial.weights) @ (passed & ~near)
    if disputed + np.count_nonzero(row_counts(space.wild & ~wider.wild)) < least:
        return strict
    lenient, relaxed = _lenient(wider, np.maximum(trial.weights * near, passed), trial, taper)
    gains = _losses(space, trial, space) - _losses(wider, lenient, space)
    if gains @ (strict.ordinary * space.expansion) <= 0:
        return strict
    return Judged(wider, lenient, relaxed, screen, strict.ordinary | (lenient.weights > 0))


def _nearest(trial: Trial, taper: Taper) -> Floats:
    """Each row's squared distance from its nearest class, in cut-offs."""
    return (trial.left_out.distances / taper.widths[:, None]).min(axis=0) / taper.cutoff


def _lenient(space: Workspace, weights: Floats, strict: Trial, taper: Taper) -> tuple[Trial, Taper]:
    """A fit to those rows, tapered by its own distances."""
    trial = space.fit(weights, strict)
    cutoff = max(taper.cutoff, cutoff_for(trial.distances[weights > 0], space.n_columns))
    taper = Taper(cutoff, END * cutoff, taper.widths)
    tapered = weights * taper.weights(trial.distances, space.labels)
    return (trial if (tapered == weights).all() else space.fit(tapered, trial)), taper


def _losses(space: Workspace, trial: Trial, marks: Workspace) -> Floats:
    """Each row's held-out Brier score, on the cells that both fits believe."""
    chances = softmax(space.log_densities(trial, marks) + space.log_priors[:, None])
    chances[space.own] -= 1
    return np.einsum("ki,ki->i", chances, chances)


def _screen(space: Workspace, beyond: Mask) -> Screen:
    spread, values, labels = space.standard.spread, space.sample.values, space.labels
    reach = (GROSS + FEW_COLUMNS / space.n_columns) * spread.class_steps / NORMAL_MAD
    screen = Screen(spread.medians, reach)
    passed = screen.passes(values, labels) & space.usable
    least = np.maximum(CLUMP_ROWS, CLUMP_SHARE * space.sizes)
    suspect = passed & beyond
    classes = np.flatnonzero(np.bincount(labels, suspect) >= least)
    if not len(classes):
        return screen
    residuals = np.nan_to_num(space.standard.residuals)
    deviations = space.residuals[passed].std(axis=0) + 1e-9
    clumps = []
    for k in classes.tolist():
        rows = np.flatnonzero(suspect & (labels == k))
        points = residuals[rows] / deviations
        squares = squared_norms(points)
        close = squares[:, None] + squares - 2 * points @ points.T <= CLUMP_SQUARE * space.n_columns
        sizes = close.sum(axis=1)
        if sizes.max() >= least[k]:
            centre = residuals[rows[close[sizes.argmax()]]].mean(axis=0)
            scales = space.standard.scales
            clumps.append((k, spread.medians[k] + centre * scales, deviations * scales))
    return screen._replace(clumps=tuple(clumps))
