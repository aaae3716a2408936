"""From what is typed on Score to the model's encoded columns."""

from __future__ import annotations

from collections.abc import Sequence

from robustda.data.table import Label
from robustda.model.model import Model
from robustda.report.sheets.scoring.grid import Grid, Line, at, span


def menus(grid: Grid, model: Model) -> dict[int, Line]:
    """The levels of each column of categories."""
    return {
        j: grid.keep(f"levels of {feature.name}", feature.levels)
        for j, feature in enumerate(model.schema.features)
        if feature.levels
    }


def encoded(grid: Grid, model: Model, levels: dict[int, Line]) -> list[int]:
    """The Working columns that hold the encoded cells."""
    schema, dates = model.schema, model.source.get("dates", ())
    grid.reserve(0, len(schema.features) + len(model.classes) + 2)
    grid.begin(f"Score!{span(range(len(schema.features)))}")
    formulas = []
    for j, feature in enumerate(schema.features):
        cell = f"Score!{at(j)}"
        if feature.levels:
            value = _level(grid, cell, feature.levels, levels[j])
        elif feature.name in dates:
            value = f'IF(ISNUMBER({cell}),{cell}-DATE(1970,1,1),"not a date")'
        else:
            value = f'IF(ISNUMBER({cell}),{cell},"not a number")'
            value = f"IF(ISLOGICAL({cell}),IF({cell},1,0),{value})"
        formulas.append(f'IF(ISBLANK({cell}),"blank",{value})')
    read, cells = grid.work("typed", schema.names, formulas), []
    grid.check(read, schema.names)
    for column, feature in zip(read, schema.features, strict=True):
        if feature.levels is None:
            cells.append(column)
        else:
            indicators = (f"IF({at(column)}={k + 2},1,0)" for k in range(feature.width))
            cells += grid.work("", feature.encoded_names, indicators)
    return cells


def _level(grid: Grid, cell: str, levels: Sequence[Label], line: Line) -> str:
    """The level's place, from 1. A spreadsheet turns a typed true into a value of its own."""
    unknown, spelt = '"not a known level"', [str(level).lower() for level in levels]
    places = grid.keep("their places", range(1, len(levels) + 1)).whole
    place = f"SUMPRODUCT(MAX(EXACT({cell},{line.whole})*{places}))"
    true, false = (
        spelt.index(word) + 1 if word in spelt else unknown for word in ("true", "false")
    )
    found = f"IF(ISLOGICAL({cell}),IF({cell},{true},{false}),IF({place}>0,{place},{unknown}))"
    return f'IFERROR({found},"an error")'
