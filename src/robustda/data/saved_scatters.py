"""Scatters in the model file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter, LowRankScatter, Scatter
from robustda.data.fields import Fields
from robustda.errors import InputError


class ScatterWriter:
    """A low-rank scatter that is written with no factor has that of the one written before it."""

    def __init__(self) -> None:
        self._factor: Floats | None = None

    def __call__(self, scatters: Sequence[Scatter]) -> list[dict[str, Any]]:
        return [self._fields(scatter) for scatter in scatters]

    def _fields(self, scatter: Scatter) -> dict[str, Any]:
        if not isinstance(scatter, LowRankScatter):
            return {"matrix": scatter.dense(), "ridge": scatter.ridge}
        fields = {"diagonal": scatter.diagonal, "ridge": scatter.ridge, "loads": scatter.loads}
        if scatter.factor is not self._factor:
            fields["factor"] = self._factor = scatter.factor
        return fields


class ScatterReader:
    """Reads scatters in the order in which they were written."""

    def __init__(self, n_columns: int) -> None:
        self._factor: Floats = np.empty((0, n_columns))

    def __call__(self, section: Fields) -> tuple[Scatter, ...]:
        return tuple(map(self._scatter, section.sections("scatters")))

    def _scatter(self, fields: Fields) -> Scatter:
        p = self._factor.shape[1]
        ridge = fields.array("ridge", p)
        if fields.has("matrix"):
            return DenseScatter(fields.array("matrix", p, p), ridge)
        if fields.has("factor"):
            self._factor = fields.array("factor", -1, p)
        loads = fields.array("loads", len(self._factor), least=0)
        return LowRankScatter(self._factor, loads, fields.array("diagonal", p), ridge)


def estimate_from(fields: Fields, scatters: ScatterReader, g: int, p: int) -> Estimate:
    centres, counts = fields.array("centres", g, p), fields.array("counts_kept", g, least=0)
    axes = fields.optional("axes", -1, p)
    if not counts.any() or (axes is not None and not len(axes)):
        raise InputError("'counts_kept' or 'axes' is empty")
    return one_or_each(Estimate(centres, scatters(fields), counts, axes=axes))


def one_or_each(estimate: Estimate) -> Estimate:
    if len(estimate.scatters) not in (1, len(estimate.centres)):
        raise InputError("it needs one scatter, or one for each class")
    return estimate
