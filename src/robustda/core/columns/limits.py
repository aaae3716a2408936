"""The range of values that some class could have produced in each column."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import TILE, Block
from robustda.core.columns.spread import LARGEST, NORMAL_MAD, Spread, class_slices
from robustda.core.estimate import Estimate

# No cell within this many of the model's deviations of a class's centre is impossible.
DEVIATIONS = 5.0
# A class's deciles are taken from its cells within this many robust deviations of its median.
# More follows longer tails, and also bad cells.
NEAR = 10.0
# Cells count as real out to this multiple of the decile on their side, times the ratio of
# that decile to the other one. That follows a log-normal tail to about 1 in 10,000.
DECILES = 4.5
MOST_SKEW = 20.0
# A limit lies this much further out than the furthest real cell, as a share of its distance from
# the median. More keeps more of an unseen tail, and lets more bad cells through.
MARGIN = 1.5
# A tail is broken where a cell lies this many times as far out as the one before it. More follows
# sparser tails, and runs on into bad cells.
TAIL_BREAK = 1.7
# A usual cell is within this many of the model's deviations of some class's centre.
USUAL = 3.0
# A row is far as a whole if at least this many of its cells are impossible, and this share of the
# others are unusual. Less takes a row with a few slips for one, and scores it with them.
FAR_CELLS, FAR_SHARE = 5, 0.2
# Unless a cell lies this many widths of its range outside it: that is a code, or another unit.
FAR_WIDTHS = 2.0
# Rows are compared end to end in lines of this many cells, since NumPy is slow along short ones.
LINE_CELLS = 8192


@dataclass(frozen=True, eq=False)
class Limits:
    """The range of each column in which a cell is taken as it stands.

    Attributes
    ----------
    usual, ends
        (2, columns), if they are known: the usual range, and that past which a cell is surely a
        slip. Without `ends`, any cell out of range is.
    """

    low: Floats
    high: Floats
    usual: Floats | None = None
    ends: Floats | None = None

    def __getstate__(self) -> dict[str, Floats | None]:
        """Without what is cached, which is far larger than the limits."""
        return {"low": self.low, "high": self.high, "usual": self.usual, "ends": self.ends}

    @staticmethod
    def spanning(lows: Floats, highs: Floats, columns: Spread) -> Limits:
        """The span of the classes' ranges, cut back to the levels of columns that have those."""
        low, high = columns.levels
        return Limits(np.maximum(lows.min(axis=0), low), np.minimum(highs.max(axis=0), high))

    def along_tails(self, values: Floats, medians: Floats) -> Limits:
        """Moved out over the cells that an unbroken tail leads up to."""
        columns = np.flatnonzero(((values < self.low) | (values > self.high)).any(axis=0))
        if not len(columns):
            return self
        values, medians, low, high = (
            values[:, columns],
            medians[:, columns],
            self.low.copy(),
            self.high.copy(),
        )
        low[columns] = -_tail_end(-values, -medians.min(axis=0), -low[columns])
        high[columns] = _tail_end(values, medians.max(axis=0), high[columns])
        return Limits(low, high)

    @cached_property
    def _tiled(self) -> Floats:
        return np.tile([self.low, self.high], LINE_CELLS // len(self.low) + 1)

    def inside(self, values: Floats) -> Mask:
        """True for each cell that is neither blank nor impossible."""
        if len(values) < TILE or not values.flags.c_contiguous:
            return (values >= self.low) & (values <= self.high)
        (low, high), cells = self._tiled, values.ravel()
        inside, rest = np.empty(len(cells), dtype=bool), len(cells) % len(low)
        np.logical_and(cells[:rest] >= low[:rest], cells[:rest] <= high[:rest], out=inside[:rest])
        lines = cells[rest:].reshape(-1, len(low))
        np.logical_and(lines >= low, lines <= high, out=inside[rest:].reshape(lines.shape))
        return inside.reshape(values.shape)

    def outside(self, values: Floats, most: int | None = None) -> Mask:
        """The cells out of range, in rows that have at most that many, or else at most half.

        Where more of a row is out of range, or it is far as a whole, no cell is to blame.
        """
        blank = np.isnan(values)
        outside = self.inside(values) == blank
        present = values.shape[1] - (row_counts(blank) if blank.any() else 0)
        allowed = present // 2 if most is None else most
        counts = row_counts(outside)
        outside[np.flatnonzero(counts > allowed)] = False
        if most is None:
            outside[self.far_rows(values, counts)] = False
        return outside

    def doubted(self, values: Floats, unused: Mask) -> tuple[Ints, Ints, Floats]:
        """The rows and columns of the unused cells that may be real, and the log odds of that.

        The odds fall from infinity at the limit, through 1 half way, to 0 at the end.
        """
        rows, columns = np.divmod(np.flatnonzero(unused), values.shape[1])
        cells, ends = values[rows, columns], self.ends
        if ends is None:
            return rows[:0], columns[:0], cells[:0]
        near = np.flatnonzero((cells > ends[0].take(columns)) & (cells < ends[1].take(columns)))
        rows, columns, cells = rows[near], columns[near], cells[near]
        past = cells - cells.clip(self.low[columns], self.high[columns])
        left = ends[(past > 0) * 1, columns] - cells
        return rows, columns, 2 * (np.log(np.abs(left)) - np.log(np.abs(past) + 1e-300))

    def far_rows(self, values: Floats, counts: Ints) -> Ints:
        """The complete rows that are far from every class even without their impossible cells.

        `counts` has the number of those cells in each row.
        """
        rows = (counts >= FAR_CELLS).nonzero()[0]
        if self.usual is None or not len(rows):
            return rows[:0]
        cells, counts, (low, high) = values.take(rows, axis=0), counts[rows], self.reach
        unusual = row_counts((cells < self.usual[0]) | (cells > self.usual[1]))
        far = unusual - counts >= FAR_SHARE * (len(low) - counts)
        return rows[far & ((cells >= low) & (cells <= high)).all(axis=1)]

    @cached_property
    def reach(self) -> tuple[Floats, Floats]:
        """Past this, a cell is a code or in another unit, however far the rest of its row is."""
        room = FAR_WIDTHS * (self.high - self.low)
        return (self.low - room).clip(-(LARGEST**0.5)), (self.high + room).clip(max=LARGEST**0.5)


def cell_limits(estimate: Estimate, sample: Block, columns: Spread) -> Limits:
    """Limits that follow each class's own tail on each side, so that a long tail stays evidence."""
    medians, labels = columns.medians, sample.labels
    deviations = columns.class_steps / NORMAL_MAD
    steps = medians.take(labels, axis=0)
    np.subtract(sample.values, steps, out=steps)
    steps /= deviations.take(labels, axis=0)
    # A row that is far out in most columns says nothing of any one column's tail.
    far = (steps > DEVIATIONS / 2) | (steps < -DEVIATIONS / 2)
    dirty = 2 * row_counts(far) > max(steps.shape[1], 2)
    steps[dirty] = np.nan
    steps = np.ascontiguousarray(steps.T)
    slices = class_slices(labels, len(medians))
    furthest = np.array([_furthest_real(steps[:, rows]) for rows in slices]).swapaxes(0, 1)
    # Where the other columns predict a column well, leaving out a real cell of it costs little.
    unique = 1 / (estimate.pooled.precisions * estimate.pooled.deviations**2)
    below, above = furthest * (1 + MARGIN * unique) * deviations
    reach = DEVIATIONS * np.sqrt([s.deviations**2 + columns.slack / 4 for s in estimate.scatters])
    limits = Limits.spanning(
        np.minimum(medians - below, estimate.centres - reach),
        np.maximum(medians + above, estimate.centres + reach),
        columns,
    )
    # Skew runs one way. Cells that are out on both sides of a column are slips.
    del steps
    values = sample.values[~dirty]
    skewed = (values < limits.low).any(axis=0) != (values > limits.high).any(axis=0)
    if skewed.any():
        limits = limits.along_tails(np.where(skewed, values, np.nan), medians)
    near = USUAL / DEVIATIONS * reach
    low, high = (estimate.centres - near).min(axis=0), (estimate.centres + near).max(axis=0)
    return Limits(limits.low, limits.high, np.array([low, high]).clip(limits.low, limits.high))


def _tail_end(values: Floats, origins: Floats, limits: Floats) -> Floats:
    """Each column's upper limit, moved up to the first break in its cells that lies past it."""
    sizes = np.sort(np.fmax(values - origins, 0), axis=0)
    breaks = (sizes[1:] > TAIL_BREAK * sizes[:-1]) & (sizes[1:] > limits - origins)
    last = np.vstack([breaks, np.ones(len(origins), dtype=bool)]).argmax(axis=0)
    ends = TAIL_BREAK**0.5 * sizes[last, np.arange(len(last))]
    return np.maximum(limits, origins + np.minimum(ends, LARGEST))


def _furthest_real(steps: Floats) -> Floats:
    """(2, columns): how far one class's real cells reach below and above its median."""
    steps.sort()
    each, end = np.arange(len(steps)), steps.shape[1] - 1

    def within(reach: Floats) -> Ints:
        first, last = (steps < -reach[0]).sum(axis=1), (steps <= reach[1]).sum(axis=1) - 1
        return np.array([first, last]).clip(0, end)

    first, last = within(np.full((2, 1, 1), NEAR))
    tenth = np.maximum(last - first, 0) // 10
    deciles = np.abs(steps[each, [first + tenth, last - tenth]])
    deciles[deciles > NEAR] = 0.0  # The class has no near cell at all.
    skew = np.clip(deciles / (deciles[::-1] + 1e-9), 1, MOST_SKEW)
    reach = np.fmax(DECILES * deciles * skew, DEVIATIONS)
    sizes = np.abs(steps[each, within(reach[:, :, None])])
    return np.where(sizes <= reach, sizes, 0.0)
