"""The second pass: keep all the labelled rows or a sample of them, and count what goes by."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.rows import LEAST_CLASS_SAMPLE, draw_rows
from robustda.data.table import Categories, Table
from robustda.errors import InputError
from robustda.files.columns.conversion import Conversion, Levels, stack
from robustda.files.columns.parsing import Parsed
from robustda.files.columns.scan import Scan
from robustda.files.formats.pieces import Piece
from robustda.files.rows.pieces import Filtered
from robustda.model.streamed import ClassTotals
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


class NumberedRows(NamedTuple):
    """Rows, each with its number among the data rows, from 1, and its line in its file."""

    table: Table
    rows: Ints
    lines: Ints


@dataclass(frozen=True)
class Labelling:
    """The column of labels, and that of weights. A row counts if it has a label and a weight.

    Sampling weights are divided by `unit`, the weight of one effective row.
    """

    target: str
    weights: str | None = None
    unit: float | None = None
    ordered: bool = False  # whether the order of the classes means something

    @property
    def names(self) -> list[str]:
        return [self.target] if self.weights is None else [self.target, self.weights]

    def labels_of(self, table: Table) -> Categories:
        (column,) = table.select([self.target]).columns
        assert isinstance(column, Categories)
        return column

    def weights_of(self, table: Table) -> Floats | None:
        if self.weights is None:
            return None
        weights = np.asarray(table.select([self.weights]).columns[0])
        return weights if self.unit is None else weights / self.unit

    def counting(self, table: Table, positions: range) -> Ints:
        """The rows of a piece that count. The first pass found how many there are."""
        counts, weights = self.labels_of(table).codes >= 0, self.weights_of(table)
        if weights is not None and (weights < 0).any():
            raise InputError(
                f"Column {quote(self.weights)} has the weight {np.nanmin(weights):g}. Weights "
                "cannot be negative: correct it, or make it 0 to leave the row out."
            )
        rows = np.flatnonzero(counts if weights is None else counts & (weights > 0))
        if len(rows) != len(positions):
            raise InputError("An input file changed while it was being read. Try again.")
        return rows


@dataclass(eq=False, repr=False)
class KeptRows:
    """The labelled rows that were kept, and exact counts over all of them.

    Attributes
    ----------
    rows, lines
        Each row's number among the data rows, from 1, and its line or sheet row in its file.
    positions, rates
        For a sample: where each row stands among the labelled rows, and each class's share drawn.
    counts
        For each column of labels, the rows of each level.
    unlabelled, without_label
        How many rows have no label, and those rows. Beside a sample, only the first are kept.
    """

    features: Table
    labels: Categories
    weights: Floats | None
    rows: Ints
    lines: Ints
    positions: Ints
    rates: Floats | None
    parts: list[Placed]
    counts: dict[str, Ints]
    totals: ClassTotals
    unlabelled: int
    without_label: NumberedRows

    def scale_to_effective_size(self) -> float:
        """Make the weights w sum to Kish's (sum of w)^2 / (sum of w^2), and give the divisor."""
        assert self.weights is not None
        drawn = 1 if self.rates is None else self.rates[self.labels.codes]
        unit = float(np.average(self.weights, weights=self.weights / drawn))
        self.weights = self.weights / unit
        self.totals = replace(self.totals, counts=self.totals.counts / unit, fractional=True)
        return unit


@dataclass(frozen=True, eq=False)
class _Found:
    kept: list[NumberedRows]
    positions: list[Ints]
    without_label: list[NumberedRows]
    unlabelled: int
    totals: ClassTotals
    counts: dict[str, Any]

    def __add__(self, other: _Found) -> _Found:
        return _Found(
            self.kept + other.kept,
            self.positions + other.positions,
            self.without_label + other.without_label,
            self.unlabelled + other.unlabelled,
            self.totals + other.totals,
            {name: count + other.counts[name] for name, count in self.counts.items()},
        )


@dataclass(frozen=True, eq=False)
class _Keeper:
    conversion: Conversion
    labelling: Labelling
    rates: Floats | None
    sample: int

    def __call__(self, part: Placed, parsed: Parsed) -> _Found:
        table = self.conversion.convert(parsed)
        labels, weights = self.labelling.labels_of(table), self.labelling.weights_of(table)
        labelled = self.labelling.counting(table, part.positions)
        codes, unlabelled = labels.codes[labelled], np.flatnonzero(labels.codes == -1)
        if isinstance(part.piece, Filtered):
            unlabelled = unlabelled[part.piece.chosen[unlabelled]]
        counts = {
            name: np.bincount(column.codes[labelled] + 1, minlength=len(column.levels) + 1)[1:]
            for name, column in zip(table.names, table.columns, strict=True)
            if isinstance(column, Categories)
        }
        weights = None if weights is None else weights[labelled]
        totals = ClassTotals.of(codes, weights, len(labels.levels))
        kept, positions, unknown = labelled, labelled[:0], unlabelled
        if self.rates is not None:
            # The fit draws its own, smaller sample in the same way, and so finds it in this one.
            block = Block(np.empty((len(codes), 0)), codes, None, part.positions)
            drawn = draw_rows(self.rates, self.rates >= 1, block)
            kept, positions = labelled[drawn], drawn + part.positions.start
            unknown = unlabelled[: max(self.sample - (part.start - part.positions.start), 0)].copy()

        def numbered(rows: Ints) -> list[NumberedRows]:
            if not len(rows) and part.number:  # The first piece always gives the columns.
                return []
            some = table if len(rows) == len(table) else table.take(rows)
            return [NumberedRows(some, rows + (part.start + 1), parsed.lines[rows])]

        return _Found(
            numbered(kept), [positions], numbered(unknown), len(unlabelled), totals, counts
        )


def keep_rows(scan: Scan, conversion: Conversion, labelling: Labelling, sample: int) -> KeptRows:
    """Keep about `sample` labelled rows, or with 0 all of them."""
    target, name = labelling.target, scan.source.name
    classes = conversion.readings[target]
    assert isinstance(classes, Levels)
    if scan.contents[target].too_many:
        raise InputError(f"{quote(target)} in {name} has too many labels for classes.")
    sizes = classes.sizes(scan.contents[target].spellings)
    if not sizes.any():
        weighted = (
            f" and a weight above 0 in {quote(labelling.weights)}" if labelling.weights else ""
        )
        raise InputError(f"No row of {name} has a usable label in {quote(target)}{weighted}.")
    labelled = (int(classes.sizes(spellings).sum()) for spellings in scan.piece_labels)
    places = zip(scan.starts.tolist(), pairwise(accumulate(labelled, initial=0)), strict=False)
    parts = [
        Placed(*part, start, range(*ends))
        for part, (start, ends) in zip(scan.parts, places, strict=True)
    ]
    rates = _rates(sizes, sample) if sample else None
    load = scan.loader(conversion.names, conversion.labels)
    found = scan.total(load, _Keeper(conversion, labelling, rates, sample), parts)
    table, rows, lines = _joined(found.kept)
    return KeptRows(
        table.select([name for name in table.names if name not in labelling.names]),
        labelling.labels_of(table),
        labelling.weights_of(table),
        rows,
        lines,
        np.concatenate(found.positions),
        rates,
        parts,
        found.counts,
        found.totals,
        found.unlabelled,
        _joined(found.without_label),
    )


def _joined(parts: Sequence[NumberedRows]) -> NumberedRows:
    tables, rows, lines = zip(*parts, strict=True)
    return NumberedRows(stack(tables), np.concatenate(rows), np.concatenate(lines))


def _rates(sizes: Ints, wanted: int) -> Floats:
    """One rate for all classes, raised for those that would be left with too few rows."""
    least = np.clip(wanted // len(sizes), LEAST_PER_CLASS, max(LEAST_CLASS_SAMPLE))
    return np.minimum(np.maximum(wanted / sizes.sum(), least / np.maximum(sizes, 1)), 1)
