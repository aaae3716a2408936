"""The workbook of a study. A new sheet is a file in `sheets/` and a line in `SHEETS`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from robustda.analysis.form import form_sentences
from robustda.analysis.study import Study
from robustda.core.expression import Inexpressible
from robustda.export import REMEDY
from robustda.export.spreadsheet import scoring_tabs
from robustda.output import PathLike, whole_file
from robustda.report.contents import Contents
from robustda.report.material import Typed
from robustda.report.privacy import without_folders
from robustda.report.sheets import data, tables
from robustda.text.sheets import Book, Sheet, Tab
from robustda.text.spreadsheet import new_workbook


def _scoring_tabs(contents: Contents, typed: Typed) -> list[Tab]:
    try:
        return scoring_tabs(contents.study.model)[0]
    except Inexpressible as error:
        why = f"This rule does not fit a spreadsheet, since {error}. {REMEDY}"

    def write(sheet: Sheet) -> None:
        sheet.widths([100])
        sheet.native.set_row(0, 120)
        sheet.write(0, 0, [why], "paragraph")

    return [Tab("Score", why, write)]


#: Each gives its sheets, or none. They follow the Answer sheet in this order.
SHEETS: tuple[Callable[[Contents, Typed], list[Tab]], ...] = (
    _scoring_tabs,
    tables.tabs,
    data.tabs,
)


def write_workbook(study: Study, path: PathLike, typed: Typed) -> None:
    """Write a study as an Excel workbook, whose Score sheet classifies new rows by formulas."""
    contents = Contents(without_folders(study))
    tabs = sorted((tab for make in SHEETS for tab in make(contents, typed)), key=lambda t: t.last)
    with whole_file(path) as scratch, new_workbook(scratch) as native:
        book = Book(native)
        _answer(book.sheet("Answer"), contents, tabs)
        for tab in tabs:
            tab.write(book.sheet(tab.name))


def _answer(sheet: Sheet, contents: Contents, tabs: list[Tab]) -> None:
    study, methods = contents.study, contents.methods
    source = study.source
    sheet.native.hide_gridlines(2)
    sheet.native.set_column(0, 0, 36)
    sheet.native.set_column(1, 1, 110)
    sheet.write(0, 0, [f"Discriminant analysis of {source.target} in {source.name}"], "title")
    groups: list[Sequence[tuple[str, str]]] = [
        contents.findings,
        [("Form", " ".join(sentences))] if (sentences := form_sentences(study.model)) else [],
        [(tab.name, tab.guide) for tab in tabs],
        [("Note", note) for note in (*contents.summary.notes, *source.notices, *study.notices)],
        [("Methods", methods.paragraph), ("Command", source.command)],
        [("Reference", reference) for reference in methods.references],
    ]
    row = 1
    for group in groups:
        for lead, text in group:
            row += 1
            lines = max(len(lead) // 32, len(text) // 105) + 1
            sheet.native.set_row(row, 15 * min(lines, 25) + 4)
            sheet.write(row, 0, [lead], "lead")
            sheet.write(row, 1, [text], "paragraph")
        row += 1
