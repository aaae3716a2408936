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
from robustda.files import numbers as kind
from robustda.files.conversion import Days, days
from robustda.files.parsing import Parsed, parse
from robustda.files.pieces import Piece
from robustda.files.sources import Source
from robustda.files.tallies import Cell, Census, Tally
from robustda.files.wording import first_few, joined, quote, quoted
from robustda.text.words import counted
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


class Survey:
    """The tallies of some columns of a source. A source that is not large is kept parsed."""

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
        census = self._census(names, frozenset(labels), target)
        self.tallies, self._marks = census.tallies, census.marks
        self.piece_labels = census.piece_labels
        #: The data rows before each piece, and then in all.
        self.starts = np.cumsum([0, *census.piece_rows])
        self.rows = int(self.starts[-1])

    def _census(self, names: Sequence[str], labels: Collection[str], target: str | None) -> Census:
        if not self.parts:
            return Census({name: Tally() for name in names}, Counter(), [], [])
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
            n for n in names if not (self.tallies[n].has_all_spellings or self.tallies[n].too_many)
        ]
        if again:
            for name, tally in self._census(again, set(again), None).tallies.items():
                self.tallies[name].spellings = tally.spellings
                self.tallies[name].has_all_spellings = True

    def loader(self, names: Sequence[str], labels: Collection[str]) -> Loader:
        """For going through the pieces again. Any that were kept are given up as they are used."""
        kept, self._kept = self._kept, None
        return Loader(names, labels, kept)

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark of the source as a whole, if it was given or is evident."""
        kinds = [tally.kinds for tally in self.tallies.values()]
        points = self._marks["."] + sum(counts[kind.POINT] for counts in kinds)
        commas = self._marks[","] + sum(counts[kind.COMMA] for counts in kinds)
        return self.source.options.decimal or _leader(points, commas)

    def decimal_of(self, name: str, fallback: str | None = None) -> str:
        """Settle how a column's numbers such as 1,234 are read: by itself, else by the file."""
        tally = self.tallies[name]
        if not tally.doubtful or self.source.options.decimal:
            return self.decimal or "."
        points, commas = tally.kinds[kind.POINT], tally.kinds[kind.COMMA]
        own = _leader(points, commas) if points + commas > 2 else None
        if own is None and points + commas <= 2:
            own = self.decimal or fallback
            if own is None and not (tally.kinds[kind.EITHER_COMMA] or commas):
                own = self.source.files[0].usual_decimal
        if own is None:
            raise InputError(
                f"In {self.source.name}, column {quote(name)} has {self.shown(tally.doubtful)}, "
                "which could be a fraction or over a thousand. Give --decimal point or --decimal "
                "comma."
            )
        return own

    def dates_of(self, name: str) -> Days:
        """Refuse dates in which the day and the month could be either way round."""
        tally = self.tallies[name]
        cells = pl.Series(list(tally.spellings), dtype=pl.String)
        unread = [text for text in cells.filter(np.isnan(days(cells))) if not kind.is_blank(text)]
        if unread or tally.numbers:
            raise InputError(
                f"Column {quote(name)} of {self.source.name} is used as dates, but has "
                f"{quoted(unread) or 'numbers'}. Write dates year first, as in 2024-01-31."
            )
        return Days()

    def number_notices(self, names: Sequence[str]) -> list[str]:
        notices = []
        for name in names:
            tally = self.tallies[name]
            if tally.words:
                notices.append(
                    f"Column {quote(name)} has {counted(tally.words, 'cell')} with no number, read "
                    f"as blank: {joined(map(self.shown, tally.strays), tally.words)}."
                )
            if tally.below_limit:
                notices.append(
                    f"Column {quote(name)} has {counted(tally.below_limit, 'cell')} below a limit "
                    "(written with <), counted as half the limit."
                )
            if tally.debits:
                notices.append(
                    f"Column {quote(name)} has {counted(tally.debits, 'number')} in brackets or "
                    "with a minus sign at the end, read as negative."
                )
        mixed = [n for n in names if all(self.tallies[n].kinds[kind.POINT : kind.COMMA + 1])]
        if mixed:
            notices.append(f"Both . and , are read as decimal marks in column {quoted(mixed)}.")
        return first_few(notices)


def _counted(
    names: Sequence[str],
    target: str | None,
    kept: dict[int, Parsed] | None,
    part: tuple[int, Piece],
    parsed: Parsed,
) -> Census:
    if kept is not None:
        kept.setdefault(part[0], parsed).text.update(parsed.text)
    return Census.of(parsed, part[0], names, target)


def _leader(points: int, commas: int) -> str | None:
    """Give the mark that is clearly the commoner. A lone slip never stands in its way."""
    fewer, more = sorted((points, commas))
    if more > fewer * (2 if fewer == 1 else _CLEAR_LEAD):
        return "." if points > commas else ","
    return None
