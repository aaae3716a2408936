"""What files and Dask collections share: rows that are loaded part by part for each pass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block, Summary, reduce_block
from robustda.core.rows import Rows
from robustda.workers import in_tree, slices


@dataclass(frozen=True, eq=False)
class ClassTotals:
    """The rows of each class that have any weight, their weight, and those rows in each part."""

    sizes: Ints
    counts: Floats
    lengths: list[int]
    fractional: bool = False

    @staticmethod
    def of(labels: Ints, weights: Floats | None, n_classes: int) -> ClassTotals:
        sizes = np.bincount(labels if weights is None else labels[weights > 0], None, n_classes)
        counts = np.bincount(labels, weights, n_classes).astype(float)
        fractional = weights is not None and bool((weights % 1).any())
        return ClassTotals(sizes, counts, [int(sizes.sum())], fractional)

    def __add__(self, other: ClassTotals) -> ClassTotals:
        sizes, counts = self.sizes + other.sizes, self.counts + other.counts
        fractional = self.fractional or other.fractional
        return ClassTotals(sizes, counts, self.lengths + other.lengths, fractional)


class StreamedRows(Rows):
    def __init__(self, n_columns: int, totals: ClassTotals) -> None:
        super().__init__(n_columns, totals.sizes, totals.counts)
        self._fractional = totals.fractional

    @property
    def sampled(self) -> bool:
        return self._fractional or super().sampled


def reduce_part(
    pass_: Callable[[Block], Summary],
    encode: Callable[[slice], Floats],
    width: int,
    labels: Ints,
    weights: Floats | None,
    positions: range,
) -> Summary:
    """Run a pass over a part, encoding a bounded number of its rows at a time."""

    def block(rows: slice) -> Block:
        some = None if weights is None else weights[rows]
        return Block(encode(rows), labels[rows].astype(np.intp), some, positions[rows])

    return in_tree(reduce_block(pass_, block(rows)) for rows in slices(len(labels), width))
