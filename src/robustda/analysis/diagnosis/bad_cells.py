"""Which few cells, if any, are to blame for an odd row."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robustda.analysis.diagnosis import slips
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.model.checks.cells import CellJudge
from robustda.model.checks.judge import MISFIT, Judge

# Cells are blamed one by one this many times, and the rest that are past their bars all at once.
MOST_STEPS = 6
# "A few" cells are two, or this share of the row, and never most of it.
FEW = 0.2
# One bad cell, which could be any column and any size, is a better story than another class only
# if it brings the row this much nearer, in squared distance.
CELL_PENALTY = 12.0
# What it costs, on that scale, to doubt a label that the judge believes.
LABEL_PENALTY = 6.0
# A cell this many times past its bar is to blame even where the rest of its row is far too.
GROSS = 2.0


class Odd(NamedTuple):
    """Rows to examine: as given, their labels or -1, and what the screening found of them."""

    given: Floats
    labels: Ints
    doubted: Mask
    misfit: Mask
    stretch: Floats


class Explanation(NamedTuple):
    """For each row: whether a few cells explain it, and which. Values are in the user's units."""

    explained: Mask
    excess: Floats  # the worst cell's size over the bar for a glaring one
    cells: Mask
    column: Ints
    other_column: Ints
    expected: Floats
    deviation: Floats
    slip: Ints

    def take(self, rows: Ints | Mask) -> Explanation:
        fields: tuple[Any, ...] = self
        return Explanation(*(field[rows] for field in fields))


def explain(judge: Judge, odd: Odd) -> Explanation:
    cells, given, index = judge.cells, odd.given, np.arange(len(odd.given))
    values = cells.scaled(given)
    blank = np.isnan(values)
    present = values.shape[1] - row_counts(blank)
    few = np.maximum(np.minimum(present // 2, 2), (FEW * present).astype(int))
    classes = _likeliest_classes(cells, odd, values, blank)
    blamed, residuals = _blame(cells, odd, values, classes, few)

    expected, count = cells.centres[classes] + residuals, row_counts(blamed)
    deviations = cells.deviations[classes]
    sizes = np.where(blamed, np.abs(values - expected) / deviations, -1.0)
    worst = sizes.argmax(axis=1)
    excess = sizes[index, worst] / cells.bars.glaring
    sizes[index, worst] = -1.0
    second = np.where(count > 1, sizes.argmax(axis=1), -1)

    margin = slips.FITS * deviations
    with np.errstate(over="ignore"):
        low, middle, high = (cells.transforms.inverse(expected + m) for m in (-margin, 0, margin))
    middle, cell = middle.clip(*cells.bars.usual), (index, worst)
    sound = np.array([low[cell], high[cell]])
    slip = slips.likely_slips(given[cell], middle[cell], sound, cells.bars.usual[:, worst])

    p_values, rest = _fit(judge, np.where(blamed, middle, given), odd.stretch)
    fits = (p_values >= MISFIT) | ((excess > GROSS) & (rest < 2 * judge.checks.tail.distances[-1]))
    explained = (count > 0) & (~odd.misfit | (fits & (count <= few)))
    pairs = np.flatnonzero(count == 2)
    pairs = pairs[_swapped(judge, given[pairs], classes[pairs], worst[pairs], second[pairs])]
    explained[pairs], slip[pairs] = True, slips.SWAP
    deviation = (sound[1] - sound[0]) / (2 * slips.FITS)
    return Explanation(explained, excess, blamed, worst, second, middle[cell], deviation, slip)


def _fit(judge: Judge, given: Floats, stretch: Floats | float) -> tuple[Floats, Floats]:
    """The p-values of mended rows, and their squared distances."""
    values = judge.model.transforms.forward(given)
    blank = np.isnan(values)
    nearest = judge.distances(values, blank).min(axis=0) * stretch
    return judge.p_values(nearest, blank), nearest


def _swapped(judge: Judge, given: Floats, classes: Ints, first: Ints, second: Ints) -> Mask:
    """Whether each row is sound once those two cells change places."""
    index, mended = np.arange(len(given)), given.copy()
    mended[index, first], mended[index, second] = given[index, second], given[index, first]
    values, (low, high) = judge.cells.scaled(mended), judge.cells.bars.usual
    sound = _fit(judge, mended, 1.0)[0] >= MISFIT
    sound[judge.cells.odd_rows(mended, values, classes, np.isnan(values))] = False
    outside = (mended < low) | (mended > high)
    return sound & ~outside[index, first] & ~outside[index, second]


def _likeliest_classes(cells: CellJudge, odd: Odd, values: Floats, blank: Mask) -> Ints:
    """The class that a row fits best, as it is or but for one cell. Its label has a head start."""
    unknown, costs = blank | cells.beyond_all(odd.given), []
    trusted = (odd.labels >= 0) & ~odd.doubted
    for k in range(len(cells.centres)):
        whole, worst = cells.distances(values, k, unknown)
        other = trusted & (odd.labels != k)
        costs.append(whole - np.maximum(worst - CELL_PENALTY, 0) + LABEL_PENALTY * other)
    return np.argmin(costs, axis=0)


def _blame(
    cells: CellJudge, odd: Odd, values: Floats, classes: Ints, few: Ints
) -> tuple[Mask, Floats]:
    """Take out the most surprising cell in turn. Gives those, and the filled residuals."""
    given, blank = odd.given, np.isnan(values)
    blamed, filled = cells.impossible(given) & ~blank, np.empty_like(values)
    # A cell that is bad by its own size comes first, or it would be shared among its correlates.
    priority = np.where(cells.far_out(given, classes), GROSS, 1.0)
    rows: Ints = np.arange(len(values))
    for step in range(MOST_STEPS + 2):
        unknown = blank[rows] | blamed[rows]
        filled[rows], surprises = cells.surprises(values[rows], classes[rows], unknown)
        # In a row that fits no class, the first cell is blamed at the lower bar.
        doubted = (odd.misfit[rows] & ~blamed[rows].any(axis=1))[:, None]
        bad = (cells.excesses(given[rows], surprises, classes[rows], doubted) > 1) & ~unknown
        more = bad.any(axis=1) & (row_counts(blamed[rows]) <= np.maximum(few[rows], 2))
        if step > MOST_STEPS or not more.any():
            break
        rows, bad, surprises = rows[more], bad[more], surprises[more]
        if step == MOST_STEPS or not cells.scatters:
            blamed[rows] |= bad
        else:
            blamed[rows, (np.abs(surprises) * priority[rows] * bad).argmax(axis=1)] = True
    return blamed, filled
