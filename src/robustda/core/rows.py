"""Labelled rows as methods see them: passes over blocks, and a bounded sample."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import BLOCK_CELLS, Block, Summary, column_slices, join, reduce_block

# Up to this many columns a p x p matrix is cheap, however few the rows.
NARROW = 256
# The standard sample: more rows make steadier choices, and a slower fit.
SAMPLE_ROWS = 1500
SAMPLE_ROWS_PER_COLUMN = 15
# Past this many cells it has fewer rows for each column, but never under the second number.
SAMPLE_CELLS, LEAST_ROWS_PER_COLUMN = 2_500_000, 3
LEAST_CLASS_SAMPLE = (10, 100)  # with very many classes, and with few


def by_columns(job: Callable[[Floats], Floats], values: Floats) -> Floats:
    """A job that treats each column apart, with the columns last in its result."""
    parts = [job(values[:, columns]) for columns in column_slices(values.shape[1])]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


class Rows(ABC):
    """A labelled table, wherever it lives.

    A pass maps a block to a summary, and summaries merge with `+`. Passes can be pickled, and
    are never given an empty block.

    Attributes
    ----------
    n_rows, n_columns, n_classes : int
    sizes : ndarray of shape (g,)
        The rows in each class.
    counts : ndarray of shape (g,)
        The sum of their sample weights.

    Examples
    --------
    A method is handed its rows. Here they are made from arrays, and a pass sums the columns.

    >>> rows = ArrayRows(np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]), np.array([0, 1, 1]), 2)
    >>> rows.sizes.tolist(), len(rows.sample())
    ([1, 2], 3)
    >>> rows.reduce(lambda block: block.values.sum(axis=0)).tolist()
    [9.0, 12.0]
    """

    in_memory = False

    def __init__(self, n_columns: int, sizes: Ints, counts: Floats | None = None) -> None:
        self.n_columns = n_columns
        self.n_classes = len(sizes)
        self.n_rows = int(sizes.sum())
        self.sizes = sizes
        self.counts = sizes.astype(float) if counts is None else counts
        self._standard_sample: Block | None = None

    @property
    def wide(self) -> bool:
        """Whether the rows themselves are smaller than a p x p matrix."""
        return self.n_columns > max(self.n_rows, NARROW, min(self.counts.sum(), SAMPLE_ROWS))

    @property
    def larger_than_sample(self) -> bool:
        return bool((self._standard_sizes() < self.counts).any())

    @property
    def sampled(self) -> bool:
        """Whether the standard sample is anything less than the table itself."""
        return self.larger_than_sample

    @abstractmethod
    def reduce(self, pass_: Callable[[Block], Summary]) -> Summary:
        """The sum of the pass over all blocks, in the order of the rows."""

    def changed(self, change: Callable[[Block], Block]) -> Rows:
        """The same rows and weights with other values, at the cost of no further pass."""
        rows = MappedRows(self, change, self.n_columns)
        if self._standard_sample is not None:
            rows._standard_sample = change(self._standard_sample)
        return rows

    def collect(self) -> Block:
        """All rows as one block."""
        return join(self.reduce(_listed))

    def sample(self, rows_per_class: float | Floats | None = None) -> Block:
        """About that many rows of each class, unweighted and sorted by class.

        A row of weight 2 is drawn twice as often, or twice. The draw depends on the rows'
        positions alone, not on how they are split into blocks. The default is the standard
        sample: all of a small table, and a large one in proportion with a floor for rare classes.
        """
        if rows_per_class is None:
            if self._standard_sample is None:
                self._standard_sample = self.sample(self._standard_sizes())
            return self._standard_sample
        # Weights under 1 are scaled up, so that they do not thin a class out.
        whole = np.maximum(self.counts, self.sizes)
        rates = np.minimum(whole, rows_per_class) / np.maximum(self.counts, 1e-300)
        drawn = self._draw(rates, whole <= rows_per_class)
        missed = (np.bincount(drawn.labels, minlength=self.n_classes) == 0) & (self.counts > 0)
        if (missed & (whole > rows_per_class)).any():
            return self.sample(rows_per_class * np.where(missed, 4.0, 1.0))
        return drawn

    def _standard_sizes(self) -> Floats:
        whole = np.maximum(self.counts, self.sizes)
        p = self.n_columns
        affordable = max(SAMPLE_CELLS // max(p, 1), LEAST_ROWS_PER_COLUMN * p)
        wanted = max(SAMPLE_ROWS, min(SAMPLE_ROWS_PER_COLUMN * p, affordable))
        if self.wide:
            wanted = max(NARROW, self.n_rows)
        if whole.sum() <= 2 * wanted:
            return whole
        least = np.clip(4 * wanted // self.n_classes, *LEAST_CLASS_SAMPLE)
        return np.maximum(wanted * self.counts / self.counts.sum(), least)

    def _draw(self, rates: Floats, whole: Mask) -> Block:
        drawn = join(self.reduce(partial(_drawn, rates, whole)))
        return drawn.take(np.argsort(drawn.labels, kind="stable"))


def _listed(block: Block) -> list[Block]:
    return [block]


def _drawn(rates: Floats, whole: Mask, block: Block) -> list[Block]:
    rows = draw_rows(rates, whole, block)
    return [Block(block.values, block.labels, None, block.positions).take(rows)]


def _scrambled(positions: Ints) -> Ints:
    """A 32-bit hash of each position, which follows no period in the data (MurmurHash3's mixer)."""
    bits = positions.astype(np.uint32) + np.uint32(1)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits ^= bits >> np.uint32(shift)
        bits *= np.uint32(factor)
    return bits


def draw_rows(rates: Floats, whole: Mask, block: Block) -> Ints:
    """The rows of a block that fall in a sample at these rates by class, with any repeats."""
    if block.weights is None and whole.all():
        return np.arange(len(block))
    turns = _scrambled(block.index)
    if block.weights is None and rates.max() < 1:
        rows = np.flatnonzero(turns < np.uint32(rates.max() * 2**32))
    else:
        rows = np.arange(len(block))
    labels = block.labels[rows]
    expected = rates[labels] if block.weights is None else rates[labels] * block.weights[rows]
    threshold = np.where(whole[labels], 0.5, turns[rows] / 2**32)
    return np.repeat(rows, np.ceil(expected - threshold).astype(np.intp))


class ArrayRows(Rows):
    """Rows held in memory. The values are never copied whole, nor written to."""

    in_memory = True

    def __init__(
        self, values: Floats, labels: Ints, n_classes: int, weights: Floats | None = None
    ) -> None:
        self.block = Block(values, labels, weights, range(len(labels)))
        counts = None if weights is None else np.bincount(labels, weights, n_classes).astype(float)
        super().__init__(values.shape[1], np.bincount(labels, minlength=n_classes), counts)

    @property
    def sampled(self) -> bool:
        weights = self.block.weights
        fractional = weights is not None and bool((weights % 1).any())
        return fractional or super().sampled

    def reduce(self, pass_: Callable[[Block], Summary]) -> Summary:
        return reduce_block(pass_, self.block)

    def changed(self, change: Callable[[Block], Block]) -> Rows:
        if self.larger_than_sample and self.block.values.size > BLOCK_CELLS:
            return super().changed(change)
        values = change(self.collect()).values
        return ArrayRows(values, self.block.labels, self.n_classes, self.block.weights)

    def collect(self) -> Block:
        return self.block.take(slice(None))

    def _draw(self, rates: Floats, whole: Mask) -> Block:
        rows = draw_rows(rates, whole, self.block)
        rows = rows[np.argsort(self.block.labels[rows], kind="stable")]
        return Block(self.block.values, self.block.labels).take(rows)


class MappedRows(Rows):
    """Other rows, changed block by block as they are read."""

    def __init__(self, rows: Rows, change: Callable[[Block], Block], n_columns: int) -> None:
        super().__init__(n_columns, rows.sizes, rows.counts)
        self.in_memory = rows.in_memory
        self._rows = rows
        self._change = change

    @property
    def sampled(self) -> bool:
        return super().sampled or self._rows.sampled

    def reduce(self, pass_: Callable[[Block], Summary]) -> Summary:
        return self._rows.reduce(partial(_changed, self._change, pass_))


def _changed(
    change: Callable[[Block], Block], pass_: Callable[[Block], Summary], block: Block
) -> Summary:
    return pass_(change(block))
