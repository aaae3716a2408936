"""A Dask array or frame as `Rows`: passes run where the partitions are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block, Summary
from robustda.core.threads import one_blas_thread
from robustda.data.dataset import MAX_CLASSES, Dataset
from robustda.data.schema import MAX_LEVELS, Feature, Schema, category_feature
from robustda.data.table import Categories, Label
from robustda.errors import InputError
from robustda.estimators import frames, inputs
from robustda.estimators.dask.partitions import (
    Partitions,
    column,
    in_partition,
    is_frame,
    matched,
    spans,
    stacked,
    task,
    total,
)
from robustda.model.streamed import ClassTotals, StreamedRows, reduce_part
from robustda.workers import slices


def dataset(X: Any, y: Any, sample_weight: Any, groups: Any) -> Dataset:
    """Find the classes, the levels and each partition's rows, in one pass."""
    schema, table, labels = inputs.plain_schema(checked(X)), Partitions.of(X), column(y, "y")
    weights = None
    if inputs.is_lazy(sample_weight) or np.ndim(sample_weight):
        weights = column(sample_weight, "sample_weight")
    texts = (task(partial(_TextColumns.of, schema.names), part) for part in table.parts)
    levels, found, lengths, label_lengths, weight_lengths = dask.compute(
        total(texts) if is_frame(X) else None,
        total(task(partial(_Classes.of, k), part) for k, part in enumerate(labels.parts)),
        table.counting(),
        labels.counting(),
        weights and weights.counting(),
    )
    if not sum(lengths):
        raise InputError("X has no rows.")
    if levels is not None:
        schema = levels.schema(schema, sum(lengths), frames.declared_categories(checked(X)))
    columns = [table.parts, matched(labels, label_lengths, lengths, "y")]
    if weights is not None:
        columns.append(matched(weights, weight_lengths, lengths, "sample_weight"))
    elif sample_weight is not None:
        columns.append([task(np.full, length, sample_weight) for length in lengths])
    parts = [_Part(*both) for both in zip(lengths, zip(*columns, strict=True), strict=True)]
    totals = ClassTotals(found.sizes, found.sizes.astype(float), lengths)
    if sample_weight is not None:
        totals = total(
            task(partial(_totals, found.classes, k), *part.cells[1:])
            for k, part in enumerate(parts)
        ).compute()
    present = totals.sizes > 0
    if not present.any():
        raise InputError(inputs.ALL_ZERO)
    classes = found.classes[present]
    totals = replace(totals, sizes=totals.sizes[present], counts=totals.counts[present])
    codes = inputs.group_codes(groups, sum(lengths))
    if codes is not None and weights is not None:
        codes = codes[np.asarray(sample_weight) > 0]
    rows = LazyRows(_Encoding(schema, classes), parts, totals)
    return Dataset(schema, classes, rows, groups=codes)


def checked(X: Any) -> Any:
    """A table in memory with the columns of X, and no rows."""
    if X.ndim != 2 or np.isnan(n_columns(X)) or not n_columns(X):
        raise InputError(
            "X must have rows and a known number of columns. Reshape your data if it is one "
            "column, or call compute_chunk_sizes()."
        )
    return X._meta if is_frame(X) else np.empty((0, n_columns(X)))


def n_columns(X: Any) -> int:
    return len(X.columns) if is_frame(X) else X.shape[1]


@dataclass(frozen=True, eq=False)
class _Classes:
    """The labels that occur, and the rows of each."""

    classes: NDArray[Any]
    sizes: Ints

    @staticmethod
    def of(number: int, y: Any) -> _Classes:
        if not len(y):
            return _Classes(np.empty(0), np.empty(0, np.intp))
        with in_partition(number):
            classes, codes = inputs.encode_labels(y, len(y))
        return _Classes(classes, np.bincount(codes))

    def __post_init__(self) -> None:
        if len(self.classes) > MAX_CLASSES:
            raise InputError(f"y has more than {MAX_CLASSES:,} classes, which is the limit.")

    def __add__(self, other: _Classes) -> _Classes:
        if not (len(self.classes) and len(other.classes)):
            return self if len(self.classes) else other
        both = np.concatenate([self.classes, other.classes])
        classes, codes = inputs.encode_labels(both, len(both))
        sizes = np.bincount(codes, np.concatenate([self.sizes, other.sizes]))
        return _Classes(classes, sizes.astype(np.intp))


@dataclass(frozen=True, eq=False)
class _TextColumns:
    """The values in each column that is not of a number type, and which of those hold text.

    Past the limit on levels, further values are not counted.
    """

    counts: dict[str, Counter[Label]]
    texts: set[str]

    @staticmethod
    def of(names: tuple[str, ...], frame: pd.DataFrame) -> _TextColumns:
        places = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiub"]
        table = frames.table_of(frame.iloc[:, places], [names[j] for j in places])
        counts, texts = {}, set()
        for name, cells in zip(table.names, table.columns, strict=True):
            if isinstance(cells, Categories):
                texts.add(name)
            else:  # Numbers here, but they are levels if another partition has text.
                codes, values = pd.factorize(cells)
                cells = Categories(codes, tuple(values.tolist()))
            found = np.bincount(cells.codes + 1)[1 : MAX_LEVELS + 2].tolist()
            counts[name] = Counter(dict(zip(cells.levels, found, strict=False)))
        return _TextColumns(counts, texts)

    def __add__(self, other: _TextColumns) -> _TextColumns:
        counts = other.counts | self.counts
        for name in self.counts.keys() & other.counts.keys():
            if len(counts[name]) <= MAX_LEVELS:
                counts[name] = counts[name] + other.counts[name]
        return _TextColumns(counts, self.texts | other.texts)

    def schema(self, plain: Schema, n_rows: int, declared: list[bool]) -> Schema:
        features = (
            self._feature(f.name, n_rows, d) if f.name in self.texts else f
            for f, d in zip(plain.features, declared, strict=True)
        )
        return replace(plain, features=tuple(features))

    def _feature(self, name: str, n_rows: int, declared: bool) -> Feature:
        levels = list(self.counts[name])
        if frames.holds_numbers(name, levels, n_rows, declared):
            return Feature(name)
        if len(levels) > MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has more than {MAX_LEVELS:,} different labels, which is the "
                "limit. Leave it out, or group its labels."
            )
        return category_feature(name, levels, np.array(list(self.counts[name].values())))


def _totals(classes: NDArray[Any], number: int, y: Any, sample_weight: Any) -> ClassTotals:
    with in_partition(number):
        weights = inputs.row_weights(sample_weight, len(y))
    return ClassTotals.of(inputs.known_labels(y, classes, len(y)), weights, len(classes))


class _Part(NamedTuple):
    """A partition's length, and its X, y and perhaps weights."""

    length: int
    cells: tuple[Delayed, ...]


def encoded(X: Any, schema: Schema) -> Iterator[tuple[slice, Floats]]:
    """A partition's values, a bounded number of rows at a time."""
    for rows in slices(len(X), len(schema.owners)):
        yield rows, _values(X, schema, rows)


def _values(X: Any, schema: Schema, rows: slice) -> Floats:
    return inputs.new_values(getattr(X, "iloc", X)[rows], schema, "the model")


@dataclass(frozen=True, eq=False)
class _Encoding:
    schema: Schema
    classes: NDArray[Any]

    def reduce(
        self,
        pass_: Callable[[Block], Summary],
        positions: range,
        X: Any,
        y: Any,
        weights: Any = None,
    ) -> Summary:
        """As in memory, rows of weight 0 are not part of the table."""
        if weights is not None:
            weights = np.asarray(weights, dtype=float)
            if not weights.all():
                kept = np.flatnonzero(weights)
                X, y, weights = (getattr(cells, "iloc", cells)[kept] for cells in (X, y, weights))
        if not len(X) == len(y) == len(positions):
            raise InputError("X or y has other rows each time that it is computed. Persist both.")
        labels = inputs.known_labels(y, self.classes, len(y))
        encode, width = partial(_values, X, self.schema), len(self.schema.owners)
        with one_blas_thread(), np.errstate(all="ignore"):
            return reduce_part(pass_, encode, width, labels, weights, positions)

    def weigh(self, weigh: Callable[[Block], Floats], positions: range, *cells: Any) -> Floats:
        found = np.zeros(len(cells[0]))
        if positions:
            kept = np.asarray(cells[2], dtype=float) > 0 if len(cells) > 2 else slice(None)
            found[kept] = np.concatenate(self.reduce(lambda b: [weigh(b)], positions, *cells))
        return found


class LazyRows(StreamedRows):
    """Partitions that are computed again for each pass, by Dask's current scheduler."""

    def __init__(self, encoding: _Encoding, parts: list[_Part], totals: ClassTotals) -> None:
        super().__init__(len(encoding.schema.owners), totals)
        self._encoding = encoding
        self._parts = list(zip(spans(totals.lengths), parts, strict=True))

    def reduce(self, pass_: Callable[[Block], Summary]) -> Summary:
        return total(
            task(partial(self._encoding.reduce, pass_, positions), *part.cells)
            for positions, part in self._parts
            if positions
        ).compute()

    def weights(self, weigh: Callable[[Block], Floats]) -> Any:
        """A Dask array of how much each row counts."""
        tasks = [
            task(partial(self._encoding.weigh, weigh, positions), *part.cells)
            for positions, part in self._parts
        ]
        return stacked(tasks, [part.length for _, part in self._parts], np.empty(0))
