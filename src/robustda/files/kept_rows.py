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
from robustda.files.cells import factorise
from robustda.files.columns.conversion import Conversion, Levels, stack
from robustda.files.columns.parsing import Parsed
from robustda.files.columns.scan import Scan
from robustda.files.formats.pieces import Piece
from robustda.files.spelling import tidy_label
from robustda.model.streamed import ClassTotals
from robustda.model.table import Categories, Table
from robustda.text.words import quote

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
class KeptRows:
    """The rows that were kept, and exact counts over all labelled rows.

    Attributes
    ----------
    rows, lines
        Each row's number among the data rows, from 1, and its line or sheet row in its file.
    counts
        For each column of labels, the rows of each level.
    positions
        Where each kept row stands among the labelled rows, if they are a sample.
    rates
        The share of each class that was drawn, if they are a sample.
    """

    features: Table
    labels: Categories
    groups: Categories | None
    rows: Ints
    lines: Ints
    positions: Ints
    rates: Floats | None
    parts: list[Placed]
    counts: dict[str, Ints]
    totals: ClassTotals


class _Kept(NamedTuple):
    table: Table
    groups: list[pl.Series]
    rows: Ints
    lines: Ints
    positions: Ints


@dataclass(frozen=True, eq=False)
class _Found:
    kept: list[_Kept]
    counts: dict[str, Any]

    def __add__(self, other: _Found) -> _Found:
        counts = {name: count + other.counts[name] for name, count in self.counts.items()}
        return _Found(self.kept + other.kept, counts)


@dataclass(frozen=True, eq=False)
class _Keeper:
    conversion: Conversion
    target: str
    groups: list[str]
    rates: Floats | None

    def __call__(self, part: Placed, parsed: Parsed) -> _Found:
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
            return _Found([], counts)
        table = table if len(kept) == len(codes) else table.take(kept)
        groups = [parsed.text[name].gather(kept) for name in self.groups]
        found = _Kept(table, groups, kept + (part.start + 1), parsed.lines[kept], positions)
        return _Found([found], counts)


def labelled_rows(table: Table, target: str, positions: range) -> tuple[Ints, Ints]:
    """A piece's labels, and the rows that have one. The first pass counted those."""
    codes = _labels(table, target).codes
    labelled = np.flatnonzero(codes >= 0)
    if len(labelled) != len(positions):
        raise InputError("An input file changed while it was being read. Try again.")
    return codes, labelled


def keep_rows(
    scan: Scan, conversion: Conversion, target: str, group: str | None, sample: int
) -> KeptRows:
    """Keep about `sample` labelled rows, or with 0 all of them."""
    classes = conversion.readings[target]
    assert isinstance(classes, Levels)
    codes = {spelling: classes.code(spelling) for spelling in scan.contents[target].spellings}
    if scan.contents[target].too_many:
        raise InputError(f"{quote(target)} in {scan.source.name} has too many labels for classes.")
    sizes = _class_sizes(scan.contents[target].spellings, codes, len(classes.levels))
    if not sizes.any():
        raise InputError(f"No row of {scan.source.name} has a usable label in {quote(target)}.")
    labelled = (int(_class_sizes(some, codes, len(sizes)).sum()) for some in scan.piece_labels)
    places = zip(scan.starts.tolist(), pairwise(accumulate(labelled, initial=0)), strict=False)
    parts = [
        Placed(*part, start, range(*ends))
        for part, (start, ends) in zip(scan.parts, places, strict=True)
    ]
    rates, extra = _rates(sizes, sample) if sample else None, [group] if group is not None else []
    load = scan.loader([*conversion.names, *extra], {*conversion.labels, *extra})
    found = scan.total(load, _Keeper(conversion, target, extra, rates), parts)
    tables, groups, rows, lines, positions = zip(*found.kept, strict=True)
    table = stack(tables)
    return KeptRows(
        table.select([name for name in table.names if name != target]),
        _labels(table, target),
        _groups([some[0] for some in groups]) if extra else None,
        np.concatenate(rows),
        np.concatenate(lines),
        np.concatenate(positions),
        rates,
        parts,
        found.counts,
        ClassTotals(sizes, sizes.astype(float), []),
    )


def _rates(sizes: Ints, wanted: int) -> Floats:
    """One rate for all classes, raised for those that would be left with too few rows."""
    least = np.clip(wanted // len(sizes), LEAST_PER_CLASS, max(LEAST_CLASS_SAMPLE))
    return np.minimum(np.maximum(wanted / sizes.sum(), least / np.maximum(sizes, 1)), 1)


def _labels(table: Table, target: str) -> Categories:
    (column,) = table.select([target]).columns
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
