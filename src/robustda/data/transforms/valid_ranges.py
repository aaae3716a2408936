"""The ranges that a user says real values lie in, as a step that makes the others blank."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.expression import Cells
from robustda.data.fields import Fields
from robustda.data.transforms.step import Step

#: Stands for the open end of a range, since JSON has no infinity.
OPEN = 1e300


@dataclass(frozen=True, eq=False)
class ValidRanges(Step):
    """`bounds` is (2, columns): the lowest and the highest valid value of each of `columns`."""

    kind = "valid ranges"

    columns: Ints
    bounds: Floats

    @property
    def _widened(self) -> Floats:
        """A value at a bound such as 0.1 may have been held in single precision."""
        return self.bounds + [[-1e-7], [1e-7]] * np.abs(self.bounds)

    def outside(self, values: Floats) -> Mask:
        low, high = self._widened
        cells, found = values[:, self.columns], np.zeros(values.shape, dtype=bool)
        found[:, self.columns] = (cells < low) | (cells > high)
        return found

    def forward(self, values: Floats) -> Floats:
        outside = self.outside(values)
        return np.where(outside, np.nan, values) if outside.any() else values

    def expressed(self, cells: Cells) -> Cells:
        own, (low, high) = cells.values[self.columns], self._widened
        return cells.blanked(self.columns, (own < low) | (own > high))

    def by_column(self, names: Sequence[str]) -> dict[str, tuple[float | None, float | None]]:
        """With None for an open end."""
        return {
            names[j]: (low if low > -OPEN else None, high if high < OPEN else None)
            for j, (low, high) in zip(self.columns, self.bounds.T.tolist(), strict=True)
        }

    def saved(self) -> dict[str, Any]:
        return {"columns": self.columns, "bounds": self.bounds}

    @classmethod
    def restored(cls, fields: Fields, n_columns: int) -> Self:
        columns = fields.positions("columns", n_columns)
        return cls(columns, fields.array("bounds", 2, len(columns)))
