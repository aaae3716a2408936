"""Each kind of transform step as formulas.

A function takes the Working column of each encoded cell, and gives the new ones of those that
its step changes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from robustda.data.transforms import Step, whole_rows
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.data.transforms.scales import ColumnScales, LogRatios
from robustda.data.transforms.undetected import Undetected
from robustda.data.transforms.valid_ranges import ValidRanges
from robustda.model.model import Model
from robustda.report.sheets.scoring.grid import Grid, NoRoom, at, span

BOUNDLESS = 1e300


class _Row(NamedTuple):
    """Where each encoded cell stands now, and the user's name for its column."""

    grid: Grid
    cells: list[int]
    names: list[str]

    def run(self, columns: Iterable[int]) -> list[int]:
        return self.grid.together([self.cells[j] for j in columns])

    def changed(
        self, what: str, columns: Sequence[int], formulas: Iterable[str], may_fail: bool = False
    ) -> dict[int, int]:
        names = [self.names[j] for j in columns]
        places = self.grid.work(what, names, formulas)
        if may_fail:
            self.grid.check(places, names)
        return dict(zip(columns, places, strict=True))


def transformed(grid: Grid, model: Model, cells: list[int]) -> list[int]:
    """The Working columns of the cells as the rule uses them."""
    row = _Row(grid, list(cells), [model.schema.names[j] for j in model.schema.owners])
    if model.schema.derived is not None:
        raise NoRoom("its columns are worked out from whole rows")
    for step in model.transforms.steps:
        if type(step) not in FORMULAS:
            raise NoRoom(f"no formula does its transform {step.kind}")
        for j, place in FORMULAS[type(step)](row, step).items():
            row.cells[j] = place
    if model.limits is None:
        return row.cells
    low = grid.keep("lowest possible", model.limits.low.clip(-BOUNDLESS))
    high = grid.keep("highest possible", model.limits.high.clip(max=BOUNDLESS))
    formulas = (
        f'IF(OR({at(x)}<{low.at(j)},{at(x)}>{high.at(j)}),"impossible",{at(x)})'
        for j, x in enumerate(row.cells)
    )
    return list(row.changed("possible", range(len(cells)), formulas, True).values())


def _missing_codes(row: _Row, step: MissingCodes) -> dict[int, int]:
    columns, formulas = np.unique(step.columns).tolist(), []
    for j in columns:
        codes = row.grid.keep(f"not measured, in {row.names[j]}", step.codes[step.columns == j])
        x = at(row.cells[j])
        formulas.append(f'IF(SUMPRODUCT(--({codes.whole}={x}))>0,"a code for not measured",{x})')
    return row.changed("measured", columns, formulas, True)


def _valid_ranges(row: _Row, step: ValidRanges) -> dict[int, int]:
    low, high = (row.grid.keep("valid range", bound) for bound in step.bounds)
    formulas = (
        f'IF(OR({x}<{low.at(i)},{x}>{high.at(i)}),"outside its valid range",{x})'
        for i, x in enumerate(at(row.cells[j]) for j in step.columns)
    )
    return row.changed("valid", step.columns.tolist(), formulas, True)


def _scales(row: _Row, step: ColumnScales) -> dict[int, int]:
    formulas = []
    for j, scale in step.scales.items():
        numbers = scale.shift, scale.floor, scale.run or scale.floor
        line = row.grid.keep(f"shift, floor and run of {row.names[j]}", numbers)
        sign, floor = "-" if scale.sign < 0 else "", line.at(1)
        x = f"({line.at(0)}{sign or '+'}{at(row.cells[j])})"
        if scale.root:
            formulas.append(f"{sign}IF({x}<0,{x}/SQRT({floor}),SQRT({x}))")
        else:
            below = f"LN({floor})+({x}-{floor})/{line.at(2)}"
            formulas.append(f"{sign}IF({x}<{floor},{below},LN({x}))")
    return row.changed("transformed", list(step.scales), formulas)


def _log_ratios(row: _Row, step: LogRatios) -> dict[int, int]:
    run = row.run(step.columns)
    level = row.grid.one("mean log", f"AVERAGE({span(run)})")
    return row.changed("log-ratio of", step.columns.tolist(), (f"{at(x)}-{level}" for x in run))


def _logs(row: _Row, step: whole_rows.Logs) -> dict[int, int]:
    floors, columns = row.grid.keep("floor", step.floors), step.columns.tolist()
    formulas = (f"LN(MAX({at(row.cells[j])},{floors.at(i)}))" for i, j in enumerate(columns))
    return row.changed("log of", columns, formulas)


def _normalised(row: _Row, step: whole_rows.Normalised) -> dict[int, int]:
    usual, columns = row.grid.keep("reference row", step.reference), step.columns.tolist()
    cells = [at(row.cells[j]) for j in columns]
    formulas = (f'IF(AND({x}>0,{usual.at(i)}>0),{x}/{usual.at(i)},"")' for i, x in enumerate(cells))
    ratios = span(list(row.changed("ratio of", columns, formulas).values()))
    dilution = row.grid.one("dilution", f"IF(COUNT({ratios})>0,MEDIAN({ratios}),1)")
    return row.changed("normalised", columns, (f"{x}/{dilution}" for x in cells))


def _by_total(row: _Row, step: whole_rows.ByTotal) -> dict[int, int]:
    run, total = row.run(step.columns), row.grid.keep("usual total", [step.reference.sum()])
    dilution = row.grid.one("dilution", f"IF(SUM({span(run)})>0,SUM({span(run)})/{total.at(0)},1)")
    return row.changed("normalised", step.columns.tolist(), (f"{at(x)}/{dilution}" for x in run))


def _despiked(row: _Row, step: whole_rows.Despiked) -> dict[int, int]:
    reach, columns = row.grid.keep("reach", step.reach.clip(max=BOUNDLESS)), step.columns.tolist()
    cells, size = [at(row.cells[j]) for j in columns], whole_rows.SPIKE_WINDOW
    mirrored = np.pad(cells, size // 2, mode="reflect").tolist()
    formulas = (
        f"IF(ABS({x}-MEDIAN({','.join(mirrored[i : i + size])}))>{reach.at(i)},1,0)"
        for i, x in enumerate(cells)
    )
    spikes = list(row.changed("spike at", columns, formulas).values())
    share = row.grid.one("share of spikes", f"AVERAGE({span(spikes)})")
    formulas = (
        f'IF(AND({at(spike)}=1,{share}<={whole_rows.MOST_SPIKES}),"a spike",{x})'
        for spike, x in zip(spikes, cells, strict=True)
    )
    return row.changed("despiked", columns, formulas, True)


def _standardised(row: _Row, step: whole_rows.StandardNormalVariate) -> dict[int, int]:
    run = row.run(step.columns)
    level = row.grid.one("mean", f"AVERAGE({span(run)})")
    size = row.grid.one("standard deviation", f"STDEV({span(run)})")
    formulas = (f'IF({size}>1E-12*ABS({level}),({at(x)}-{level})/{size},"flat")' for x in run)
    return row.changed("snv of", step.columns.tolist(), formulas, True)


def _filtered(row: _Row, step: whole_rows.SavitzkyGolay) -> dict[int, int]:
    run, size = row.run(step.columns), step.window
    weights = [row.grid.keep("filter weights", line) for line in step.changed(np.eye(size)).T]
    starts = np.clip(np.arange(len(run)) - size // 2, 0, len(run) - size).tolist()
    formulas = (
        f"SUMPRODUCT({span(run[start : start + size])},{weights[i - start].whole})"
        for i, start in enumerate(starts)
    )
    return row.changed("filtered", step.columns.tolist(), formulas)


FORMULAS: dict[type[Step], Callable[[_Row, Any], dict[int, int]]] = {
    MissingCodes: _missing_codes,
    ValidRanges: _valid_ranges,
    Undetected: lambda row, step: {},
    ColumnScales: _scales,
    LogRatios: _log_ratios,
    whole_rows.Logs: _logs,
    whole_rows.Normalised: _normalised,
    whole_rows.ByTotal: _by_total,
    whole_rows.Despiked: _despiked,
    whole_rows.StandardNormalVariate: _standardised,
    whole_rows.SavitzkyGolay: _filtered,
}
