"""The Data sheet: the file's rows, each with what the study made of it."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from robustda.analysis.diagnosis.verdicts import OK, VERDICTS, WRONG_LABEL
from robustda.analysis.study import Study
from robustda.core.arrays import Ints
from robustda.model.table import Categories, Column
from robustda.progress import track
from robustda.report.contents import Contents
from robustda.report.material import Typed
from robustda.report.parts import Tab
from robustda.report.sheets.cells import Sheet
from robustda.text.spreadsheet import MOST_COLUMNS, MOST_ROWS
from robustda.text.words import counted

# Each million cells takes some seconds to write and to open. Beyond these, rows are left out.
DATA_CELLS = 2_500_000


def tabs(contents: Contents, typed: Typed) -> list[Tab]:
    guide = "The rows as they were read, with suspect cells highlighted."
    return [Tab("Data", guide, partial(_data, study=contents.study, typed=typed))]


def _data(sheet: Sheet, study: Study, typed: Typed) -> None:
    """The file's columns, then each row's number, class by the rule, verdict and finding."""
    names, diagnosis = typed.table.names[: MOST_COLUMNS - 4], study.diagnosis
    studied = np.full(len(typed.rows), -1)
    studied[typed.rows.searchsorted(study.source.rows)] = np.arange(len(study.source.rows))
    room = min(DATA_CELLS // (len(names) + 4), MOST_ROWS - 3)
    sound = (studied < 0) | (diagnosis.verdict[studied] == OK)
    shown = np.sort(np.argsort(sound, kind="stable")[:room])
    titles = [*names, "row", "predicted", "verdict", "finding"]
    sheet.widths([max(len(title) + 4, 12) for title in titles[:-1]] + [60])
    sheet.write(0, 0, titles, "heading")
    sheet.native.freeze_panes(1, 0)
    sheet.native.autofilter(0, 0, len(shown), len(titles) - 1)
    columns = [_cells(study, typed, name, shown, studied[shown]) for name in names]
    marks, classes = _marks(study, titles), study.model.classes.tolist()
    lines = zip(studied[shown].tolist(), typed.rows[shown].tolist(), *columns, strict=True)
    unknowns = study.unknowns.columns if study.unknowns else {"row": [], "predicted": []}
    called = dict(zip(unknowns["row"], unknowns["predicted"], strict=True))
    for row, (i, number, *values) in enumerate(track(lines, "Writing rows", len(shown)), 1):
        values.append(number)
        if i >= 0:
            values += [classes[diagnosis.predicted[i]], VERDICTS[diagnosis.verdict[i]]]
            values += [diagnosis.sentence(i)] if diagnosis.verdict[i] else []
        elif number in called:
            values.append(called[number])
        sheet.write(row, 0, values)
        for j in marks.get(i, ()):
            sheet.write(row, j, [values[j]], "suspect")
    total = sum(study.class_counts.values()) + study.source.unlabelled
    if len(shown) < total or len(names) < len(typed.table.names):
        note = (
            f"This sheet holds {len(shown):,} of {counted(total, 'row')}, with the suspects found, "
            f"and {len(names):,} of {counted(len(typed.table.names), 'column')}."
        )
        sheet.write(len(shown) + 2, 0, [note], "note")


def _cells(study: Study, typed: Typed, name: str, rows: Ints, studied: Ints) -> list[Any]:
    """A column as typed, but with numbers where the model read numbers."""
    column: Column = typed.table.columns[typed.table.names.index(name)][rows]
    if not isinstance(column, Categories):
        return column.tolist()
    cells = np.array([*column.levels, None], dtype=object)[column.codes]
    schema = study.model.schema
    if name in schema.names and schema.features[j := schema.names.index(name)].levels is None:
        numbers = study.data.block.values[studied, schema.owners.searchsorted(j)]
        read = (studied >= 0) & np.isfinite(numbers)
        cells[read] = numbers[read]
    return cells.tolist()


def _marks(study: Study, titles: list[str]) -> dict[int, list[int]]:
    """The columns to highlight in each suspect row: its verdict, and its bad cells or label."""
    schema, diagnosis = study.model.schema, study.diagnosis
    places = {title: j for j, title in enumerate(titles[:-4])}
    marked: dict[int, list[str]] = defaultdict(list)
    for cell in diagnosis.cells.tolist():
        row, column = divmod(cell, len(schema.owners))
        marked[row].append(schema.names[schema.owners[column]])
    for row in np.flatnonzero(diagnosis.verdict == WRONG_LABEL).tolist():
        marked[row].append(study.source.target)
    return {
        row: [len(titles) - 2, *(places[name] for name in marked[row] if name in places)]
        for row in np.flatnonzero(diagnosis.verdict).tolist()
    }
