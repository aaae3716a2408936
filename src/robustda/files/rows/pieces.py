"""Pieces of a table with columns added, cells changed or rows passed over. No file is changed."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from robustda.core.arrays import Ints, Mask
from robustda.files.cells import EITHER_COMMA, PLAIN, factorise, read_cell
from robustda.files.columns.parsing import as_text
from robustda.files.formats.pieces import Cells, Piece
from robustda.files.sources import Source


@dataclass(frozen=True, eq=False)
class Wrapped:
    piece: Piece

    @property
    def rows(self) -> int:
        return self.piece.rows


@dataclass(frozen=True, eq=False)
class Joined(Wrapped):
    """`places` has each row's place in the added columns, which end in a blank for no match."""

    added: Mapping[str, pl.Series]
    places: Ints
    key: str

    def load(self, names: Sequence[str], text: Collection[str] = ()) -> Cells:
        cells = self.piece.load([n for n in names if n not in self.added] or [self.key], text)
        added = {name: self.added[name].gather(self.places) for name in names if name in self.added}
        return replace(cells, columns=cells.columns | added).select(names)


@dataclass(frozen=True, eq=False)
class Corrected(Wrapped):
    """By column, the new text of some rows. Its numbers do not follow the table's decimal mark."""

    changes: Mapping[str, Mapping[int, str]]

    def load(self, names: Sequence[str], text: Collection[str] = ()) -> Cells:
        cells = self.piece.load(names, text)
        columns, exact = dict(cells.columns), dict(cells.exact)
        for name in (name for name in names if self.changes.get(name)):
            rows, typed = map(list, zip(*sorted(self.changes[name].items()), strict=True))
            numbers = np.array([_plain_number(cell) for cell in typed])
            column = columns[name]
            plain = all(number == number or not t for number, t in zip(numbers, typed, strict=True))
            if column.dtype.is_numeric() and plain and name not in text:
                columns[name] = column.cast(pl.Float64).clone().scatter(rows, numbers)
                continue
            known = exact.get(name, np.full(len(column), np.nan))
            if column.dtype.is_numeric() and name not in text:
                known = column.cast(pl.Float64).to_numpy()
            exact[name] = known.copy()
            exact[name][rows] = numbers
            columns[name] = as_text(column).clone().scatter(rows, typed)
        return replace(cells, columns=columns, exact=exact)


def _plain_number(text: str) -> float:
    value, kind = read_cell(text)
    return value if PLAIN <= kind < EITHER_COMMA else np.nan


@dataclass(frozen=True, eq=False)
class Filtered(Wrapped):
    """The rows that are not `chosen` lose their label, and so keep their numbers."""

    target: str
    chosen: Mask

    def load(self, names: Sequence[str], text: Collection[str] = ()) -> Cells:
        cells, rows = self.piece.load(names, text), np.flatnonzero(~self.chosen)
        if self.target not in names or not len(rows):
            return cells
        blanked = {self.target: as_text(cells.columns[self.target]).clone().scatter(rows, "")}
        exact = {
            name: np.where(self.chosen, values, np.nan) if name == self.target else values
            for name, values in cells.exact.items()
        }
        return replace(cells, columns=cells.columns | blanked, exact=exact)


def with_pieces(
    source: Source, pieces: Sequence[Piece], notices: Sequence[str] = (), added: Sequence[str] = ()
) -> Source:
    """The source with those pieces in the place of its own."""
    files, left = [], iter(pieces)
    for file in source.files:
        own, headings = [next(left) for _ in file.pieces], {name: name for name in added}
        said = [*notices, *file.notices]
        files.append(replace(file, pieces=own, headings=file.headings | headings, notices=said))
    return replace(source, files=files)


def spellings(source: Source, name: str) -> list[tuple[Ints, list[str]]]:
    """One column as it was typed: for each piece, its rows' places among its different cells."""
    parts = map(factorise, texts(source, name))
    return [(codes, distinct.to_list()) for codes, distinct in parts]


def texts(source: Source, name: str) -> list[pl.Series]:
    """One column as it was typed, piece by piece."""
    work = partial(_column, name), _listed, source.pieces, f"Reading {source.name}"
    return source.options.workers.total(*work) if source.pieces else []


def _listed(_: Piece, column: pl.Series) -> list[pl.Series]:
    return [column]


def _column(name: str, piece: Piece) -> pl.Series:
    return as_text(piece.load([name], [name]).columns[name]).fill_null("")


def whole_text(source: Source) -> dict[str, pl.Series]:
    """All the columns of a small table, as they were typed."""
    parts = [piece.load(source.names, source.names).columns for piece in source.pieces]
    empty = pl.Series(dtype=pl.String)
    return {
        name: pl.concat([empty, *(as_text(part[name]) for part in parts)]).fill_null("")
        for name in source.names
    }
