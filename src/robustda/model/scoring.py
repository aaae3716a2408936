"""Applying a measure to many rows: the ordinary ones in bulk, and the odd ones with care."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import over_slices, take_rows
from robustda.core.columns.limits import Limits
from robustda.core.columns.spread import LARGEST
from robustda.core.softmax import softmax
from robustda.core.threads import one_blas_thread
from robustda.data.transforms import Transforms

# Up to this many rows are scored in one go.
FEW_ROWS = 4096
# Of a row's cells that are out of range, this many of the likeliest may be real.
MOST_DOUBTED = 3

Finish = Callable[[Floats], NDArray[Any]]
#: Raises if these encoded rows, which are odd, may not be scored.
Check = Callable[[Floats], None] | None


def unused_cells(limits: Limits | None, values: Floats) -> tuple[Mask, int]:
    """The transformed cells that a rule leaves out, and how many are impossible, not blank."""
    blank = np.isnan(values)
    if limits is None:
        return blank, 0
    impossible = limits.outside(values)
    return blank | impossible, int(np.count_nonzero(impossible))


def weighed_readings(
    scores_of: Callable[[Floats, Mask], Floats], limits: Limits | None, values: Floats, unused: Mask
) -> Floats:
    """The scores of rows in which each cell out of range is either a slip, or real.

    A slip says nothing. A real cell says what it would at its limit, as a likelihood ratio L of
    each class to those that it makes likely. With odds r of being real, such cells add
    log(1 + sum of r L). So a slip is likelier where the rest of the row speaks against them.
    """
    scores = scores_of(values, unused)
    if limits is None:
        return scores
    rows, columns, log_odds = limits.doubted(values, unused)
    if not len(rows):
        return scores
    order = np.lexsort((-log_odds, rows))
    kept = order[np.arange(len(rows)) - rows.searchsorted(rows) < MOST_DOUBTED]
    rows, cell = rows[kept], (np.arange(len(kept)), columns[kept])
    moved, others = values[rows].clip(limits.low, limits.high), unused[rows]
    others[cell] = False
    real = scores_of(moved, others)
    ratios = real - scores[:, rows]
    ratios += log_odds[kept] - (softmax(real) * ratios).sum(axis=0)
    gains = np.zeros_like(scores.T)
    np.logaddexp.at(gains, rows, ratios.T)
    return scores + gains.T


class _OddRows(NamedTuple):
    """Rows with cells that are blank, impossible or near overflowing: how many, and which."""

    rows: Ints
    counts: Ints
    cells: Mask


@dataclass(frozen=True, eq=False)
class Measure:
    """Maps encoded rows to (outputs, rows). Each call also counts the impossible cells.

    Attributes
    ----------
    whole, partly
        The map of transformed rows: complete ones, and ones with the marked cells left out.
    width
        The numbers that it holds for a row, besides the row's own.
    """

    transforms: Transforms
    limits: Limits | None
    whole: Callable[[Floats], Floats]
    partly: Callable[[Floats, Mask], Floats]
    width: int

    def apply(self, values: Floats, finish: Finish, check: Check) -> tuple[NDArray[Any], int]:
        """`finish` of the measured rows, with the rows turned back to the first axis."""
        with one_blas_thread(values.size * max(values.shape[1], self.width)):
            if len(values) > FEW_ROWS:
                return self._many(values, finish, check)
            measured, impossible = self.block(np.ascontiguousarray(values, dtype=float), check)
            return finish(measured).T, impossible

    def block(self, given: Floats, check: Check = None) -> tuple[Floats, int]:
        """Measure one block of doubles."""
        values = self.transforms.forward(given)
        if (odd := self._odd_rows(values)) is None:
            return self.whole(values), 0
        if check is not None:
            check(given)
        if len(odd.rows) == len(values):
            return self._carefully(values, odd)
        with np.errstate(all="ignore"):
            measured = self.whole(values)
        measured[:, odd.rows], impossible = self._carefully(values.take(odd.rows, axis=0), odd)
        return measured, impossible

    def _odd_rows(self, values: Floats) -> _OddRows | None:
        """None if there is none. A row that is far as a whole is scored as it is, so is not odd."""
        if self.limits is not None:
            ordinary = self.limits.inside(values)
        elif np.vdot(values, values) < LARGEST:
            return None
        else:
            ordinary = np.abs(values) < LARGEST**0.5
        if np.count_nonzero(ordinary) == values.size:
            return None
        cells = np.logical_not(ordinary, out=ordinary)
        owners = cells.ravel().nonzero()[0] // values.shape[1]
        counts = np.bincount(owners)
        if self.limits is not None:
            counts[self.limits.far_rows(values, counts)] = 0
        rows = (counts > 0).nonzero()[0]
        return _OddRows(rows, counts.take(rows), cells.take(rows, axis=0)) if len(rows) else None

    def _carefully(self, values: Floats, odd: _OddRows) -> tuple[Floats, int]:
        """Usually these rows have no blank, and all their odd cells are to blame."""
        plain = self.limits is not None and 2 * odd.counts.max() <= values.shape[1]
        if plain and np.vdot(values, values) < np.inf:
            return self.partly(values, odd.cells), int(odd.counts.sum())
        unused, impossible = unused_cells(self.limits, values)
        return self.partly(values, unused), impossible

    def _many(self, values: Floats, finish: Finish, check: Check) -> tuple[NDArray[Any], int]:
        """All rows as if they were ordinary, then the odd ones again, gathered into full blocks."""
        with np.errstate(all="ignore"):
            first = finish(self.whole(np.zeros((1, values.shape[1])))).T
        result = np.empty((len(values), *first.shape[1:]), first.dtype)
        width = values.shape[1] + self.width

        def quickly(rows: slice) -> list[_OddRows]:
            block = self.transforms.forward(np.ascontiguousarray(values[rows], dtype=float))
            odd, result[rows] = self._odd_rows(block), finish(self.whole(block)).T
            return [] if odd is None else [odd._replace(rows=odd.rows + rows.start)]

        def again(part: slice) -> int:
            odd = _OddRows._make(field.take(order[part], axis=0) for field in every)
            block = np.ascontiguousarray(take_rows(values, odd.rows), dtype=float)
            if check is not None:
                check(block)
            measured, impossible = self._carefully(self.transforms.forward(block), odd)
            result[odd.rows] = finish(measured).T
            return impossible

        with np.errstate(all="ignore"):
            found = over_slices(quickly, len(values), width)
        if not found:
            return result, 0
        # Odd rows need twice the room. Those with as many odd cells are solved together,
        # so blocks of like rows take the fewest calls.
        every = _OddRows(*map(np.concatenate, zip(*found, strict=True)))
        order = np.argsort(np.minimum(every.counts, 255).astype(np.uint8), kind="stable")
        return result, over_slices(again, len(order), 2 * width)
