"""The guard: a lenient fit that drops only gross rows, and a trial of it on held-out rows.

One normal cloud takes skew and subgroups for dirt. The training rows cannot tell these apart, but
they can tell whether a rule that learns from the disputed rows classifies better.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.classes import scored_rows
from robustda.core.softmax import softmax
from robustda.methods.auto.growth import cutoff_for
from robustda.methods.auto.screen import Screen, screen_for
from robustda.methods.auto.tails import END, Taper
from robustda.methods.auto.workspace import Trial, Workspace

# The lenient fit is not tried for less than this share of disputed rows.
DISPUTED = 0.01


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
    beyond, least = trial.distances > taper.cutoff, DISPUTED * len(space.labels) + 1
    repaired = row_counts(space.wild) > 0
    if space.wide or np.count_nonzero(beyond | repaired) < least:
        return Judged(
            space, trial, taper, None, (_nearest(trial, taper) <= 1) | (trial.weights > 0)
        )
    screen, values = screen_for(space, trial, taper.cutoff), space.sample.values
    passed = screen.passes(values, space.labels) & space.usable
    loose, strangers = space.usable, None
    if screen.groups:
        strangers = screen._replace(reach=np.full_like(screen.reach, np.inf))
        loose = strangers.passes(values, space.labels)
        if trial.weights @ ~loose:
            trial = space.fit(trial.weights * loose, trial)
        else:
            strangers = None  # The taper drops them, and a pass need not look for them.
    nearest = _nearest(trial, taper)
    near = (nearest <= 1) & loose
    strict = Judged(space, trial, taper, strangers, near | (passed & (nearest <= END)))
    # A far row that fits another class is no ground for leniency: its label is judged later.
    disputed = (1 - trial.weights) @ (passed & ~near)
    if disputed + np.count_nonzero(repaired & passed) < least:
        return strict
    wider = space.with_real_tails()
    if disputed + np.count_nonzero(row_counts(space.wild & ~wider.wild) * passed) < least:
        return strict
    lenient, relaxed = _lenient(wider, np.maximum(trial.weights * near, passed), trial, taper)
    rows = scored_rows(space.labels, space.n_classes)
    gains = _losses(space, trial, rows, space) - _losses(wider, lenient, rows, space)
    emptied = lenient.estimate.freedom <= trial.estimate.freedom / 2
    if emptied or gains @ (strict.ordinary * space.expansion)[rows] <= 0:
        return strict
    return Judged(wider, lenient, relaxed, screen, strict.ordinary | (lenient.weights > 0))


def _nearest(trial: Trial, taper: Taper) -> Floats:
    """Each row's squared distance from its nearest class, in cut-offs, if that is over 1."""
    return trial.left_out.nearest(taper.cutoff) / taper.cutoff


def _lenient(space: Workspace, weights: Floats, strict: Trial, taper: Taper) -> tuple[Trial, Taper]:
    """A fit to those rows, tapered by its own distances."""
    trial = space.fit(weights, strict)
    cutoff = max(taper.cutoff, cutoff_for(trial.distances[weights > 0], space.n_columns))
    taper = Taper(cutoff, END * cutoff, taper.widths)
    tapered = weights * taper.weights(trial.distances, space.labels)
    return (trial if (tapered == weights).all() else space.fit(tapered, trial)), taper


def _losses(space: Workspace, trial: Trial, rows: slice | Ints, marks: Workspace) -> Floats:
    """Each row's held-out Brier score, on the cells that both fits believe."""
    chances = softmax(space.log_densities(trial, rows, marks) + space.log_priors[:, None])
    chances[space.labels[rows], np.arange(chances.shape[1])] -= 1
    return np.einsum("ki,ki->i", chances, chances)
