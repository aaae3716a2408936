"""A log of corrections: read, checked against the table, and laid over it. No file is changed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustda.analysis.clean_up import Changes
from robustda.errors import InputError
from robustda.files.cells import EITHER_COMMA, EITHER_POINT, read_cell
from robustda.files.options import ReadOptions
from robustda.files.rows.conditions import cell_key
from robustda.files.rows.pieces import Corrected, texts, whole_text, with_pieces
from robustda.files.sources import Source, open_source
from robustda.files.spelling import find_columns
from robustda.output import PathLike
from robustda.text.words import joined, quote

ACTIONS = ("correct", "exclude", "keep")


class Entry(NamedTuple):
    """One line of a log. `was`, `label` and `id` are what the table held when it was listed."""

    log: str
    row: int
    action: str
    column: str = ""
    value: str = ""
    was: str = ""
    label: str = ""
    id: str = ""

    def refusal(self, cause: str) -> InputError:
        return InputError(f"In {self.log}, the entry for row {self.row} {cause}")

    def check(self, column: str, expected: str, cell: str) -> None:
        if expected and not _same(expected, cell):
            raise self.refusal(
                f"expects {quote(expected)} in column {quote(column)}, but the table has "
                f"{quote(cell)}. The log no longer fits the data: its rows were moved or changed."
            )


def read_log(path: PathLike) -> list[Entry]:
    """The lines that have an action."""
    sheet = open_source(path, ReadOptions(), {"row": True, "action": False})
    find_columns(["row", "action"], sheet.names, sheet.name)
    text = {name.strip().lower(): cells.to_list() for name, cells in whole_text(sheet).items()}
    names = [name for name in Entry._fields[1:] if name in text]
    entries = []
    for cells in zip(*(text[name] for name in names), strict=True):
        line = dict(zip(names, map(str.strip, cells), strict=True))
        typed, action = line.pop("row"), line.pop("action").lower()
        if not action:
            continue
        row = cell_key(typed)
        if isinstance(row, str) or row % 1 or row < 1:
            raise InputError(f"{sheet.name} has {quote(typed)} in place of a row's number.")
        entries.append(Entry(sheet.name, int(row), action, **line))
        if action not in ACTIONS:
            raise entries[-1].refusal(
                f"has the action {quote(action)}. The actions are {joined(ACTIONS)}."
            )
    return entries


def corrected(source: Source, target: str, log: Sequence[Entry]) -> Source:
    """The table after one log. A correction that names no column is one of the label."""
    labels, lengths = _cells(source, target, log)
    cells: dict[str, dict[int, str]] = {}
    for name, entries in _by_column(source, target, log):
        present = labels if name == target else _cells(source, name, entries)[0]
        for entry in entries:
            entry.check(target, entry.label, labels[entry.row])
            # A listed cell's old value is still in the line of a user who corrects the label.
            if name != target or not entry.label:
                entry.check(name, entry.was, present[entry.row])
            if entry.action == "correct":
                _check_value(entry, present[entry.row])
                if cells.setdefault(name, {}).setdefault(entry.row, entry.value) != entry.value:
                    raise entry.refusal(f"gives column {quote(name)} a second value. Leave one.")
    starts = np.cumsum([1, *lengths]).tolist()
    pieces = [
        Corrected(piece, {name: _within(own, start, end) for name, own in cells.items()})
        for piece, start, end in zip(source.pieces, starts, starts[1:], strict=False)
    ]
    labelled = len(cells.pop(target, ()))
    rows = {each: {entry.row for entry in log if entry.action == each} for each in ACTIONS}
    changes = Changes(
        source.changes.cells + sum(map(len, cells.values())),
        source.changes.labels + labelled,
        source.changes.excluded | rows["exclude"],
        source.changes.kept | rows["keep"],
    )
    return replace(with_pieces(source, pieces), changes=changes)


def check_names(source: Source, identifier: str, log: Sequence[Entry]) -> None:
    """Refuse a log whose rows had other names."""
    if named := [entry for entry in log if entry.id]:
        names = _cells(source, identifier, named)[0]
        for entry in named:
            entry.check(identifier, entry.id, names[entry.row])


def _by_column(
    source: Source, target: str, log: Sequence[Entry]
) -> Iterator[tuple[str, list[Entry]]]:
    columns: dict[str, list[Entry]] = {}
    for entry in log:
        columns.setdefault(entry.column or target, []).append(entry)
    for typed, entries in columns.items():
        yield find_columns([typed], source.names, source.name)[0], entries


def _cells(source: Source, name: str, log: Sequence[Entry]) -> tuple[dict[int, str], list[int]]:
    """One column's text in the log's rows, and the length of each piece."""
    parts = texts(source, name)
    lengths = [len(part) for part in parts]
    starts, found = np.cumsum([1, *lengths]), {}
    for entry in log:
        if entry.row >= starts[-1]:
            raise entry.refusal(f"is past the end: {source.name} has {sum(lengths):,} rows.")
        piece = starts.searchsorted(entry.row, "right") - 1
        found[entry.row] = parts[piece][int(entry.row - starts[piece])]
    return found, lengths


def _within(cells: dict[int, str], start: int, end: int) -> dict[int, str]:
    return {row - start: text for row, text in cells.items() if start <= row < end}


def _check_value(entry: Entry, cell: str) -> None:
    if not entry.value and not entry.column:
        raise entry.refusal("corrects nothing. Put the right label in its column 'value'.")
    if (entry.was and cell_key(entry.value) == cell_key(entry.was)) or entry.value == cell.strip():
        raise entry.refusal(
            f"is a correction, but its value is still {quote(entry.value)}. Type the right one "
            "there, or make the action keep."
        )
    if read_cell(entry.value)[1] == EITHER_COMMA:
        whole, decimal = entry.value.replace(",", ""), entry.value.replace(",", ".")
        raise entry.refusal(f"has the value {entry.value}. Write {whole} or {decimal}.")


def _same(expected: str, cell: str) -> bool:
    """As a listed cell would come back, after the reader and a spreadsheet have had it."""
    theirs, ours = cell_key(expected), cell_key(cell)
    if isinstance(theirs, str):
        return ours in (theirs, cell_key(expected.removeprefix("'")))
    if isinstance(ours, str):
        return bool(ours)  # The reader made a number of a date, a range or the like.
    factors = (1, 1000) if read_cell(cell)[1] in (EITHER_POINT, EITHER_COMMA) else (1,)
    return any(math.isclose(factor * ours, theirs, rel_tol=1e-6) for factor in factors)
