"""Dask arrays and frames as runs of rows, and labels or weights cut to match them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask import array
from dask.delayed import Delayed
from numpy.typing import NDArray

from robustda.errors import InputError
from robustda.estimators.inputs import is_lazy, mismatch
from robustda.workers import add, in_tree


@dataclass(frozen=True, eq=False)
class Partitions:
    """Runs of whole rows that are yet to be computed, and their lengths if those are known."""

    parts: list[Delayed]
    lengths: list[int] | None

    @staticmethod
    def of(data: Any) -> Partitions:
        # Optimised apart, X and y would each get their own shuffle, and their own order of rows.
        if is_frame(data):
            return Partitions(data.to_delayed(optimize_graph=False), None)
        if np.isnan(data.shape[1:]).any():
            raise InputError("An array's columns are not counted yet. Call compute_chunk_sizes().")
        rows = data.rechunk(dict.fromkeys(range(1, data.ndim), -1)) if data.ndim > 1 else data
        parts = rows.to_delayed(optimize_graph=False).ravel().tolist()
        return Partitions(parts, None if np.isnan(data.shape[0]) else list(data.chunks[0]))

    def counting(self) -> list[Any]:
        """The lengths, to be computed along with whatever else is wanted."""
        return self.lengths or [task(len, part) for part in self.parts]


def is_frame(data: Any) -> bool:
    """Whether a Dask collection is a frame or a series, not an array."""
    return hasattr(type(data), "map_partitions")


def task(job: Callable[..., Any], *parts: Any) -> Delayed:
    """Data that the job needs go in a `partial`, which Dask does not take apart."""
    return dask.delayed(job, pure=False)(*parts)


def total(summaries: Iterable[Delayed]) -> Delayed:
    return in_tree(summaries, partial(task, add))


def stacked(tasks: Sequence[Delayed], lengths: Sequence[int] | None, empty: NDArray[Any]) -> Any:
    """A Dask array with a chunk from each task, whose rows are like those of `empty`."""
    known: Sequence[float] = lengths or [np.nan] * len(tasks)
    shapes = ((length, *empty.shape[1:]) for length in known)
    chunks = (array.from_delayed(*pair, meta=empty) for pair in zip(tasks, shapes, strict=True))
    return array.concatenate(list(chunks))


def spans(lengths: Sequence[int]) -> list[range]:
    return [range(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def column(data: Any, name: str) -> Partitions:
    """Labels or weights, whether they are Dask's or in memory."""
    if is_lazy(data):
        return Partitions.of(data)
    if data is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    mixed = isinstance(data, list | tuple) and len(set(map(type, data))) > 1
    cells = np.asarray(data, dtype=object if mixed else None)
    if not cells.ndim:
        raise InputError(f"{name} must have an entry for each row of X.")
    # In runs, so that a worker is sent only those that it needs.
    runs = np.array_split(cells, len(cells) // 2**20 + 1)
    return Partitions([dask.delayed(run, traverse=False) for run in runs], list(map(len, runs)))


def matched(
    other: Partitions, its_lengths: Sequence[int], lengths: Sequence[int], name: str
) -> list[Delayed]:
    """Its rows, cut as those of a table with partitions of these lengths."""
    if sum(its_lengths) != sum(lengths):
        raise mismatch(sum(lengths), sum(its_lengths), name)
    if list(its_lengths) == list(lengths):
        return other.parts
    starts, found = np.cumsum([0, *its_lengths]), []
    for span in spans(lengths):
        first = min(int(starts.searchsorted(span.start, "right")) - 1, len(other.parts) - 1)
        last = max(int(starts.searchsorted(span.stop)), first + 1)
        rows = slice(span.start - starts[first], span.stop - starts[first])
        found.append(task(partial(_cut, rows), *other.parts[first:last]))
    return found


def _cut(rows: slice, *parts: Any) -> Any:
    parts = tuple(part for part in parts if len(part)) or parts[:1]
    if isinstance(parts[0], pd.Series | pd.DataFrame):
        return pd.concat(parts).iloc[rows]
    return (parts[0] if len(parts) == 1 else np.concatenate(parts))[rows]


def side_by_side(X: Any, **columns: Any) -> Iterator[tuple[range, Any, *tuple[Any, ...]]]:
    """Each partition of X with its rows of each column. Unknown lengths are counted now."""
    table, others = Partitions.of(X), {k: column(v, k) for k, v in columns.items()}
    lengths, *theirs = dask.compute(*(some.counting() for some in (table, *others.values())))
    cut = map(matched, others.values(), theirs, [lengths] * len(others), others)
    return zip(spans(lengths), table.parts, *cut, strict=True)


@contextmanager
def in_partition(number: int) -> Iterator[None]:
    """Say where a fault is, since its counts and positions are those of one partition."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In partition {number}: {error}") from None
