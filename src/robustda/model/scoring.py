"""Applying a measure to many rows: the ordinary ones in bulk, and the odd ones with care."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.limits import Limits
from robustda.core.rows import over_slices, take_rows
from robustda.core.spread import LARGEST
from robustda.core.threads import one_blas_thread
from robustda.model.transforms import Transforms

# Up to this many rows are scored in one go.
FEW_ROWS = 4096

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
        counts = self._odd_cells(values)
        if counts is None:
            return self.whole(values), 0
        if check is not None:
            check(given)
        odd = np.flatnonzero(counts)
        if len(odd) == len(values):
            return self._carefully(values)
        with np.errstate(all="ignore"):
            measured = self.whole(values)
        measured[:, odd], impossible = self._carefully(values.take(odd, axis=0))
        return measured, impossible

    def _odd_cells(self, values: Floats) -> Ints | None:
        """How many cells of each row are blank, impossible or near overflowing; None if none is."""
        if self.limits is not None:
            ordinary = self.limits.inside(values)
        elif np.vdot(values, values) < LARGEST:
            return None
        else:
            ordinary = np.abs(values) < LARGEST**0.5
        if np.count_nonzero(ordinary) == values.size:
            return None
        return values.shape[1] - row_counts(ordinary)

    def _carefully(self, values: Floats) -> tuple[Floats, int]:
        unused, impossible = unused_cells(self.limits, values)
        return self.partly(values, unused), impossible

    def _many(self, values: Floats, finish: Finish, check: Check) -> tuple[NDArray[Any], int]:
        """All rows as if they were ordinary, then the odd ones again, gathered into full blocks."""
        with np.errstate(all="ignore"):
            first = finish(self.whole(np.zeros((1, values.shape[1])))).T
        result = np.empty((len(values), *first.shape[1:]), first.dtype)
        width = values.shape[1] + self.width

        def quickly(rows: slice) -> list[Ints]:
            block = self.transforms.forward(np.ascontiguousarray(values[rows], dtype=float))
            counts, result[rows] = self._odd_cells(block), finish(self.whole(block)).T
            if counts is None:
                return []
            odd = np.flatnonzero(counts > 0)
            return [np.array([odd + rows.start, counts[odd]])]

        def again(part: slice) -> int:
            block = np.ascontiguousarray(take_rows(values, odd[part]), dtype=float)
            if check is not None:
                check(block)
            measured, impossible = self._carefully(self.transforms.forward(block))
            result[odd[part]] = finish(measured).T
            return impossible

        with np.errstate(all="ignore"):
            found = over_slices(quickly, len(values), width)
        if not found:
            return result, 0
        # Odd rows need twice the room. Those with as many odd cells are solved together,
        # so blocks of like rows take the fewest calls.
        odd, counts = np.concatenate(found, axis=1)
        odd = odd[np.argsort(np.minimum(counts, 255).astype(np.uint8), kind="stable")]
        return result, over_slices(again, len(odd), 2 * width)
