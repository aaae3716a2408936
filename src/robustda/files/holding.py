"""The second pass: keep all the labelled rows or a sample of them, and count what goes by."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from robustda.core.arrays import Floats, Ints
from robustda.core.rows import LEAST_CLASS_SAMPLE, Block, draw_rows
from robustda.errors import InputError
from robustda.files.conversion import Conversion, Labels, stack
from robustda.files.numbers import factorise
from robustda.files.parsing import Parsed
from robustda.files.pieces import Piece
from robustda.files.spelling import tidy_label
from robustda.files.survey import Survey
from robustda.files.wording import quote
from robustda.model.table import Categories, Column, Table

# The sample of a streamed table: more rows give a surer hit ratio, and slower validation.
SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 2_000_000
LEAST_SAMPLE = 200
LEAST_PER_CLASS = 30


class Placed(NamedTuple):
    """A piece, with the data rows before it and the positions of its labelled rows."""

    number: int
    piece: Piece
    start: int
    positions: range


@dataclass(eq=False)
class Held:
    """The rows that were kept, and exact counts over all labelled rows.

    Attributes
    ----------
    positions
        Where each kept row stands among the labelled rows, if they are a sample.
    rates
        The share of each class that was drawn, if they are a sample.
    """

    table: Table
    labels: Categories
    groups: Categories | None
    rows: Ints
    lines: Ints
    positions: Ints
    rates: Floats | None
    parts: list[Placed]
    counts: dict[str, Ints]


class _Kept(NamedTuple):
    table: Table
    groups: list[pl.Series]
    rows: Ints
    lines: Ints
    positions: Ints


@dataclass(frozen=True, eq=False)
class _Haul:
    kept: list[_Kept]
    counts: dict[str, Any]

    def __add__(self, other: _Haul) -> _Haul:
        counts = {name: count + other.counts[name] for name, count in self.counts.items()}
        return _Haul(self.kept + other.kept, counts)


@dataclass(frozen=True, eq=False)
class _Keeper:
    conversion: Conversion
    target: str
    groups: list[str]
    rates: Floats | None

    def __call__(self, part: Placed, parsed: Parsed) -> _Haul:
        table = self.conversion.convert(parsed)
        codes, labelled = labelled_rows(table, self.target, part.positions)
        counts = {
            name: np.bincount(column.codes[labelled] + 1, minlength=len(column.levels) + 1)[1:]
            for name, column in zip(table.names, table.columns, strict=True)
            if isinstance(column, Categories)
        }
        kept, positions = labelled, labelled[:0]
        if self.rates is not None:
            # The fit draws its own, smaller sample in the same way, and so finds it in this one.
            block = Block(np.empty((len(labelled), 0)), codes[labelled], None, part.positions)
            drawn = draw_rows(self.rates, self.rates >= 1, block)
            kept, positions = labelled[drawn], drawn + part.positions.start
        if not len(kept):
            return _Haul([], counts)
        table = table if len(kept) == len(codes) else table.take(kept)
        groups = [parsed.text[name].gather(kept) for name in self.groups]
        found = _Kept(table, groups, kept + (part.start + 1), parsed.lines[kept], positions)
        return _Haul([found], counts)


def labelled_rows(table: Table, target: str, positions: range) -> tuple[Ints, Ints]:
    """A piece's labels, and the rows that have one. The first pass counted those."""
    codes = _categories(table.columns[table.names.index(target)]).codes
    labelled = np.flatnonzero(codes >= 0)
    if len(labelled) != len(positions):
        raise InputError("An input file changed while it was being read. Try again.")
    return codes, labelled


def hold(
    survey: Survey, conversion: Conversion, target: str, group: str | None, sample: int
) -> Held:
    """Keep about `sample` labelled rows, or with 0 all of them."""
    classes = conversion.readings[target]
    assert isinstance(classes, Labels)
    codes = {spelling: classes.code(spelling) for spelling in survey.tallies[target].spellings}
    if survey.tallies[target].too_many:
        raise InputError(
            f"{quote(target)} in {survey.source.name} has too many labels for classes."
        )
    sizes = _class_sizes(survey.tallies[target].spellings, codes, len(classes.levels))
    if not sizes.any():
        raise InputError(f"No row of {survey.source.name} has a usable label in {quote(target)}.")
    labelled = (int(_class_sizes(some, codes, len(sizes)).sum()) for some in survey.piece_labels)
    places = zip(survey.starts.tolist(), pairwise(accumulate(labelled, initial=0)), strict=False)
    parts = [
        Placed(*part, start, range(*ends))
        for part, (start, ends) in zip(survey.parts, places, strict=True)
    ]
    rates, extra = _rates(sizes, sample) if sample else None, [group] if group is not None else []
    load = survey.loader([*conversion.names, *extra], {*conversion.labels, *extra})
    haul = survey.total(load, _Keeper(conversion, target, extra, rates), parts)
    tables, groups, rows, lines, positions = zip(*haul.kept, strict=True)
    table = stack(tables)
    return Held(
        table.select([name for name in table.names if name != target]),
        _categories(table.columns[table.names.index(target)]),
        _groups([some[0] for some in groups]) if extra else None,
        np.concatenate(rows),
        np.concatenate(lines),
        np.concatenate(positions),
        rates,
        parts,
        haul.counts,
    )


def _rates(sizes: Ints, wanted: int) -> Floats:
    """One rate for all classes, raised for those that would be left with too few rows."""
    least = np.clip(wanted // len(sizes), LEAST_PER_CLASS, max(LEAST_CLASS_SAMPLE))
    return np.minimum(np.maximum(wanted / sizes.sum(), least / np.maximum(sizes, 1)), 1)


def _categories(column: Column) -> Categories:
    assert isinstance(column, Categories)
    return column


def _class_sizes(spellings: Mapping[str, int], codes: Mapping[str, int], n_classes: int) -> Ints:
    sizes = np.zeros(n_classes + 1, np.int64)
    for spelling, rows in spellings.items():
        sizes[codes[spelling]] += rows
    return sizes[:-1]


def _groups(parts: Sequence[pl.Series]) -> Categories:
    codes, distinct = factorise(pl.concat(parts))
    positions: dict[str, int] = {"": -1}
    recode = [positions.setdefault(tidy_label(text), len(positions) - 1) for text in distinct]
    return Categories(np.array([*recode, -1])[codes], tuple(positions)[1:])
