"""The first pass: count what each column holds in every row, so that no choice rests on a head."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from robustda.errors import InputError
from robustda.files import cells as kind
from robustda.files.columns.contents import Cell, Contents, TableContents
from robustda.files.columns.conversion import Days, days
from robustda.files.columns.parsing import Parsed, parse
from robustda.files.formats.pieces import Piece
from robustda.files.sources import Source
from robustda.text.words import counted, first_few, joined, quote, quoted
from robustda.workers import Part, Result

# A decimal mark wins if it is this many times as common as the other.
_CLEAR_LEAD = 10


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
    ) -> None:
        self.source, self.names = source, names
        self.parts = list(enumerate(source.pieces))
        self._kept: dict[int, Parsed] | None = None if source.is_large else {}
        found = self._count(names, frozenset(labels), target)
        self.contents, self._marks = found.contents, found.marks
        self.piece_labels = found.piece_labels
        #: The data rows before each piece, and then in all.
        self.starts = np.cumsum([0, *found.piece_rows])
        self.rows = int(self.starts[-1])

    def _count(
        self, names: Sequence[str], labels: Collection[str], target: str | None
    ) -> TableContents:
        if not self.parts:
            return TableContents({name: Contents() for name in names}, Counter(), [], [])
        count = partial(_counted, names, target, self._kept)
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
        return f"{cell.text} in {self.source.place(cell.piece, row, cell.line)}"

    def count_labels(self, names: Collection[str]) -> None:
        """Read again any columns of labels of which some pieces held only numbers or blanks."""
        again = [
            n
            for n in names
            if not (self.contents[n].has_all_spellings or self.contents[n].too_many)
        ]
        if again:
            for name, content in self._count(again, set(again), None).contents.items():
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

    def number_notices(self, names: Sequence[str]) -> list[str]:
        notices = []
        for name in names:
            content = self.contents[name]
            if content.words:
                strays = joined(map(self.shown, content.strays), total=content.words)
                notices.append(
                    f"Column {quote(name)} has {counted(content.words, 'cell')} with no number, "
                    f"read as blank: {strays}."
                )
            if content.below_limit:
                notices.append(
                    f"Column {quote(name)} has {counted(content.below_limit, 'cell')} below a "
                    "limit (written with <), counted as half the limit."
                )
            if content.debits:
                notices.append(
                    f"Column {quote(name)} has {counted(content.debits, 'number')} in brackets or "
                    "with a minus sign at the end, read as negative."
                )
        mixed = [n for n in names if all(self.contents[n].kinds[kind.POINT : kind.COMMA + 1])]
        if mixed:
            notices.append(f"Both . and , are read as decimal marks in column {quoted(mixed)}.")
        return first_few(notices)


def _counted(
    names: Sequence[str],
    target: str | None,
    kept: dict[int, Parsed] | None,
    part: tuple[int, Piece],
    parsed: Parsed,
) -> TableContents:
    if kept is not None:
        kept.setdefault(part[0], parsed).text.update(parsed.text)
    return TableContents.of(parsed, part[0], names, target)


def _leader(points: int, commas: int) -> str | None:
    """Give the mark that is clearly the commoner. A lone slip never stands in its way."""
    fewer, more = sorted((points, commas))
    if more > fewer * (2 if fewer == 1 else _CLEAR_LEAD):
        return "." if points > commas else ","
    return None
