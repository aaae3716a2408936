"""The workbook of a study: findings, live scoring, the tables, and the data with its suspects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from xlsxwriter.exceptions import FileCreateError

from robustda.analysis.diagnosis.verdicts import OK, VERDICTS, WRONG_LABEL
from robustda.analysis.study import Study
from robustda.analysis.tables.summary import Summary, study_summary
from robustda.core.arrays import Ints
from robustda.model.table import Categories, Column, Table
from robustda.output import PathLike, whole_file
from robustda.progress import track
from robustda.report.findings import findings
from robustda.report.methods_text import study_methods
from robustda.report.score_sheet import write_scoring
from robustda.report.sheets import MOST_COLUMNS, MOST_ROWS, Book, Sheet
from robustda.text.tables import ResultTable
from robustda.text.words import counted

# Each million cells takes some seconds to write and to open. Beyond these, rows are left out.
DATA_CELLS, TABLE_CELLS = 2_500_000, 150_000
GUIDE = {
    "Score": "Type or paste new rows into the shaded cells, and formulas give each its class and "
    "probabilities. A row with a blank or impossible cell gets a note and no class. For more "
    "rows, fill the last one down on both Score and Working.",
    "Tables": "The statistical tables.",
    "Casewise": "What the rule makes of each row.",
    "Data": "The rows as they were read, with suspect cells highlighted.",
    "Rule, Working": "The numbers and the steps behind Score.",
}


class Typed(Protocol):
    """All the columns of a file as typed, and the data-row number of each row, rising."""

    @property
    def table(self) -> Table: ...

    @property
    def rows(self) -> Ints: ...


def write_workbook(study: Study, path: PathLike, typed: Typed) -> None:
    """Write a study as an Excel workbook, whose Score sheet classifies new rows by formulas."""
    summary = study_summary(study)
    with whole_file(path) as scratch:
        book = Book(scratch)
        _answer(book.sheet("Answer"), study, summary)
        score = book.sheet("Score")
        tables = dict(summary.tables)
        casewise = tables.pop("casewise")
        _tables(book.sheet("Tables"), list(tables.values()))
        _tables(book.sheet("Casewise"), [casewise])
        _data(book.sheet("Data"), study, typed)
        write_scoring(book, study.model, score)
        try:
            book.native.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _answer(sheet: Sheet, study: Study, summary: Summary) -> None:
    source, methods = study.source, study_methods(study)
    sheet.native.hide_gridlines(2)
    sheet.native.set_column(0, 0, 36)
    sheet.native.set_column(1, 1, 110)
    sheet.write(0, 0, [f"Discriminant analysis of {source.target} in {source.name}"], "title")
    sections: list[Sequence[tuple[str, str]]] = [
        findings(study),
        list(GUIDE.items()),
        [("Note", note) for note in (*summary.notes, *source.notices, *study.notices)],
        [("Methods", methods.paragraph), ("Command", source.command)],
        [("Reference", reference) for reference in methods.references],
    ]
    row = 1
    for section in sections:
        for lead, text in section:
            row += 1
            lines = max(len(lead) // 32, len(text) // 105) + 1
            sheet.native.set_row(row, 15 * min(lines, 25) + 4)
            sheet.write(row, 0, [lead], "lead")
            sheet.write(row, 1, [text], "paragraph")
        row += 1


def _tables(sheet: Sheet, tables: list[ResultTable]) -> None:
    sheet.widths([26] + [22] * min(max(len(table.columns) for table in tables) + 1, 200))
    row = 0
    for whole in track(tables, "Writing tables"):
        rows = TABLE_CELLS // min(len(whole.stub + whole.columns), MOST_COLUMNS)
        table = whole.head(rows, MOST_COLUMNS - 2, "summary() has them all")
        columns = table.stub + table.columns
        sheet.write(row, 0, [table.title], "title")
        sheet.write(row + 1, 0, [column.label for column in columns], "heading")
        row += 2
        for values in zip(*(column.values.tolist() for column in columns), strict=True):
            for j, (value, column) in enumerate(zip(values, columns, strict=True)):
                small = column.kind in ("number", "p") and 0 < abs(value) < 0.01
                sheet.write(row, j, [value], "small" if small else column.kind)
            row += 1
        sheet.write(row, 0, [table.note or None], "note")
        row += 2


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
    for row, (i, number, *values) in enumerate(track(lines, "Writing rows", len(shown)), 1):
        values.append(number)
        if i >= 0:
            values += [classes[diagnosis.predicted[i]], VERDICTS[diagnosis.verdict[i]]]
            values += [diagnosis.sentence(i)] if diagnosis.verdict[i] else []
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
