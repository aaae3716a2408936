"""A labelled table, encoded and ready to be fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.rows import ArrayRows, MappedRows, Rows
from robustda.data.schema import Schema
from robustda.data.table import Categories, Table
from robustda.errors import InputError

# Scores, costs and the confusion matrix grow with the number of classes, or its square.
MAX_CLASSES = 2_000
# Lighter weights than this are shares, such as those that sum to 1, and not parts of rows.
LEAST_MEAN_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Dataset:
    """The columns, the classes in their order, and rows whose labels are positions in those.

    `groups` has a whole number for each row, such as its subject's, with -1 for a row in none.
    """

    schema: Schema
    classes: NDArray[Any]
    rows: Rows
    groups: Ints | None = field(default=None, kw_only=True)

    @staticmethod
    def of(table: Table, labels: Categories, weights: Floats | None = None) -> Dataset:
        """From a table whose rows all have a label. Unused levels are not classes."""
        schema = Schema.of(table)
        used = np.flatnonzero(np.bincount(labels.codes, minlength=len(labels.levels)))
        recode = np.zeros(len(labels.levels), dtype=np.intp)
        recode[used] = np.arange(len(used))
        rows = ArrayRows(schema.encode(table), recode[labels.codes], len(used), weights)
        return Dataset(schema, np.array([labels.levels[k] for k in used]), rows)

    @property
    def block(self) -> Block:
        """All the rows of a table that is in memory."""
        return self.rows.block if isinstance(self.rows, ArrayRows) else self.rows.collect()

    @property
    def n_groups(self) -> int | None:
        if self.groups is None:
            return None
        return len(np.unique(self.groups[self.groups >= 0])) + int((self.groups < 0).sum())

    def with_rows(self, rows: Rows, schema: Schema | None = None) -> Dataset:
        """The same rows, with other cells or weights."""
        return Dataset(schema or self.schema, self.classes, rows, groups=self.groups)

    def take(self, rows: Ints | Mask) -> Dataset:
        """Those rows of a table in memory. Classes that are left without a row are dropped."""
        block = self.block.take(rows)
        present = np.bincount(block.labels, minlength=len(self.classes)) > 0
        labels = block.labels if present.all() else (present.cumsum() - 1)[block.labels]
        taken = ArrayRows(block.values, labels, int(present.sum()), block.weights)
        groups = None if self.groups is None else self.groups[rows]
        return Dataset(self.schema, self.classes[present], taken, groups=groups)

    def in_order(self, places: Sequence[int]) -> Dataset:
        """A table in memory, with the classes at those positions first to last."""
        block = self.block
        rows = ArrayRows(block.values, np.argsort(places)[block.labels], len(places), block.weights)
        return replace(self, classes=self.classes[list(places)], rows=rows)

    def counted(self) -> Dataset:
        """With sample weights that count rows: shares are scaled up to sum to the rows."""
        rows, total = self.rows, self.rows.counts.sum()
        if (
            not 0
            < total
            < min(rows.n_rows, max(2 * rows.n_classes, LEAST_MEAN_WEIGHT * rows.n_rows))
        ):
            return self
        factor = rows.n_rows / total
        scaled: Rows
        if isinstance(rows, ArrayRows):
            block = _scaled(factor, rows.block)
            scaled = ArrayRows(block.values, block.labels, rows.n_classes, block.weights)
        else:
            scaled = MappedRows(rows, partial(_scaled, factor), rows.n_columns)
            scaled.counts = factor * rows.counts
        return self.with_rows(scaled)

    def select(self, features: Sequence[int]) -> Dataset:
        """Those features alone, given by their positions in the schema."""
        schema, columns = self.schema.select(features)
        if not isinstance(self.rows, ArrayRows):
            narrowed = MappedRows(self.rows, partial(Block.columns, columns=columns), len(columns))
            return self.with_rows(narrowed, schema)
        block = self.rows.block.columns(columns)
        rows = ArrayRows(block.values, block.labels, len(self.classes), block.weights)
        return self.with_rows(rows, schema)

    def complete_rows(self) -> Dataset:
        """The rows without a blank, for the methods that refuse blanks. No class may be lost."""
        counts, blanks = self.rows.reduce(partial(_tally_complete, len(self.classes))).T
        if not blanks.any():
            return self
        if not counts.all():
            name = self.classes.tolist()[counts.argmin()]
            raise InputError(f"Class {name!r} has no row without a blank.")
        if isinstance(self.rows, ArrayRows):
            return self.take(self.rows.block.complete)
        rows = MappedRows(self.rows, _without_blanks, self.rows.n_columns)
        rows.counts = counts
        return self.with_rows(rows)


def _scaled(factor: float, block: Block) -> Block:
    return block.weighted(np.full(len(block), factor))


def _without_blanks(block: Block) -> Block:
    return block.weighted(block.complete.astype(float))


def _tally_complete(n_classes: int, block: Block) -> Floats:
    """(classes, 2): the weight of the complete rows, and of the others."""
    cells = 2 * block.labels.astype(np.intp) + ~block.complete
    return np.bincount(cells, block.weights, 2 * n_classes).reshape(-1, 2).astype(float)
