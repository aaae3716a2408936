"""Blanks that stand for "below the limit of detection", as a step that gives them a value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.columns.spread import column_medians
from robustda.core.expression import Cells, where
from robustda.data.fields import Fields
from robustda.data.transforms.step import Step


@dataclass(frozen=True, eq=False)
class Undetected(Step):
    """A blank in each of the `columns` takes the value beside it in `fills`."""

    kind = "undetected"

    columns: Ints
    fills: Floats

    @staticmethod
    def under(values: Floats, columns: Ints) -> Undetected:
        """Half of each column's lowest value, unless that would lie far outside a tight column."""
        cells = values[:, columns]
        cells[np.isinf(cells)] = np.nan
        lowest = np.fmin.reduce(cells, axis=0)
        fills = lowest - (column_medians(cells) - lowest) / 2
        fills = np.where(lowest >= 0, np.maximum(fills, lowest / 2), fills)
        return Undetected(columns[fills == fills], fills[fills == fills])

    def forward(self, values: Floats) -> Floats:
        line = np.full(values.shape[1], np.nan)
        line[self.columns] = self.fills
        return np.where(np.isnan(values), line, values)

    def expressed(self, cells: Cells) -> Cells:
        run = cells.run(self.columns)
        filled = cells.changed(self.columns, where(run.blank, self.fills, run.values))
        return filled._replace(blank=cells.blank.with_values(self.columns, 0))

    def saved(self) -> dict[str, Any]:
        return {"columns": self.columns, "fills": self.fills}

    @classmethod
    def restored(cls, fields: Fields, n_columns: int) -> Self:
        columns = fields.positions("columns", n_columns)
        return cls(columns, fields.array("fills", len(columns)))
