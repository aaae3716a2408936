"""Turn parsed pieces into a `Table`, by choices that were made once for the whole source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from robustda.core.arrays import Floats, Ints
from robustda.core.threads import in_threads
from robustda.data.table import Categories, DataColumn, Label, Table
from robustda.files.cells import (
    EITHER_COMMA,
    EITHER_POINT,
    KINDS,
    LOW,
    UNDETECTED,
    may_be_blank,
    read_cell,
)
from robustda.files.columns.parsing import Parsed, parse
from robustda.files.formats.pieces import Piece
from robustda.text.spelling import fold, in_any_case, tidy, tidy_label

NOT_A_CASE = -2


@dataclass(frozen=True)
class Numbers:
    """Numbers with this decimal mark.

    Attributes
    ----------
    low
        The value of bdl, ND and their like. Without it, bdl is 0 and ND is a blank.
    unit
        What may follow a number, in lower case.
    words
        The values of some words, in lower case.
    """

    decimal: str = "."
    low: float | None = None
    unit: str = ""
    words: Mapping[str, float] = field(default_factory=dict)

    def __call__(self, parsed: Parsed, name: str) -> Floats:
        values, grouped = parsed.values[name], self._grouped
        if name not in parsed.kinds:
            return values
        if parsed.counts[name][grouped::KINDS].any():
            values = np.where(
                parsed.kinds[name] % KINDS == grouped, (values * 1000).round(6), values
            )
        if self.low is not None:
            values = np.where(np.isin(parsed.kinds[name], (LOW, UNDETECTED)), self.low, values)
        if (self.words or self.unit) and name in parsed.text:
            codes, texts = parsed.factorised(name)
            meant = np.array([*map(self.meaning, texts), np.nan])[codes]
            values = np.where(np.isnan(meant), values, meant)
        return values

    def meaning(self, text: str) -> float:
        """The value of one of the `words`, or of a number with the `unit`. Otherwise NaN."""
        text = fold(tidy(text))
        if text in self.words or not (self.unit and text.endswith(self.unit)):
            return self.words.get(text, np.nan)
        value, kind = read_cell(text.removesuffix(self.unit))
        return value * 1000 if kind == self._grouped else value

    @property
    def _grouped(self) -> int:
        return EITHER_COMMA if self.decimal == "." else EITHER_POINT


@dataclass(frozen=True)
class Days:
    """Dates written year first, as days since 1 January 1970."""

    def __call__(self, parsed: Parsed, name: str) -> Floats:
        if name not in parsed.text:
            return np.full(len(parsed.lines), np.nan)
        return days(parsed.text[name])


def days(cells: pl.Series) -> Floats:
    text = cells.str.strip_chars()
    date = text.str.extract(r"^(\d{4}[-/.]\d\d?[-/.]\d\d?)").str.replace_all("[/.]", "-")
    time = text.str.extract(r"[ T](\d\d:\d\d)").fill_null("00:00")
    seconds = text.str.extract(r"[ T]\d\d:\d\d(:\d\d)").fill_null(":00")
    moment = (date + " " + time + seconds).str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False)
    return (moment.dt.epoch("s") / 86_400).to_numpy()


@dataclass(frozen=True)
class Levels:
    """Labels, with the position in `levels` of each known spelling.

    A blank has the code -1, and the label of a row that is not a case has `NOT_A_CASE`.
    """

    levels: tuple[Label, ...]
    codes: Mapping[str, int]

    def code(self, spelling: str) -> int:
        """Other spellings are matched in any letter case that leaves no doubt."""
        text = spelling if spelling in self.codes else tidy_label(spelling)
        if text in self.codes or may_be_blank(text):
            return self.codes.get(text, -1)
        return self._in_any_case.get(fold(text), -1)

    def sizes(self, spellings: Mapping[str, int]) -> Ints:
        """The rows of each level, from those of each spelling."""
        codes = np.array([max(self.code(spelling) + 1, 0) for spelling in spellings], np.intp)
        return np.bincount(codes, list(spellings.values()), len(self.levels) + 1)[1:].astype(int)

    @cached_property
    def _in_any_case(self) -> dict[str, int]:
        return in_any_case(self.codes)

    def __call__(self, parsed: Parsed, name: str) -> Categories:
        codes, spellings = parsed.factorised(name)
        return Categories(np.array([*map(self.code, spellings), -1], np.int32)[codes], self.levels)


Reading = Numbers | Days | Levels


@dataclass(frozen=True)
class Conversion:
    """How each wanted column is read. It can be pickled, to run wherever a piece is loaded."""

    readings: Mapping[str, Reading]

    @property
    def names(self) -> list[str]:
        return list(self.readings)

    @property
    def labels(self) -> set[str]:
        return {name for name, reading in self.readings.items() if isinstance(reading, Levels)}

    @property
    def width(self) -> int:
        """About how many columns there are once each level has its own."""
        levels = (len(how.levels) for how in self.readings.values() if isinstance(how, Levels))
        return len(self.readings) + sum(max(count - 2, 0) for count in levels)

    def select(self, names: Sequence[str]) -> Conversion:
        return Conversion({name: self.readings[name] for name in names})

    def convert(self, parsed: Parsed) -> Table:
        columns = tuple(reading(parsed, name) for name, reading in self.readings.items())
        return Table(tuple(self.readings), columns)

    def load(self, piece: Piece) -> Table:
        return self.convert(parse(piece, self.names, self.labels))


def stack(tables: Sequence[Table]) -> Table:
    """Join tables that came from one conversion, end to end."""
    if len(tables) == 1:
        return tables[0]
    parts = list(zip(*(table.columns for table in tables), strict=True))
    return Table(tables[0].names, tuple(in_threads(_joined, parts)))


def _joined(parts: Sequence[DataColumn]) -> DataColumn:
    joined: Any = np.concatenate([p.codes if isinstance(p, Categories) else p for p in parts])
    return Categories(joined, parts[0].levels) if isinstance(parts[0], Categories) else joined
