"""The first pass: count what each column holds in every row, so that no choice rests on a head."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from robustda.errors import InputError
from robustda.files import cells as kind
from robustda.files.columns.contents import Cell, ColumnContents, TableContents
from robustda.files.columns.conversion import Days, Numbers, Reading, days
from robustda.files.columns.parsing import Parsed, parse
from robustda.files.formats.pieces import Piece
from robustda.files.sources import Source
from robustda.text.words import counted, first_few, joined, quote, quoted
from robustda.workers import Part, Result

# A decimal mark wins if it is this many times as common as the other.
_CLEAR_LEAD = 10
# ND is not detected, or not determined. It is taken as the first if the least value is under this
# share of the mean, as with concentrations and unlike lengths or adults' ages.
_NEAR_ZERO = 1 / 3


@dataclass(frozen=True, eq=False)
class Loader:
    """Parses a piece, unless it is among those that were `kept`. Then it gives that one up."""

    names: Sequence[str]
    labels: Collection[str]
    kept: dict[int, Parsed] | None = None

    def __call__(self, part: tuple[int, Piece, *tuple[Any, ...]]) -> Parsed:
        number, piece, *_ = part
        if self.kept and number in self.kept:
            return self.kept.pop(number)
        return parse(piece, self.names, self.labels)


class Scan:
    """The contents of some columns of a source. A source that is not large is kept parsed."""

    def __init__(
        self,
        source: Source,
        names: Sequence[str],
        labels: Collection[str] = (),
        target: str | None = None,
        weights: str | None = None,
    ) -> None:
        self.source, self.names = source, names
        self.parts = list(enumerate(source.pieces))
        self._kept: dict[int, Parsed] | None = None if source.is_large else {}
        found = self._count(names, frozenset(labels), target, weights)
        self.contents, self._marks = found.contents, found.marks
        self.piece_labels = found.piece_labels
        #: The data rows before each piece, and then in all.
        self.starts = np.cumsum([0, *found.piece_rows])
        self.rows = int(self.starts[-1])

    def _count(
        self,
        names: Sequence[str],
        labels: Collection[str],
        target: str | None = None,
        weights: str | None = None,
    ) -> TableContents:
        if not self.parts:
            return TableContents({name: ColumnContents() for name in names}, Counter(), [], [])
        count = partial(_counted, names, target, weights, self._kept)
        return self.total(Loader(names, labels), count, self.parts)

    def total(
        self,
        load: Callable[[Part], Parsed],
        use: Callable[[Part, Parsed], Result],
        parts: Sequence[Part],
    ) -> Result:
        return self.source.options.workers.total(load, use, parts, f"Reading {self.source.name}")

    def shown(self, cell: Cell) -> str:
        """A cell and where it is, as a person would look for it."""
        row = self.starts[cell.piece] + cell.row + 1
        text = cell.text if kind.is_number(cell.text) else quote(cell.text)
        return f"{text} in {self.source.place(cell.piece, row, cell.line)}"

    def types(self, names: Sequence[str]) -> dict[str, str]:
        """Say of each column whether it holds "numbers", "labels", "dates" or "nothing"."""
        types = {name: self._type(name) for name in names}
        self._count_labels([name for name in names if types[name] == "labels"])
        return types

    def _type(self, name: str) -> str:
        content, as_numbers = self.contents[name], self.source.declared.get(name)
        if name in self.source.categorical:
            return "labels" if "".join(content.spellings).strip() else "nothing"
        if not content.numbers + content.words:
            return "nothing"
        if content.holds_dates:
            return "dates"
        if as_numbers and content.unread == content.numbers + content.words and not content.unit:
            raise InputError(
                f"Column {quote(name)} is given as numeric, but has only text, such as "
                f"{self.shown(content.strays[0])}. Correct it, or leave the column out."
            )
        return "numbers" if as_numbers or not content.words or content.holds_numbers else "labels"

    def _count_labels(self, names: Collection[str]) -> None:
        """Read again any columns of labels of which some pieces held only numbers or blanks."""
        again = [
            n
            for n in names
            if not (self.contents[n].has_all_spellings or self.contents[n].too_many)
        ]
        if again:
            for name, content in self._count(again, set(again)).contents.items():
                self.contents[name].spellings = content.spellings
                self.contents[name].has_all_spellings = True

    def loader(self, names: Sequence[str], labels: Collection[str]) -> Loader:
        """For going through the pieces again. Any that were kept are given up as they are used."""
        kept, self._kept = self._kept, None
        return Loader(names, labels, kept)

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark of the source as a whole, if it was given or is evident."""
        kinds = [content.kinds for content in self.contents.values()]
        points = self._marks["."] + sum(counts[kind.POINT] for counts in kinds)
        commas = self._marks[","] + sum(counts[kind.COMMA] for counts in kinds)
        return self.source.options.decimal or _leader(points, commas)

    def decimal_of(self, name: str, fallback: str | None = None) -> str:
        """Settle how a column's numbers such as 1,234 are read: by itself, else by the file."""
        content = self.contents[name]
        if not content.doubtful or self.source.options.decimal:
            return self.decimal or "."
        points, commas = content.kinds[kind.POINT], content.kinds[kind.COMMA]
        own = _leader(points, commas) if points + commas > 2 else None
        if own is None and points + commas <= 2:
            own = self.decimal or fallback
            if own is None and not (content.kinds[kind.EITHER_COMMA] or commas):
                own = self.source.files[0].usual_decimal
        if own is None:
            raise InputError(
                f"In {self.source.name}, column {quote(name)} has {self.shown(content.doubtful)}, "
                "which could be a fraction or over a thousand. Give --decimal point or --decimal "
                "comma."
            )
        return own

    def numbers_of(self, names: Sequence[str]) -> dict[str, Numbers]:
        """Settle how each column's numbers are read. A low word is half the least value."""
        units = {name: self.contents[name].unit for name in names if name in self.source.declared}
        readings = {
            name: Numbers(self.decimal_of(name), None, units.get(name, "")) for name in names
        }
        low = [name for name in names if self.contents[name].low]
        if not low:
            return readings
        load = Loader(low, (), self._kept and dict(self._kept))
        pieces = np.array(
            self.total(load, partial(_extents, {n: readings[n] for n in low}), self.parts)
        )
        for name, extents in zip(low, pieces.transpose(1, 2, 0), strict=True):
            (lowest, least), (total, count) = extents[:2].min(axis=1), extents[2:].sum(axis=1)
            near_zero = lowest >= 0 and least * count < _NEAR_ZERO * total
            detects = near_zero and self.source.options.na_text != "blank"
            if count and (self.contents[name].kinds[kind.LOW] or detects):
                value = lowest if lowest < 0 or np.isinf(least) else least / 2
                readings[name] = replace(readings[name], low=float(f"{value:.3g}"))
        return readings

    def dates_of(self, name: str) -> Days:
        """Refuse dates in which the day and the month could be either way round."""
        content = self.contents[name]
        cells = pl.Series(list(content.spellings), dtype=pl.String)
        unread = [text for text in cells.filter(np.isnan(days(cells))) if not kind.is_blank(text)]
        if unread or content.numbers:
            raise InputError(
                f"Column {quote(name)} of {self.source.name} is used as dates, but has "
                f"{quoted(unread) or 'numbers'}. Write dates year first, as in 2024-01-31."
            )
        return Days()

    def number_notices(self, readings: Mapping[str, Reading]) -> list[str]:
        """Say what became of the cells that are not plain numbers."""
        notices, mixed = [], []
        for name, reading in readings.items():
            content = self.contents[name]
            if not isinstance(reading, Numbers) or content.is_plain:
                continue
            for count, what in self._odd_cells(content, reading):
                if count:
                    notices.append(f"Column {quote(name)} has {counted(count, 'cell')} {what}.")
            if content.kinds[kind.POINT] and content.kinds[kind.COMMA]:
                mixed.append(name)
        if mixed:
            notices.append(f"Both . and , are read as decimal marks in column {quoted(mixed)}.")
        return first_few(notices)

    @staticmethod
    def unread(content: ColumnContents, reading: Numbers) -> int:
        """Count the words that have no value when they are read so."""
        if not (reading.words or reading.unit):
            return content.unread
        known = (text for text in content.spellings if not np.isnan(reading.meaning(text)))
        return content.unread - sum(
            content.spellings[t] for t in known if kind.read_cell(t)[1] == kind.WORD
        )

    def _odd_cells(self, content: ColumnContents, reading: Numbers) -> Iterator[tuple[int, str]]:
        if (unread := self.unread(content, reading)) and not (reading.unit and content.too_many):
            strays = [cell for cell in content.strays if np.isnan(reading.meaning(cell.text))]
            yield (
                unread,
                f"with no number, read as blank: {joined(map(self.shown, strays), total=unread)}",
            )
        if reading.low is None:
            yield content.kinds[kind.LOW], "too low to measure (such as bdl), counted as 0"
            yield content.kinds[kind.UNDETECTED], "of ND, read as blank. For a low value, write bdl"
        else:
            yield content.low, f"too low to measure (such as bdl or ND), counted as {reading.low:g}"
        yield content.below_limit, "below a limit (written with <), counted as half the limit"
        yield content.kinds[kind.RANGE], "with a range, counted as its middle (2-4) or start (3+)"
        yield content.debits, "in brackets or with a minus sign at the end, read as negative"
        yield content.kinds[kind.ERROR], "with a spreadsheet's error (such as #N/A), read as blank"


def _extents(readings: Mapping[str, Numbers], _: object, parsed: Parsed) -> list[list[list[float]]]:
    """For each column: its lowest number, its least positive one, their sum and their count."""
    found = []
    for name, reading in readings.items():
        values = reading(parsed, name)
        values = values[
            parsed.kinds[name] >= kind.PLAIN if name in parsed.kinds else ~np.isnan(values)
        ]
        least = (some.min(initial=np.inf) for some in (values, values[values > 0]))
        found.append([*least, values.sum(), len(values)])
    return [found]


def _counted(
    names: Sequence[str],
    target: str | None,
    weights: str | None,
    kept: dict[int, Parsed] | None,
    part: tuple[int, Piece],
    parsed: Parsed,
) -> TableContents:
    if kept is not None:
        kept.setdefault(part[0], parsed).text.update(parsed.text)
    return TableContents.of(parsed, part[0], names, target, weights)


def _leader(points: int, commas: int) -> str | None:
    """Give the mark that is clearly the commoner. A lone slip never stands in its way."""
    fewer, more = sorted((points, commas))
    if more > fewer * (2 if fewer == 1 else _CLEAR_LEAD):
        return "." if points > commas else ","
    return None
