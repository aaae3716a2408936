"""Groups of rows that lie apart from their classes: a batch, a real kind, or another unit.

Positive columns are taken as logs, where another unit is a shift like any other. A group must be
as tight as the classes are, and have an empty gap between it and them, so a long tail is none.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.columns.spread import NORMAL_MAD, spread
from robustda.core.distances import class_distances
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter, LowRankScatter, Scatter, squared_norms

# A subgroup has at least this many rows, and this share of the table unless they come in a run.
# Fewer would pass bad cells off as a subgroup.
LEAST_ROWS, LEAST_SHARE = 6, 0.03
MOST_SUBGROUPS = 6
# It lies this many deviations from the rest, and is at most this many times as wide, unless it
# is very tight beside the gap.
APART, WIDEST = 5.0, 3.5
# The middle third of the way to it holds at most this share of its rows.
IN_THE_GAP = 0.1
# A column with more ties than this has gaps of its own.
MOST_TIES = 0.25
# The search starts from the ends of this many columns, and from as many far rows.
SEEDS, STEPS = 12, 6
# Correlations are used up to this many columns, with this many rows for each.
MOST_CORRELATED, ROWS_PER_COLUMN = 100, 5
# A row belongs within this many times the members' upper decile of squared distance, plus this.
REACH, SPARE = 2.5, 12.0
# The share of a group that must be found again by its centres alone.
FOUND_AGAIN = 0.8
FARTHEST = 1e4
# Of more columns than this an even share is searched. More finds a shift in a few, in more memory.
MOST_COLUMNS = 10_000


@dataclass(frozen=True, eq=False)
class SubgroupJudge:
    """The classes' bodies and the subgroups' parts in each, as centres with one scatter.

    Attributes
    ----------
    columns, logged
        The encoded columns that are used, and which of those are taken as logs.
    shifts
        (subgroups, columns): from a class's body to the subgroup's part in it.
    parts
        (2, parts): each part's subgroup and class.
    reach
        For each subgroup, the squared distance within which a row may belong to it.
    marks
        (2, subgroups): a 0/1 column and the value of it that picks out the same rows, or else -1.
    """

    columns: Ints
    logged: Mask
    bodies: Floats
    scatter: Scatter
    shifts: Floats
    parts: Ints
    reach: Floats
    marks: Ints

    @cached_property
    def _estimate(self) -> Estimate:
        centres = np.r_[self.bodies, self.shifts[self.parts[0]] + self.bodies[self.parts[1]]]
        return Estimate(centres, (self.scatter,), np.ones(len(centres)))

    def distances(self, given: Floats) -> Floats:
        """(bodies and parts, rows), squared."""
        values = _scaled(given[:, self.columns], self.logged)
        reach = FARTHEST * self.scatter.deviations
        values = values.clip(self.bodies[0] - reach, self.bodies[0] + reach)
        return class_distances(self._estimate, values, np.isnan(values))

    def of(self, given: Floats) -> Ints:
        """Each row's subgroup, or -1. Missing-value codes must be blank."""
        distances, g = self.distances(given), len(self.bodies)
        found = self.parts[0][distances[g:].argmin(axis=0)]
        # A row with the telling cells blank is as near to both, and stays with its class.
        limit = np.minimum(distances[:g].min(axis=0) - APART, self.reach[found])
        return np.where(distances[g:].min(axis=0) < limit, found, -1)


def _scaled(values: Floats, logged: Mask) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(logged, np.log(np.maximum(values, 1e-300)), values)


def find_subgroups(sample: Block, g: int, numeric: Mask) -> tuple[SubgroupJudge | None, Ints]:
    """The subgroups of a sample that is sorted by class, and the positions of their rows."""
    nothing, labels = (None, sample.index[:0]), sample.labels
    columns = np.flatnonzero(numeric & _untied(sample.values))
    if not len(columns) or len(sample) < 4 * LEAST_ROWS:
        return nothing
    columns = columns[:: len(columns) // MOST_COLUMNS + 1]
    logged = (sample.values[:, columns] <= 0).mean(axis=0) < LEAST_SHARE / 3
    values = _scaled(sample.values[:, columns], logged)
    groups: list[Ints] = []
    rest = np.ones(len(sample), dtype=bool)
    for _ in range(MOST_SUBGROUPS + 1):
        found = spread(Block(values[rest], labels[rest]), g)
        units = np.where(found.steps > 0, found.steps, 1) / NORMAL_MAD
        residuals = np.nan_to_num(
            ((values - found.medians[labels]) / units).clip(-FARTHEST, FARTHEST)
        )
        rows = np.flatnonzero(rest)
        members = _apart(residuals[rows], sample.index[rows], labels[rows], len(sample))
        if members is None or len(groups) == MOST_SUBGROUPS:
            break
        groups.append(rows[members])
        rest[groups[-1]] = False
    if not groups:
        return nothing
    scatter = _scatter(residuals[rest]).in_units(units)
    while groups:
        shifts = np.array([np.median(residuals[rows], axis=0) * units for rows in groups])
        parts = np.array([(i, k) for i, rows in enumerate(groups) for k in np.unique(labels[rows])])
        marks, reach = np.transpose([_mark(sample.values, rows) for rows in groups]), np.empty(0)
        subgroups = SubgroupJudge(
            columns, logged, found.medians, scatter, shifts, parts.T, reach, marks
        )
        own = [subgroups.distances(sample.values[rows])[g:].min(axis=0) for rows in groups]
        reach = REACH * np.array([np.quantile(distances, 0.9) for distances in own]) + SPARE
        subgroups = replace(subgroups, reach=reach)
        again = subgroups.of(sample.values)
        kept = [rows for i, rows in enumerate(groups) if _alike(rows, np.flatnonzero(again == i))]
        if len(kept) == len(groups):
            return subgroups, sample.index[again >= 0]
        groups = kept
    return nothing


def _mark(values: Floats, rows: Ints) -> tuple[int, int]:
    binary = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
    for value in (1, 0):
        shared, every = ((cells == value).sum(axis=0) for cells in (values[rows], values))
        overlaps = binary * shared / np.maximum(every, len(rows))
        if overlaps.max() >= FOUND_AGAIN:
            return int(overlaps.argmax()), value
    return -1, -1


def _untied(values: Floats) -> Mask:
    ordered = np.sort(values, axis=0)
    span = max(int(MOST_TIES * len(values)), 1)
    return ~(ordered[span:] == ordered[:-span]).any(axis=0) & ~np.isnan(ordered[len(values) // 2])


def _alike(rows: Ints, others: Ints) -> bool:
    return len(np.intersect1d(rows, others)) >= FOUND_AGAIN * max(len(rows), len(others))


def _scatter(residuals: Floats) -> Scatter:
    """Of standardised residuals, in which far rows count less."""
    n, p = residuals.shape
    if p > MOST_CORRELATED or n < ROWS_PER_COLUMN * p:
        return LowRankScatter(np.zeros((1, p)), diagonal=np.ones(p))
    lengths = squared_norms(residuals) + 1e-300
    drawn_in = residuals * np.sqrt(np.minimum(3 * np.median(lengths) / lengths, 1))[:, None]
    shrinkage = max(p / n, 0.02)
    return DenseScatter((1 - shrinkage) * drawn_in.T @ drawn_in / n + shrinkage * np.eye(p))


def _seeds(residuals: Floats, points: Floats) -> Mask:
    """(seeds, rows): the ends of the columns with the longest tails, and far rows' neighbours."""
    n = len(points)
    size = max(LEAST_ROWS, int(LEAST_SHARE * n))
    ends = np.c_[residuals, -residuals]
    edges = np.partition(ends, (-size, -LEAST_ROWS), axis=0)[[-size, -LEAST_ROWS]]
    seeds = [
        (ends[:, longest] >= edge[longest]).T
        for edge in edges
        for longest in [np.argsort(-edge, kind="stable")[:SEEDS]]
    ]
    lengths = squared_norms(points)
    ranks = np.unique(np.geomspace(LEAST_ROWS / 2, n / 2, SEEDS).astype(np.intp))
    far = np.argsort(-lengths, kind="stable")[ranks]
    gaps = lengths - 2 * points[far] @ points.T
    seeds.append(gaps <= np.partition(gaps, size - 1, axis=1)[:, [size - 1]])
    return np.concatenate(seeds)


def _apart(residuals: Floats, positions: Ints, labels: Ints, total: int) -> Mask | None:
    """The largest group that lies apart from the other rows, by two-means from many starts."""
    points = _scatter(residuals).whiten(residuals)
    lengths, n = squared_norms(points), len(points)
    members = _seeds(residuals, points)
    usable = np.ones_like(members)  # Rows far past either centre would drag it.
    for _ in range(STEPS):
        before = members & usable
        along = _along(points, lengths, before, ~members & usable)
        members, usable = along > 0.5, np.abs(along - 0.5) < 1.5
    best, largest = None, 0
    for inside, earlier, place in zip(members & usable, before, along, strict=True):
        count = int(np.count_nonzero(inside))
        if count <= largest or not LEAST_ROWS <= count <= n / 2:
            continue
        if not _alike(np.flatnonzero(inside), np.flatnonzero(earlier)):
            continue
        run = np.ptp(positions[inside]) < 1.5 * count
        whole = np.bincount(labels[inside], minlength=labels.max() + 1) > 0.6 * np.bincount(labels)
        if whole.any() or not (run or count >= LEAST_SHARE * total):
            continue
        # A large group has drawn its classes' medians towards itself.
        rest = place <= 0.5
        bodies = np.bincount(labels, place.clip(-1) * rest) / np.maximum(
            np.bincount(labels, rest), 1
        )
        if _gapped(place - bodies[labels], inside, rest):
            best, largest = inside, count
    return best


def _along(points: Floats, lengths: Floats, inside: Mask, outside: Mask) -> Floats:
    """(seeds, rows): 0 at the centre of the rows outside, and 1 at that of those inside.

    Each row is left out of its own centre. Among many columns it would draw that to itself.
    """
    sizes = [np.maximum(side.sum(axis=1, keepdims=True), 2) for side in (inside, outside)]
    near, far = (
        side @ points / size for side, size in zip((outside, inside), sizes[::-1], strict=True)
    )
    gaps = []
    for centre, side, size in ((near, outside, sizes[1]), (far, inside, sizes[0])):
        squares = lengths - 2 * centre @ points.T + squared_norms(centre)[:, None]
        gaps.append(squares * np.where(side, (size / (size - 1)) ** 2, 1))
    lead = gaps[0] - gaps[1]
    ends = [
        (lead * side).sum(axis=1, keepdims=True) / size
        for side, size in zip((inside, outside), sizes, strict=True)
    ]
    # Where the two centres are all but one, each side is further from its own.
    return (lead - ends[1]) / np.where(ends[0] > ends[1], ends[0] - ends[1], np.inf)


def _gapped(along: Floats, inside: Mask, outside: Mask) -> bool:
    sides = along[outside], along[inside]
    if not len(sides[0]):
        return False
    middles = [np.median(side) for side in sides]
    rest, own = (np.median(np.abs(s - m)) / NORMAL_MAD for s, m in zip(sides, middles, strict=True))
    gap = middles[1] - middles[0]
    between = np.count_nonzero(np.abs(along - np.mean(middles)) < gap / 6)
    apart = gap > APART * max(rest, (rest + own) / 2) and own < max(WIDEST * rest, gap / APART**2)
    return bool(apart and between <= IN_THE_GAP * len(sides[1]))
