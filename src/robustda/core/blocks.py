"""Some rows of a table, and running a job over an array in blocks that fit the cache."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.threads import in_threads
from robustda.progress import track

Summary = TypeVar("Summary")

# Larger blocks fall out of the processor's cache; smaller ones spend their time in Python.
BLOCK_CELLS = 2**19
# The numbers that any job holds for a row besides, such as its label, weight and distance.
ROW_CELLS = 4
# Blocks are a multiple of this many rows, which can then be laid end to end in long lines.
TILE = 64
# However many columns there are, a block has enough rows to be worth its p x p summary.
LEAST_BLOCK_ROWS = 1024
# Other jobs take at least this many, so that a wide model is not read anew for every row.
FEWEST_ROWS = 32
BLOCK_COLUMNS = 8192


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows of a table: values (NaN is a blank), class numbers and sample weights.

    Attributes
    ----------
    values : ndarray of shape (n, p)
    labels : ndarray of shape (n,)
        Each row's class, counting from 0.
    weights : ndarray of shape (n,), or None
        None means that each row counts once.
    positions : range, ndarray of shape (n,), or None
        Where the rows stand in the whole table, counting from 0.

    Examples
    --------
    >>> block = Block(np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]), np.array([0, 1, 1]))
    >>> second = block.take(block.labels == 1)
    >>> len(second), second.index.tolist()
    (2, [1, 2])
    >>> second.weighted(np.array([1.0, 0.5])).weights.tolist()
    [1.0, 0.5]
    """

    values: Floats
    labels: Ints
    weights: Floats | None = None
    positions: range | Ints | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def index(self) -> Ints:
        """The positions as an array."""
        where = range(len(self)) if self.positions is None else self.positions
        return np.arange(where.start, where.stop) if isinstance(where, range) else where

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def complete(self) -> Mask:
        """The rows that have no blank or infinite cell."""
        return np.asarray(np.isfinite(self.values).all(axis=1))

    def take(self, rows: slice | Ints | Mask) -> Block:
        """Those rows, with their values as contiguous doubles."""
        where = range(len(self)) if self.positions is None else self.positions
        if not isinstance(rows, slice) and rows.dtype == bool:
            return self.take(np.flatnonzero(rows))
        if isinstance(rows, slice):
            where = where[rows]
        else:
            where = rows + where.start if isinstance(where, range) else where[rows]
        weights = None if self.weights is None else self.weights[rows]
        values = np.ascontiguousarray(take_rows(self.values, rows), dtype=np.float64)
        return Block(values, self.labels[rows], weights, where)

    def columns(self, columns: Ints) -> Block:
        return self.with_values(self.values.take(columns, axis=1))

    def with_values(self, values: Floats) -> Block:
        return Block(values, self.labels, self.weights, self.positions)

    def weighted(self, factors: Floats, values: Floats | None = None) -> Block:
        """The same rows with their weights multiplied, and perhaps with repaired values."""
        weights = factors if self.weights is None else factors * self.weights
        return Block(
            self.values if values is None else values, self.labels, weights, self.positions
        )


def take_rows(values: Floats, rows: slice | Ints | Mask) -> Floats:
    """`values[rows]`, by `take` where that is quicker: it would copy other layouts whole."""
    if isinstance(rows, slice) or rows.dtype == bool or not values.flags.c_contiguous:
        return values[rows]
    return values.take(rows, axis=0)


def join(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    weights = [block.weights for block in blocks if block.weights is not None]
    return Block(
        np.concatenate([block.values for block in blocks]),
        np.concatenate([block.labels for block in blocks]),
        np.concatenate(weights) if weights else None,
        np.concatenate([block.index for block in blocks]),
    )


def block_slices(n_rows: int, width: int, least: int = FEWEST_ROWS) -> list[slice]:
    """`width` counts the numbers that a job holds for each row: its columns, and its classes."""
    step = max(BLOCK_CELLS // (width + ROW_CELLS) // TILE * TILE, least)
    return [slice(start, start + step) for start in range(0, max(n_rows, 1), step)]


def column_slices(n_columns: int) -> list[slice]:
    """For work on each column apart, which would otherwise copy a wide table several times."""
    count = max(-(-n_columns // BLOCK_COLUMNS), 1)
    return [slice(n_columns * j // count, n_columns * (j + 1) // count) for j in range(count)]


def over_slices(
    job: Callable[[slice], Summary],
    n_rows: int,
    width: int,
    name: str | None = None,
    least: int = FEWEST_ROWS,
) -> Summary:
    """The sum of `job` over the blocks of an array, always added in the same order.

    With a name, it shows progress.
    """
    slices = block_slices(n_rows, width, least)
    if len(slices) == 1:
        return job(slices[0])
    parts = in_threads(job, slices)
    return reduce(operator.add, parts if name is None else track(parts, name, len(slices)))


def reduce_block(pass_: Callable[[Block], Summary], block: Block) -> Summary:
    """Run a pass over rows that are in memory, in cache-sized blocks."""
    width = block.values.shape[1] + int(block.labels.max(initial=0))
    return over_slices(
        lambda rows: pass_(block.take(rows)), len(block), width, least=LEAST_BLOCK_ROWS
    )
