"""The sheets of tables."""

from __future__ import annotations

from functools import partial

from robustda.progress import track
from robustda.report.contents import Contents
from robustda.report.material import Typed
from robustda.report.parts import Listing
from robustda.report.sections import rule
from robustda.report.sections.cases import DECISIONS
from robustda.text.sheets import Sheet, Tab
from robustda.text.spreadsheet import MOST_COLUMNS
from robustda.text.tables import ResultTable

# A table is cut at this size, so that the file opens quickly.
TABLE_CELLS = 150_000


def tabs(contents: Contents, typed: Typed) -> list[Tab]:
    parts = [part for section in contents.sections for part in section.parts]
    tables = [part for part in parts if isinstance(part, ResultTable)]
    if (written := contents.study.equation) and written.numbers.size <= rule.MOST_IN_EQUATION:
        tables.insert(0, rule.coefficients(written).noted(written.reading()))
    listings = [part.table for part in parts if isinstance(part, Listing)]
    reasons = partial(write_tables, tables=[t for t in listings if t.title == DECISIONS])
    cases = [contents.casewise.table]
    found = [
        Tab(
            "Tables",
            "The rule, and the report's tables with all their digits.",
            partial(write_tables, tables=tables),
        ),
        Tab("Casewise", "What the rule makes of each row.", partial(write_tables, tables=cases)),
        Tab("Reasons", "The columns that decided each row.", reasons),
    ]
    if unknowns := contents.study.unknowns:
        write = partial(write_tables, tables=[unknowns.table()])
        found.insert(0, Tab("Unknowns", "The rows without a label, classified.", write))
    return found


def write_tables(sheet: Sheet, tables: list[ResultTable]) -> None:
    sheet.widths([26] + [22] * min(max(len(table.columns) for table in tables) + 1, 200))
    row = 0
    for whole in track(tables, "Writing tables"):
        rows = TABLE_CELLS // min(len(whole.stub + whole.columns), MOST_COLUMNS)
        table = whole.head(rows, MOST_COLUMNS - 2, "summary() has them all")
        every = table.stub + table.columns
        sheet.write(row, 0, [table.title], "title")
        sheet.write(row + 1, 0, [column.label for column in every], "heading")
        row += 2
        for values in zip(*(column.values.tolist() for column in every), strict=True):
            for j, (value, column) in enumerate(zip(values, every, strict=True)):
                small = column.kind in ("number", "p") and 0 < abs(value) < 0.01
                sheet.write(
                    row, j, [value], "" if column.digits else "small" if small else column.kind
                )
            row += 1
        sheet.write(row, 0, [table.note or None], "note")
        row += 2
