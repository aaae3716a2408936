"""Logs and square roots of single columns, and log-ratios of a composition."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.expression import Cells, where
from robustda.data.fields import Fields
from robustda.data.transforms.step import Step
from robustda.errors import InputError


class Scale(NamedTuple):
    """`sign * f(sign * x + shift)`, where f is the log or, if `root`, the square root.

    Below `floor`, f goes on along a straight line, so a value that it cannot take stays low
    and finite: the log with the slope 1 / run, and the root with 1 / sqrt(floor). Without a `run`
    the log follows its tangent.
    """

    root: bool
    sign: float
    shift: float
    floor: float
    run: float | None = None

    def forward(self, column: Floats) -> Floats:
        inner = self.sign * column + self.shift
        if self.root:
            below = np.minimum(inner, 0) / self.floor**0.5
            return self.sign * (np.sqrt(np.maximum(inner, 0)) + below)
        below = np.minimum(inner - self.floor, 0) / (self.run or self.floor)
        return self.sign * (np.log(np.maximum(inner, self.floor)) + below)

    def inverse(self, column: Floats) -> Floats:
        outer = self.sign * column
        if self.root:
            inner = np.where(outer < 0, outer * self.floor**0.5, outer**2)
        else:
            below = np.minimum(outer - np.log(self.floor), 0)
            inner = np.exp(outer - below) + (self.run or self.floor) * below
        return self.sign * (inner - self.shift)

    def formula(self, name: str) -> str:
        function = "sqrt" if self.root else "log"
        if self.sign < 0:
            return (
                f"-{function}({self.shift:.7g} - {name})" if self.shift else f"-{function}(-{name})"
            )
        if not self.shift:
            return f"{function}({name})"
        return f"{function}({name} {'-' if self.shift < 0 else '+'} {abs(self.shift):.7g})"


@dataclass(frozen=True, eq=False)
class ColumnScales(Step):
    """A scale for each of some columns."""

    scales: dict[int, Scale]

    kind = "scales"

    @np.errstate(over="ignore", invalid="ignore")
    def forward(self, values: Floats) -> Floats:
        changed = values.copy()
        for j, scale in self.scales.items():
            changed[:, j] = scale.forward(values[:, j])
        return changed

    @np.errstate(over="ignore", invalid="ignore")
    def inverse(self, values: Floats, given: Floats | None) -> Floats:
        changed = values.copy()
        for j, scale in self.scales.items():
            changed[:, j] = scale.inverse(values[:, j])
        return changed

    def expressed(self, cells: Cells) -> Cells:
        for root in {scale.root for scale in self.scales.values()}:
            own = {j: scale for j, scale in self.scales.items() if scale.root == root}
            sign, shift, floor, run = np.transpose(
                [[s.sign, s.shift, s.floor, s.run or s.floor] for s in own.values()]
            )
            inner = cells.values[list(own)] * sign + shift
            if root:
                outer = inner.at_least(0).sqrt() + inner.at_most(0) / floor**0.5
            else:
                outer = inner.at_least(floor).log() + (inner - floor).at_most(0) / run
            cells = cells.changed(list(own), (outer * sign).named("transformed"))
        return cells

    def formula(self, column: int, name: str) -> str:
        return self.scales[column].formula(name) if column in self.scales else name

    def saved(self) -> dict[str, Any]:
        return {"scales": [{"column": j} | scale._asdict() for j, scale in self.scales.items()]}

    @classmethod
    def restored(cls, fields: Fields, n_columns: int) -> Self:
        scales = {}
        for entry in fields.sections("scales"):
            column, sign = entry.value("column", int), entry.number("sign")
            if not 0 <= column < n_columns or abs(sign) != 1:
                raise InputError("a transform has no such column or sign")
            shift, floor = entry.number("shift"), entry.number("floor", 1e-300)
            run = entry.number("run", 1e-300) if entry.has("run") else None
            scales[column] = Scale(entry.value("root", bool), sign, shift, floor, run)
        return cls(scales)


@dataclass(frozen=True, eq=False)
class LogRatios(Step):
    """Takes each row's mean off columns that are logs already: Aitchison's centred log-ratios.

    A blank part is taken to stand to the others as it does in the `usual` logs.
    """

    columns: Ints
    usual: Floats

    kind = "clr"

    def _levels(self, values: Floats) -> Floats:
        gaps = values[:, self.columns] - self.usual
        seen = np.isfinite(gaps)
        levels = gaps.sum(axis=1, where=seen) / np.maximum(seen.sum(axis=1), 1)
        return (levels + self.usual.mean())[:, None]

    def forward(self, values: Floats) -> Floats:
        changed = values.copy()
        changed[:, self.columns] -= self._levels(values)
        return changed

    def inverse(self, values: Floats, given: Floats | None) -> Floats:
        changed = values.copy()
        changed[:, self.columns] += self.usual.mean() if given is None else self._levels(given)
        return changed

    def expressed(self, cells: Cells) -> Cells:
        run = cells.run(self.columns)
        level = where(run.blank, 0, run.values - self.usual).sum() / (~run.blank).sum().at_least(1)
        return cells.changed(
            self.columns, (run.values - (level + self.usual.mean())).named("log-ratio")
        )

    def formula(self, column: int, name: str) -> str:
        return name.replace("log(", "clr(", 1) if column in self._members else name

    @cached_property
    def _members(self) -> frozenset[int]:
        return frozenset(self.columns.tolist())

    def saved(self) -> dict[str, Any]:
        return {"columns": self.columns, "usual": self.usual}

    @classmethod
    def restored(cls, fields: Fields, n_columns: int) -> Self:
        columns = fields.positions("columns", n_columns)
        if not len(columns):
            raise InputError("the transform 'clr' has no columns")
        return cls(columns, fields.array("usual", len(columns)))
