"""What every format is turned into: named columns, in pieces that load on their own."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import polars as pl

from robustda.core.arrays import Floats, Ints
from robustda.errors import InputError
from robustda.text.spelling import tidy
from robustda.text.words import joined, quote

# Cells in a piece. Larger pieces spend less on calls; smaller ones keep memory low.
PIECE_CELLS = 2_000_000
MAX_COLUMNS = 250_000


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of one piece, as text or in the file's own types, with the line of each."""

    columns: dict[str, pl.Series]
    lines: Ints
    decimal: str | None = None  # The mark with which text was already turned into floats.
    # For text columns of a sheet: the cells that it holds as numbers, and NaN for the others.
    exact: dict[str, Floats] = field(default_factory=dict)

    def select(self, names: Sequence[str]) -> Cells:
        return replace(self, columns={name: self.columns[name] for name in names})


class Piece(Protocol):
    """A run of rows. It can be pickled, and loaded in another process."""

    @property
    def rows(self) -> int:
        """An upper bound on the number of rows."""

    def load(self, names: Sequence[str], text: Collection[str] = ()) -> Cells:
        """Read the named columns, leaving those in `text` as they were typed."""


@dataclass(frozen=True, eq=False)
class HeldPiece:
    """A table of a format that can only be read whole."""

    cells: Cells

    @property
    def rows(self) -> int:
        return len(self.cells.lines)

    def load(self, names: Sequence[str], text: Collection[str] = ()) -> Cells:
        columns = {name: self.cells.columns[name] for name in names}
        columns |= {name: _as_shown(cells) for name, cells in columns.items() if name in text}
        return replace(self.cells, columns=columns)


def _as_shown(cells: pl.Series) -> pl.Series:
    """Sheets and SPSS store every number as a float, but show 12 and not 12.0."""
    if cells.dtype != pl.Float64:
        return cells
    values = np.nan_to_num(cells.to_numpy())
    whole = (np.abs(values) < 2**53).all() and not (values % 1).any()
    return cells.cast(pl.Int64, strict=False) if whole else cells


@dataclass(frozen=True, eq=False)
class OpenFile:
    """One file's layout. `headings` maps each column's name to its header cell as typed.

    Attributes
    ----------
    nominal, ordinal, weights
        The columns that the file itself calls categories, ordered categories and weights.
    column_labels, value_labels
        What the file says that a column means, and each of its codes.
    """

    name: str
    headings: dict[str, str]
    pieces: Sequence[Piece]
    description: str
    line_word: str = "row"
    notices: list[str] = field(default_factory=list)
    usual_decimal: str | None = "."  # None where the delimiter hints at a decimal comma.
    nominal: Collection[str] = ()
    ordinal: Collection[str] = ()
    weights: str | None = None
    column_labels: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)


def name_columns(headings: Sequence[str], file: str) -> dict[str, str]:
    """Give each column a name of its own, or say which are repeated."""
    if len(headings) > MAX_COLUMNS:
        raise InputError(
            f"{file} has {len(headings):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Each case should be a row, and each measurement a column."
        )
    places: dict[str, list[int]] = {}
    for place, heading in enumerate(headings, 1):
        places.setdefault(tidy(heading) or f"(column {place})", []).append(place)
    repeated = [
        f"{quote(name)} (columns {joined(map(str, found))})"
        for name, found in places.items()
        if len(found) > 1
    ]
    if repeated:
        raise InputError(f"{file} repeats the column name {joined(repeated)}. Rename one of them.")
    return dict(zip(places, headings, strict=True))


def no_header(file: str, line_word: str, line: int) -> InputError:
    return InputError(
        f"{file} seems to have no column names: {line_word} {line} looks like data. "
        f"--header-line 0 names the columns V1, V2, ...; --header-line {line} takes it as names."
    )
