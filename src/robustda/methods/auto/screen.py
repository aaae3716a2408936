"""Gross rows, told without a covariance, which such rows could have inflated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.columns.spread import NORMAL_MAD
from robustda.core.scatter import squared_norms
from robustda.methods.auto.tails import BATCH_ROWS, COMPACT, batches, relative_spread
from robustda.methods.auto.workspace import Trial, Workspace

# A row is gross if most of its cells lie this many of its class's deviations out, plus FEW_COLUMNS
# over the number of columns. More keeps more of a skewed class, and more noisy rows.
GROSS = 2.5
FEW_COLUMNS = 2.0
# Rows past the cut-off are a clump if this share of their class lies within this mean square of
# one of them. Real subgroups spread as widely as their class.
CLUMP_SHARE = 0.05
CLUMP_SQUARE = 0.05
# A batch is foreign if its centre is outside the kept rows of all classes, less this share at each
# end, in this share of the columns. Real subgroups mostly stay within the table's range.
RANGE_TRIM = 0.01
FOREIGN_COLUMNS = 0.15
# Such batches must also hold this share of the table, since real tables have small ones.
FOREIGN_SHARE = 0.03
# One in a single class, and outside in under half the columns, is likelier a subgroup.
LONE_BATCH_SHARE = 0.1
# Together they must have at most this many times the kept rows' variance: a shift keeps the shape.
SAME_SHAPE = 1.5
# A batch's rows are those within this share of the way back to their class.
BATCH_RADIUS = 0.6


class Group(NamedTuple):
    """The rows of a class that lie within an ellipse, whose axes are the columns."""

    label: int
    centre: Floats
    radii: Floats


class Screen(NamedTuple):
    medians: Floats
    reach: Floats
    groups: tuple[Group, ...] = ()

    def passes(self, values: Floats, labels: Ints) -> Mask:
        gaps = np.abs(values - self.medians.take(labels, axis=0))
        passed = 2 * row_counts(gaps > self.reach.take(labels, axis=0)) <= row_counts(gaps == gaps)
        for label, centre, radii in self.groups:
            rows = np.flatnonzero(labels == label)
            # Blanks do not bring a row nearer.
            steps = (values[rows] - centre) / radii
            seen = steps == steps
            inside = squared_norms(np.where(seen, steps, 0)) * len(centre) < row_counts(seen)
            passed[rows[inside]] = False
        return passed


def screen_for(space: Workspace, trial: Trial, cutoff: float) -> Screen:
    """The screen for a sample of which a fit has put some rows beyond its cut-off."""
    beyond = trial.distances > cutoff
    spread, scales = space.standard.spread, space.standard.scales
    reach = (GROSS + FEW_COLUMNS / space.n_columns) * spread.class_steps / NORMAL_MAD
    screen = Screen(spread.medians, reach)
    passed = screen.passes(space.sample.values, space.labels) & space.usable
    if np.bincount(space.labels, passed & beyond).max() < BATCH_ROWS:
        return screen
    found = (*_clumps(space, passed, beyond), *_foreign_batches(space, trial, cutoff))
    groups = (Group(k, spread.medians[k] + centre * scales, r * scales) for k, centre, r in found)

    def stands_apart(group: Group) -> bool:
        """Rows with few cells may all seem to be in a group, which is then the class itself."""
        alone = Screen(spread.medians, np.full_like(reach, np.inf), (group,))
        inside = ~alone.passes(space.sample.values, space.labels)
        size, of_core = space.sizes[group.label], np.count_nonzero(inside & ~beyond)
        return bool(2 * inside.sum() < size and of_core <= CLUMP_SHARE * size)

    return screen._replace(groups=tuple(filter(stands_apart, groups)))


def _clumps(space: Workspace, passed: Mask, beyond: Mask) -> Iterator[Group]:
    least = np.maximum(BATCH_ROWS, CLUMP_SHARE * space.sizes)
    radii = (space.residuals[passed].std(axis=0) + 1e-9) * np.sqrt(CLUMP_SQUARE * space.n_columns)
    for k in np.flatnonzero(np.bincount(space.labels, passed & beyond) >= least).tolist():
        residuals = np.nan_to_num(space.standard.residuals[passed & beyond & (space.labels == k)])
        points = residuals / radii
        squares = squared_norms(points)
        close = squares[:, None] + squares - 2 * points @ points.T <= 1
        sizes = close.sum(axis=1)
        if sizes.max() >= least[k]:
            yield Group(k, residuals[close[sizes.argmax()]].mean(axis=0), radii)


def _foreign_batches(space: Workspace, trial: Trial, cutoff: float) -> list[Group]:
    beyond, least = trial.distances > cutoff, FOREIGN_SHARE * len(space.labels)
    if np.count_nonzero(beyond) < least or beyond.all():
        return []
    kept, deviations = np.sort(trial.values[~beyond], axis=0), trial.estimate.pooled.deviations
    trim, groups, size, spread = int(RANGE_TRIM * len(kept)), [], 0, 0.0
    trial, outside_alone = space.unrepaired(trial), 0.0
    for k, rows in batches(space, trial, beyond):
        place = np.median(trial.values[rows], axis=0)
        outside = np.mean((place < kept[trim]) | (place > kept[-1 - trim]))
        if (
            outside >= FOREIGN_COLUMNS
            and (own := relative_spread(trial, k, rows, cutoff)) <= COMPACT
        ):
            way = np.linalg.norm((place - trial.estimate.centres[k]) / deviations)
            groups.append(Group(k, place - space.offsets[k], BATCH_RADIUS * way * deviations))
            outside_alone = outside
            size, spread = size + len(rows), spread + len(rows) * own
    if len(groups) == 1 and outside_alone < 0.5:
        least = LONE_BATCH_SHARE * len(space.labels)
    return groups if size >= least and spread <= SAME_SHAPE * size else []
