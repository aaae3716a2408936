"""How far a sound cell strays from what its class and the rest of its row predict."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from robustda.core import impute
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.classes import class_sums
from robustda.core.rows import Block, block_slices, by_columns
from robustda.core.scatter import Scatter
from robustda.core.spread import NORMAL_MAD, spread
from robustda.model.model import Model
from robustda.model.transforms import Transforms
from robustda.model.transforms.missing_codes import MissingCodes
from robustda.model.transforms.scales import ColumnScales
from robustda.model.transforms.whole_rows import Logs
from robustda.text.digits import rounded

# The chance that a sound row of normal columns has a glaring cell, and a rare one, however many
# columns it has. More finds smaller slips, and lists more sound rows.
GLARING_CHANCE, RARE_CHANCE = 0.0005, 0.03
# Real tails are longer. So the bar for a glaring cell also lies this many times as far past the
# rows' upper quantile as that lies past their median, on a log scale.
UPPER, TAIL_STEPS = 0.85, 2.5
# A tail may end sooner than that, so the bar is at most this many times a higher quantile.
TOP, PAST_TOP = 0.96, 1.7
# A column's tail on each side is measured at this quantile, where a normal one has this length.
TAIL, NORMAL_TAIL = 0.975, 1.96
# A cell is far out, in the user's units, at this many times its column's tail.
FAR_OUT = 3.0
# Where such cells are common, the bar for them rises until at most this share of the rows has one
# that is not glaring. More finds more slips in skewed columns, and lists more of their real tails.
FAR_SHARE = 0.035
# The share of the slack for ties that cells are allowed: a rare level is then 2 deviations off.
SLACK = 0.25
# A class's spread borrows the pooled one with this many rows, and is at least this share of it.
BORROWED_ROWS, LEAST_SPREAD = 10, 0.7
# With fewer rows for each column, the rest of a row predicts its own training cells too well.
ROWS_PER_COLUMN = 4
# The usual values reach this share of their range past those that were seen.
MARGIN = 0.1
# Cells further than this many deviations are moved in, so that their squares stay finite.
FARTHEST = 1e100
# The bars of a model that has no sample to learn them from.
UNLEARNT_GLARING, UNLEARNT_RARE = 8.0, 3.5


class Bars(NamedTuple):
    """What is learnt of the cells. Pairs of rows are for the low side and the high side.

    Attributes
    ----------
    centres
        (classes, columns), if each cell is judged alone; None if by the rest of its row too.
    spreads, tails
        (classes, columns) and (2, columns): a cell's surprise is divided by both to give its size.
    glaring, rare
        A cell is bad past the first size, and past the second if more speaks against it.
    reach, usual
        (2, columns), in the user's units: how far from its class a cell is far out, and the range
        of sound values.
    """

    centres: Floats | None
    spreads: Floats
    tails: Floats
    glaring: float
    rare: float
    reach: Floats
    usual: Floats


@dataclass(frozen=True, eq=False)
class Cells:
    """Judges cells on the model's scales, short of any step that mixes a row's cells."""

    model: Model
    bars: Bars

    @cached_property
    def transforms(self) -> Transforms:
        return _cellwise(self.model.transforms)

    @cached_property
    def numeric(self) -> Mask:
        return np.isin(np.arange(self.model.n_columns), self.model.schema.number_columns)

    @cached_property
    def centres(self) -> Floats:
        own = self.bars.centres
        return self.model.densities.normal.centres if own is None else own

    @cached_property
    def scatters(self) -> tuple[Scatter, ...]:
        if self.bars.centres is not None:
            return ()
        return self.model.densities.normal.with_slack(SLACK * self.model.tail.slack).scatters

    @cached_property
    def deviations(self) -> Floats:
        """(classes, columns): of a cell about its expected value."""
        if not self.scatters:
            return self.bars.spreads
        return self.bars.spreads / np.sqrt([scatter.precisions for scatter in self.scatters])

    @cached_property
    def _bounds(self) -> Floats:
        return self.centres[0] + np.outer([-FARTHEST, FARTHEST], self.deviations[0])

    @cached_property
    def _middles(self) -> Floats:
        return self.transforms.inverse(self.centres)

    @cached_property
    def _lowest_bars(self) -> Floats:
        """For each column, the least surprise at which a cell of any class could be blamed."""
        lowest = self.bars.rare * self.bars.spreads.min(axis=0) * self.bars.tails.min(axis=0)
        return np.where(self.numeric, lowest, np.inf)

    @cached_property
    def _floors(self) -> Floats:
        """Zero for the columns that are never negative.

        Few rows cannot show that for each of many columns, so then it must hold for them all.
        """
        never = self.bars.usual[0] >= 0
        if not self.scatters and not never[self.numeric].all():
            never = np.zeros_like(never)
        return np.where(never, 0.0, -np.inf)

    def scaled(self, given: Floats, values: Floats | None = None) -> Floats:
        """The rows on the cells' scales, if they are not at hand as `values`, and within bounds."""
        values = self.transforms.forward(given) if values is None else values
        if np.vdot(given, given) < FARTHEST and np.vdot(values, values) < FARTHEST:
            return values
        return np.where(np.isinf(given), given, values).clip(*self._bounds)

    def surprises(self, values: Floats, classes: Ints, unknown: Mask) -> tuple[Floats, Floats]:
        """Residuals with the unknown cells filled, and how far each is from its expected value."""
        residuals = self.centres.take(classes, axis=0)
        np.subtract(values, residuals, out=residuals)
        if not self.scatters:
            residuals[unknown] = 0.0
            return residuals, residuals
        if len(self.scatters) == 1:
            return impute.surprises(self.scatters[0], residuals, unknown)
        surprises = np.empty_like(residuals)
        for k in np.unique(classes).tolist():
            at = np.flatnonzero(classes == k)
            residuals[at], surprises[at] = impute.surprises(
                self.scatters[k], residuals[at], unknown[at]
            )
        return residuals, surprises

    def distances(self, values: Floats, label: int, unknown: Mask) -> tuple[Floats, Floats]:
        """Squared distances from one class, and how much of each its worst cell makes."""
        residuals, surprises = self.surprises(values, np.full(len(values), label), unknown)
        if self.scatters:
            whole = self.scatters[label % len(self.scatters)].distances(residuals)
        else:
            surprises = surprises / self.bars.spreads[label]
            whole = np.vecdot(surprises, surprises)
        return whole, (surprises**2 * self.numeric).max(axis=1)

    def sizes(self, surprises: Floats, classes: Ints) -> Floats:
        """Surprises against what is usual for their class and their side of the column."""
        tails = np.where(surprises < 0, -self.bars.tails[0], self.bars.tails[1])
        return surprises / (tails * self.bars.spreads.take(classes, axis=0)) * self.numeric

    def far_out(self, given: Floats, classes: Ints) -> Mask:
        gaps = given - self._middles.take(classes, axis=0)
        return ((gaps < -self.bars.reach[0]) | (gaps > self.bars.reach[1])) & self.numeric

    def beyond_all(self, given: Floats) -> Mask:
        """The cells that are far out for every class."""
        low, high = self._middles.min(axis=0), self._middles.max(axis=0)
        outside = (given < low - self.bars.reach[0]) | (given > high + self.bars.reach[1])
        return outside & self.numeric

    def impossible(self, given: Floats) -> Mask:
        """Cells that are far out, and negative in a column that never is, whatever its scale."""
        negative = given < self._floors
        return negative & self.beyond_all(given) if negative.any() else negative

    def excesses(self, given: Floats, surprises: Floats, classes: Ints, doubted: Mask) -> Floats:
        """Each cell's size over its bar, which is lower for one that is doubted or far out."""
        lower = doubted | self.far_out(given, classes)
        return self.sizes(surprises, classes) / np.where(lower, self.bars.rare, self.bars.glaring)

    def odd_rows(self, given: Floats, values: Floats, classes: Ints, blank: Mask) -> Ints:
        """The rows with a cell that is bad for that class."""
        surprises = self.surprises(values, classes, blank)[1]
        marked = np.abs(surprises) > self._lowest_bars
        marked |= self.impossible(given)
        rows = np.unique(np.flatnonzero(marked) // given.shape[1])
        excesses = self.excesses(given[rows], surprises[rows], classes[rows], blank[rows])
        return rows[((excesses > 1) | self.impossible(given[rows])).any(axis=1)]


def _cellwise(transforms: Transforms) -> Transforms:
    kinds = (MissingCodes, ColumnScales, Logs)
    return Transforms(tuple(takewhile(lambda step: isinstance(step, kinds), transforms.steps)))


def unlearnt_cells(model: Model) -> Cells:
    g, p = len(model.classes), model.n_columns
    reach, usual = np.full((2, p), FARTHEST), np.outer([-FARTHEST, FARTHEST], np.ones(p))
    ones = np.ones((g, p)), np.ones((2, p))
    return Cells(model, Bars(None, *ones, UNLEARNT_GLARING, UNLEARNT_RARE, reach, usual))


def learn_cells(model: Model, sound: Block) -> Cells:
    """From rows that fit their classes, sorted by class. Some may still hold a bad cell."""
    (n, p), g, given = sound.values.shape, len(model.classes), sound.values
    cells = unlearnt_cells(model)
    values = cells.scaled(given)
    columns = spread(Block(values, sound.labels), g)
    unseen = 1 / (1 - min(p / n, 1 / ROWS_PER_COLUMN))
    if n < ROWS_PER_COLUMN * p or cells.transforms.steps != model.transforms.steps:
        steps = np.maximum(columns.steps, 1e-9 * np.abs(columns.medians).max(axis=0))
        least, unseen = np.where(steps > 0, steps, 1.0) / NORMAL_MAD, 1 + g / n
        cells = Cells(model, cells.bars._replace(centres=columns.medians))
    else:
        least = np.ones(p)

    reach = FAR_OUT * _raw_tails(given - cells._middles[sound.labels], sound, g)
    cells = Cells(model, cells.bars._replace(reach=reach))
    # A bad cell would pass its surprise on to the rest of its row, unless each is judged alone.
    far = cells.beyond_all(given)
    unknown = np.isnan(values) | far if cells.scatters else np.isnan(values)
    surprises = np.where(unknown, np.nan, cells.surprises(values, sound.labels, unknown)[1])
    spreads = (
        by_columns(partial(_class_spreads, labels=sound.labels, g=g), surprises / least) * least
    )
    tails = np.fmax(_tails(surprises / spreads[sound.labels]) / NORMAL_TAIL, 1)
    cells = Cells(model, cells.bars._replace(spreads=_short(spreads), tails=_short(tails)))

    blocks = block_slices(n, p)
    sizes = (cells.sizes(surprises[at], sound.labels[at]) for at in blocks)
    largest = np.concatenate([np.nan_to_num(part).max(axis=1) for part in sizes])
    del surprises
    half, upper, top = np.maximum(np.quantile(largest, [0.5, UPPER, TOP]), 1)
    judged = max(int(cells.numeric.sum()), 1)
    rare, glaring = (unseen * _bar(c / judged, n - g) for c in (RARE_CHANCE, GLARING_CHANCE))
    glaring = max(glaring, float(min(upper * (upper / half) ** TAIL_STEPS, PAST_TOP * top)))
    usual = _usual(np.where(far, np.nan, given))
    bars = cells.bars._replace(glaring=glaring, rare=rare, reach=_short(reach), usual=usual)
    return Cells(model, bars._replace(rare=_far_bar(Cells(model, bars), sound)))


def _far_bar(cells: Cells, sound: Block) -> float:
    blocks = block_slices(*sound.values.shape)
    largest = np.concatenate([_largest_far(cells, sound.take(at)) for at in blocks])
    passed = np.sort(largest)[max(-1 - math.ceil(FAR_SHARE * len(largest)), -len(largest))]
    return max(cells.bars.rare, float(passed) * (1 + 1e-6))


def _largest_far(cells: Cells, sound: Block) -> Floats:
    """The size of each row's worst cell that is far out, unless the row is blamed already."""
    given, labels, values = sound.values, sound.labels, cells.scaled(sound.values)
    sizes = cells.sizes(cells.surprises(values, labels, np.isnan(values))[1], labels)
    largest = (sizes * cells.far_out(given, labels)).max(axis=1)
    largest[(sizes.max(axis=1) > cells.bars.glaring) | cells.impossible(given).any(axis=1)] = 0
    return largest


def _bar(chance: float, freedom: int) -> float:
    """The size that a normal cell passes with that chance, if its spread is estimated."""
    from scipy.special import stdtrit

    return -float(stdtrit(max(freedom, 4), chance / 2))


def _short(numbers: Floats) -> Floats:
    """With few enough digits to be cheap in the model file."""
    return rounded(numbers, 4)


def _quantiles(values: Floats, levels: list[float]) -> Floats:
    """(levels, columns), of the cells that are not blank."""
    ordered = np.sort(values, axis=0)
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=0) - 1, 0)
    return np.take_along_axis(ordered, np.outer(levels, last).round().astype(np.intp), axis=0)


def _tails(residuals: Floats, beyond: int = 1) -> Floats:
    """(2, columns): the length of each tail, with at least that many cells beyond it."""
    level = max(min(TAIL, 1 - beyond / len(residuals)), 0.5)
    return np.maximum(_quantiles(residuals, [1 - level, level]) * [[-1], [1]], 0)


def _raw_tails(gaps: Floats, sound: Block, g: int) -> Floats:
    """No tail is shorter than a normal one. A column that mostly ties goes by its usual step."""
    columns = spread(sound, g)
    normal = NORMAL_TAIL / NORMAL_MAD * np.sqrt(1 - columns.ties)
    return np.fmax(_tails(gaps, 2), np.maximum(normal, 0.5) * columns.steps).clip(max=FARTHEST)


def _class_spreads(surprises: Floats, labels: Ints, g: int) -> Floats:
    """Root mean squares, with the far cells drawn in to their column's tail."""
    seen = ~np.isnan(surprises)
    longest = np.fmax(1.5 * _tails(surprises).max(axis=0), 3)
    squares = np.minimum(np.nan_to_num(np.abs(surprises)), longest) ** 2
    pooled = np.maximum(squares.sum(axis=0) / np.maximum(seen.sum(axis=0), 1), 1)
    own = class_sums(squares, labels, g) + BORROWED_ROWS * pooled
    own /= class_sums(seen.astype(float), labels, g) + BORROWED_ROWS
    return np.sqrt(np.maximum(own, LEAST_SPREAD**2 * pooled))


def _usual(given: Floats) -> Floats:
    """The range of the values, with a margin that does not cross zero."""
    low, high = np.nan_to_num(_quantiles(given, [0, 1])).clip(-FARTHEST, FARTHEST)
    margin = MARGIN * (high - low)
    low = np.where(low >= 0, np.maximum(low - margin, low / 2), low - margin)
    high = np.where(high <= 0, np.minimum(high + margin, high / 2), high + margin)
    return np.array([low, high])
