"""Tables with a column for each sample and a row for each measurement, as in omics."""

from __future__ import annotations

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from robustda.errors import InputError
from robustda.files.cells import is_number
from robustda.files.formats.decoding import LocalFile
from robustda.files.formats.header import Row, count_names
from robustda.files.formats.pieces import MAX_COLUMNS, PIECE_CELLS, OpenFile
from robustda.files.spelling import name_key
from robustda.text.words import counted


def has_samples_in_columns(
    head: Sequence[Row], rows: Iterable[Row], expected: Collection[str]
) -> bool:
    """Whether the expected names stand down the first column. `rows` is read only if they may."""
    firsts = [row[0] for row in head if row and row[0].strip()]
    if not expected or len(firsts) < 2 or len(set(firsts)) < 0.9 * len(firsts):
        return False
    across = 0
    for row in head:
        across = max(across, count_names(row[1:], expected))
        if 2 * across >= len(expected):
            return False
    wanted = set(map(name_key, expected))
    named = (row for row in islice(rows, MAX_COLUMNS) if row and name_key(row[0]) in wanted)
    found = list(islice(named, min(len(wanted), across + 2)))
    if len(found) != 1:
        return len(found) > across + 1
    # One name could also head the first column of a usual table. Then names follow it, not values.
    cells = [cell for cell in found[0][1:] if cell.strip()]
    are_labels = len(cells) > 3 and len(set(cells)) <= 2 / 3 * len(cells)
    return are_labels or (
        found[0] != head[0]
        and len(cells) > 1
        and all(map(is_number, cells))
        and not is_number(firsts[-1])
    )


def transposed_copy(
    rows: Iterable[tuple[int, Row]], width: int, delimiter: str, name: str
) -> LocalFile:
    """Write each column as a line. Runs of rows are turned in turn, and held only as their text."""
    lines: list[list[str]] = [[] for _ in range(width)]
    full = _full_rows(rows, width, name)
    while run := list(islice(full, PIECE_CELLS // 10 // width + 1)):
        for line, column in zip(lines, zip(*run, strict=True), strict=True):
            csv.writer(text := io.StringIO(), delimiter=delimiter).writerow(column)
            line.append(text.getvalue().removesuffix("\r\n"))
    copy = LocalFile()
    with copy.path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(delimiter.join(line) + "\n" for line in lines)
    return copy


def _full_rows(rows: Iterable[tuple[int, Row]], width: int, name: str) -> Iterator[Row]:
    """Pass over titles and empty rows. R writes no name above its row names."""
    started = False
    for line, row in rows:
        if not "".join(row[1:]).strip() and not (len(row) == width and started and row[0].strip()):
            continue
        if len(row) != width and (started or len(row) != width - 1):
            raise InputError(
                f"Line {line + 1} of {name} has {counted(len(row), 'cell')}, but the others have "
                f"{width:,}. Fill or remove that line."
            )
        started = True
        yield [""] * (width - len(row)) + list(row)


def turned(file: OpenFile) -> OpenFile:
    """Describe a file that was read from its transposed cells."""
    notice = f"{file.name} has a column for each sample, so its rows are read as columns."
    description = file.description.rpartition(", ")[0] + ", samples in columns"
    return replace(
        file, line_word="column", description=description, notices=[notice, *file.notices]
    )
