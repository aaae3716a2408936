"""Read one sheet of an xlsx, xls or ods workbook."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from robustda.errors import InputError
from robustda.files.formats.decoding import LocalFile
from robustda.files.formats.header import (
    HEAD_ROWS,
    count_names,
    find_header,
    find_notes,
    header_position,
    notes_notice,
)
from robustda.files.formats.pieces import Cells, HeldPiece, OpenFile, name_columns, no_header
from robustda.files.formats.transposed import has_samples_in_columns, turned
from robustda.files.options import ReadOptions
from robustda.text.spelling import fold, tidy
from robustda.text.words import quote, quoted

# calamine gives no size before it loads a sheet, but itself refuses more than this at the start.
MAX_CELLS = 100_000_000

Grid = list[list[Any]]
Merged = list[tuple[tuple[int, int], tuple[int, int]]]


def open_workbook(
    file: LocalFile, name: str, options: ReadOptions, expected: Collection[str]
) -> OpenFile:
    try:
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            found = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            sheets = [s.name for s in found]
            if options.sheet is None:
                sheets = [s.name for s in found if s.visible == SheetVisibleEnum.Visible]
            sheet, grid, merged = _choose(book, _allowed(sheets, options.sheet, name), expected)
    except CalamineError as error:
        if "cell limit exceeded" in str(error).lower():
            raise InputError(
                f"A sheet of {name} spans more than {MAX_CELLS:,} cells, which is the limit. "
                "Delete any stray cell far from the table (Ctrl+End finds it), pick another "
                "--sheet, or save the table as CSV."
            ) from None
        raise InputError(
            f"{name} cannot be read as a workbook ({error}). Unpack it if it is an archive, or "
            "save it again with no password."
        ) from None
    if not grid:
        raise InputError(f"{name} is empty" + (f" in sheet {quote(sheet)}." if sheet else "."))
    flipped = None if options.header_line is not None else _transposed(grid, expected)
    grid = flipped or grid
    head = [list(map(_text, row)) for row in grid[: HEAD_ROWS + (options.header_line or 0)]]
    lines = range(1, len(grid) + 1)
    given = 0 if flipped else header_position(options.header_line, lines, name)
    header = find_header(head, expected, given)
    if header.looks_like_data:
        raise no_header(name, "sheet row", header.position + 1)
    headings = name_columns(header.names, name)
    _fill_merged(grid, [] if flipped else merged, header.data_start)
    tail = [list(map(_text, row)) for row in grid[header.data_start :][-HEAD_ROWS:]]
    notes = tail[find_notes(tail, len(headings)) :]
    del grid[len(grid) - len(notes) :]
    kept = [place for place in range(header.data_start, len(grid)) if _is_filled(grid[place])]
    if kept and options.keeps_blank_rows(headings.values(), expected):
        kept = list(range(header.data_start, kept[-1] + 1))
    cells = _cells(headings, [grid[place] for place in kept], kept)
    notices = header.notices(head, lines, "sheet row") + notes_notice(notes)
    if options.sheet is None and len(found) > 1:
        others = quoted(other.name for other in found if other.name != sheet)
        notices.insert(0, f"Read the sheet {quote(sheet)}. --sheet picks another: {others}.")
    where = f"names in row {header.position + 1}" if header.position >= 0 else "no header"
    description = f"workbook, sheet {quote(sheet)}, {where}"
    pieces = [HeldPiece(cells)] if kept else []
    opened = OpenFile(name, headings, pieces, description, "sheet row", notices)
    return turned(opened) if flipped else opened


def _transposed(grid: Grid, expected: Collection[str]) -> Grid | None:
    """Give the columns as rows, if the sheet has a column for each sample."""
    first = next(place for place in range(len(grid[0])) if _is_filled([row[place] for row in grid]))
    head = [list(map(_text, row[first:])) for row in grid[:HEAD_ROWS]]
    if not has_samples_in_columns(head, (list(map(_text, row[first:])) for row in grid), expected):
        return None
    rows = (row[first:] for row in grid if _is_filled(row[first + 1 :]))
    return list(map(list, zip(*rows, strict=True)))


def _allowed(sheets: list[str], wanted: str | int | None, name: str) -> list[str]:
    if wanted is None:
        return sheets
    by_name = {str(place): sheet for place, sheet in enumerate(sheets, 1)}
    if isinstance(wanted, str):
        by_name |= {fold(tidy(sheet)): sheet for sheet in sheets}
    if (key := fold(tidy(str(wanted)))) not in by_name:
        raise InputError(f"{name} has no sheet {quote(wanted)}. It has {quoted(sheets)}.")
    return [by_name[key]]


def _choose(
    book: CalamineWorkbook, sheets: list[str], expected: Collection[str]
) -> tuple[str, Grid, Merged]:
    """Take the first sheet with the expected names in one row, or else the first with cells."""
    chosen: tuple[str, Grid, Merged] = ("".join(sheets[:1]), [], [])
    best = -1
    for sheet in sheets:
        grid, merged = _load(book, sheet)
        if not any(map(_is_filled, grid)):
            continue
        named = any(count_names(map(_text, row), expected) == len(expected) for row in grid[:30])
        # A sheet of notes on the columns names them too, but holds no numbers.
        score = 2 * named + any(type(cell) in (int, float) for row in grid[-9:] for cell in row)
        if score > best:
            best, chosen = score, (sheet, grid, merged)
        if score == 3:
            break
    return chosen


def _load(book: CalamineWorkbook, name: str) -> tuple[Grid, Merged]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    # Its count leaves out the empty rows and columns before the first cell.
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_CELLS:
        raise CalamineError("Cell limit exceeded")
    return sheet.to_python(skip_empty_area=False, preserve_errors=True), merged


def _fill_merged(grid: Grid, merged: Merged, data_start: int) -> None:
    """A cell merged down a column, as a class's name often is, belongs to each of its rows."""
    for (top, left), (bottom, right) in merged:
        if top >= data_start and left == right < len(grid[0]):
            for row in filter(_is_filled, grid[top + 1 : bottom + 1]):
                row[left] = grid[top][left]


def _is_filled(row: Sequence[Any]) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _text(cell: Any) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _cells(names: Iterable[str], rows: Grid, lines: Sequence[int]) -> Cells:
    columns, exact = {}, {}
    for name, cells in zip(names, zip(*rows, strict=True), strict=False):
        numbers = np.array(
            [cell if type(cell) in (float, int) else np.nan for cell in cells], float
        )
        if np.isnan(numbers).sum() == cells.count(""):
            columns[name] = pl.Series(numbers, nan_to_null=True)
        else:
            columns[name] = pl.Series(list(map(_text, cells)), dtype=pl.String)
            exact[name] = numbers
    return Cells(columns, np.array(lines) + 1, exact=exact)
