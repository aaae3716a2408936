"""Medians and robust spreads of the columns of a sample that is sorted by class."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block, column_slices

# The median absolute value of a standard normal.
NORMAL_MAD = 0.6744897501960817
# In a mostly tied column, sizes past a jump by this factor are codes such as -9999, not levels.
LEVEL_JUMP = 30.0
# Unless they take this many times as many values as there are cells before the jump.
AMOUNTS = 5
# A column piled up at one end has a tiny median deviation. Deviations that are this many times
# smaller than their 80% point then count as ties.
NEAR_TIE = 12.0
# Ties in fewer of the rows than this are taken as ordinary rounding.
FEW_TIES = 0.1
# In a column of a few levels, with this share of ties, a value that occurs once and lies this many
# steps past all the repeated ones is no level.
MOSTLY_TIED = 0.3
LEVEL_MARGIN = 1.5
# Cells this large are no measurements: their squares would overflow.
LARGEST = 1e150


def class_slices(labels: Ints, n_classes: int) -> list[slice]:
    ends = labels.searchsorted(np.arange(n_classes + 1)).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def middle(ordered: Floats, start: Ints | int = 0, stop: Ints | None = None) -> Floats:
    """The median of each sorted row between two positions. Blanks sort last, and are left out."""
    if stop is None:
        n = ordered.shape[1]
        if not np.isnan(ordered[:, -1]).any():
            return 0.5 * (ordered[:, (n - 1) // 2] + ordered[:, n // 2])
        stop = n - np.isnan(ordered).sum(axis=1)
    rows, last = np.arange(len(ordered)), ordered.shape[1] - 1
    low, high = (np.minimum((start + stop - extra) // 2, last) for extra in (1, 0))
    return 0.5 * (ordered[rows, low] + ordered[rows, high])


def lower_median(values: Floats) -> float:
    place = (len(values) - 1) // 2
    return float(np.partition(values, place)[place])


class Spread(NamedTuple):
    """Each class's medians; each column's usual step from them, and its share of ties with them.

    Without ties, the step is the pooled median absolute deviation. With many it is a usual
    one of the deviations that are not zero, so it is 1 for a yes/no column however rare the yes.
    """

    medians: Floats
    steps: Floats
    ties: Floats
    class_steps: Floats  # each class's own median absolute deviations, or the step if larger
    levels: Floats  # (2, columns): the range of a column of a few levels; else infinite

    @property
    def slack(self) -> Floats:
        """Variance to add when judging rows, so that a column's ordinary levels are not far."""
        return np.where(self.ties > FEW_TIES, self.ties * self.steps, 0.0) ** 2


def _class_medians(columns: Floats, slices: list[slice]) -> Floats:
    for rows in slices:
        columns[:, rows].sort()
    return np.array([middle(columns[:, rows]) for rows in slices])


def spread(sample: Block, n_classes: int) -> Spread:
    runs = column_slices(sample.values.shape[1])
    parts = [_spread(Block(sample.values[:, at], sample.labels), n_classes) for at in runs]
    if len(parts) == 1:
        return parts[0]
    return Spread(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


def _spread(sample: Block, n_classes: int) -> Spread:
    columns = np.array(sample.values.T, order="C")
    columns[np.abs(columns) > LARGEST] = np.nan
    slices = class_slices(sample.labels, n_classes)
    medians = _class_medians(columns, slices)
    if np.isnan(medians).any():  # A class with no value in a column takes the others' median.
        others = np.nan_to_num(middle(np.sort(medians.T)))
        medians = np.where(np.isnan(medians), others, medians)
    for rows, median in zip(slices, medians, strict=True):
        columns[:, rows] -= median[:, None]
    sizes = np.abs(columns, out=columns)
    class_steps = _class_medians(sizes, slices)
    sizes.sort()
    steps, ties = _steps_and_ties(sizes, medians)
    levels = np.outer([-np.inf, np.inf], np.ones(len(steps)))
    for j in np.flatnonzero((ties > MOSTLY_TIED) & (sizes[:, 0] == 0)):
        margin = LEVEL_MARGIN * steps[j]
        levels[:, j] = _level_range(sample.values[:, j]) + np.array([-margin, margin])
    return Spread(medians, steps, ties, np.fmax(class_steps, steps), levels)


def _steps_and_ties(sizes: Floats, medians: Floats) -> tuple[Floats, Floats]:
    """From each column's sorted absolute deviations."""
    zeros, seen = (sizes == 0).sum(axis=1), (sizes == sizes).sum(axis=1)
    # The median deviation or, where ties reach that far, a third of the way past them.
    past_ties = middle(sizes, zeros, zeros + (2 * (seen - zeros) + 2) // 3)
    steps = np.fmax(middle(sizes, 0, seen), past_ties)
    upper = sizes[np.arange(len(sizes)), (zeros + 0.8 * (seen - zeros - 1)).astype(int)]
    # If most columns look anything like piled up, the cause is a great many bad rows.
    if 2 * np.count_nonzero(upper > NEAR_TIE / 3 * steps) <= len(steps):
        for j in np.flatnonzero(upper > NEAR_TIE * steps):
            if _unbroken(sizes[j, zeros[j] : seen[j]]):
                zeros[j] = sizes[j].searchsorted(upper[j] / NEAR_TIE)
                steps[j] = np.median(sizes[j, zeros[j] : seen[j]])
    for j in np.flatnonzero(2 * zeros >= seen):
        steps[j] = _level_step(sizes[j, zeros[j] : seen[j]], medians[:, j])
    # Each class's middle row ties with its median by construction.
    tied = np.maximum(zeros - len(medians), 0) / np.maximum(seen, 1)
    return steps, np.where(zeros < seen, tied, 1.0)


def _level_range(column: Floats) -> Floats:
    """The lowest and highest repeated value, if most cells off the commonest value repeat."""
    values, counts = np.unique(column[np.abs(column) <= LARGEST], return_counts=True)
    repeated = counts > 1
    if counts[repeated].sum() - counts.max() <= (~repeated).sum():
        return np.array([-np.inf, np.inf])
    return values[repeated][[0, -1]]


def _unbroken(sizes: Floats) -> bool:
    """Whether sorted deviations rise smoothly to their 80% point, with no jump to bad cells."""
    points = sizes[(np.array([0.6, 0.7, 0.75, 0.8]) * (len(sizes) - 1)).astype(int)]
    return len(sizes) > 20 and bool((points[1:] <= np.array([6, 2.5, 2.5]) * points[:-1]).all())


def _level_step(sizes: Floats, medians: Floats) -> float:
    """The step of a mostly tied column, in which bad cells may outnumber the rarer levels."""
    gaps = np.diff(np.sort(medians))
    gap = float(np.median(gaps[gaps > 0])) if gaps.any() else 0.0
    # Levels repeat, where most slips do not. Codes repeat too, but lie past a jump.
    repeats = sizes[2:][sizes[2:] <= (1 + 1e-6) * sizes[:-2]]
    jumps = np.flatnonzero(sizes[2:] > LEVEL_JUMP * np.maximum(sizes[1:-1], gap))
    if len(jumps) and len(np.unique(sizes[jumps[0] + 2 :])) < AMOUNTS * (jumps[0] + 2):
        sizes = sizes[: jumps[0] + 2]
        repeats = repeats[repeats <= sizes[-1]]
    levels = repeats if len(repeats) else sizes
    step = float(levels[(len(levels) - 1) // (3 if len(repeats) else 2)]) if len(levels) else 0.0
    return max(step, gap) or max(abs(float(medians[0])), 1.0)


def tie_slack(sample: Block, n_classes: int) -> Floats:
    """`Spread.slack`, without the work for columns that have few repeated values."""
    ordered = np.array(sample.values.T, order="C")
    ordered.sort()
    tied = (ordered[:, 1:] == ordered[:, :-1]).sum(axis=1) > FEW_TIES * len(sample) / 2
    slack = np.zeros(len(tied))
    if tied.any():
        slack[tied] = spread(Block(sample.values[:, tied], sample.labels), n_classes).slack
    return slack


def column_medians(values: Floats) -> Floats:
    """Leaving out blanks. A column with no cell has none."""
    columns = np.array(values.T, order="C")
    columns.sort()
    return middle(columns)
