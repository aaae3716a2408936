"""Values that stand for "not measured", as a step that makes them blank."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.expression import Cells
from robustda.data.fields import Fields
from robustda.data.transforms.step import Step


@dataclass(frozen=True, eq=False)
class MissingCodes(Step):
    """Each of the encoded `columns` is blank where it holds the code beside it in `codes`."""

    kind = "missing codes"

    columns: Ints
    codes: Floats

    @cached_property
    def _layers(self) -> list[tuple[Ints, Floats]]:
        """The pairs, dealt into as few sets as have no column twice."""
        layers, left = [], np.arange(len(self.columns))
        while len(left):
            first = np.unique(self.columns[left], return_index=True)[1]
            layers.append((self.columns[left[first]], self.codes[left[first]]))
            left = np.delete(left, first)
        return layers

    def forward(self, values: Floats) -> Floats:
        for columns, codes in self._layers:
            line = np.full(values.shape[1], np.nan)
            line[columns] = codes
            # A code such as 99.9 is another number once it has been held in single precision.
            with np.errstate(over="ignore"):
                single = line.astype(np.float32)
            coded = values == line
            if (single[columns] != codes).any():
                coded |= values == single
            if coded.any():
                values = np.where(coded, np.nan, values)
        return values

    def expressed(self, cells: Cells) -> Cells:
        for columns, codes in self._layers:
            own, single = cells.values[columns], codes.clip(-1e38, 1e38).astype(np.float32)
            coded = own.equals(codes)
            cells = cells.blanked(
                columns, coded if (single == codes).all() else coded | own.equals(single)
            )
        return cells

    def by_column(self, names: Sequence[str]) -> dict[str, list[float]]:
        found: dict[str, list[float]] = {}
        for j, code in sorted(zip(self.columns.tolist(), self.codes.tolist(), strict=True)):
            found.setdefault(names[j], []).append(code)
        return found

    def saved(self) -> dict[str, Any]:
        return {"columns": self.columns, "codes": self.codes}

    @classmethod
    def restored(cls, fields: Fields, n_columns: int) -> Self:
        columns = fields.positions("columns", n_columns)
        return cls(columns, fields.array("codes", len(columns)))
