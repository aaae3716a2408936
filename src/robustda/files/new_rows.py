"""Read rows for a fitted model: the columns' types come from the model, not from the file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import LEAST_BLOCK_ROWS
from robustda.data.regridding import regridded
from robustda.data.schema import Schema, unseen_notice
from robustda.data.table import Categories, Label, Table
from robustda.errors import InputError
from robustda.files.cells import is_number, read_cell
from robustda.files.columns.conversion import Conversion, Numbers, Reading
from robustda.files.columns.labels import category_levels, known_levels
from robustda.files.columns.scan import Scan
from robustda.files.formats.pieces import HeldPiece, Piece
from robustda.files.habits import FileHabits
from robustda.files.options import ReadOptions
from robustda.files.rows.choice import RowChoice
from robustda.files.sources import Source
from robustda.files.spelling import find_columns
from robustda.files.writing import NumberText
from robustda.model.model import Model
from robustda.output import PathLike
from robustda.text.spelling import fold
from robustda.text.words import counted, first_few, quote
from robustda.workers import Result, slices

# Larger batches use more threads. On a file of outliers, four times this doubled the peak memory.
_BATCH_CELLS = 500_000
_TRUTHS = {"true": 1.0, "false": 0.0}  # For a model that was fitted on booleans as numbers.


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows: every input column as typed, and the model's encoded values.

    `by` gives each row's position in `NewRows.by_levels`, or -1 for a blank.
    """

    columns: list[pl.Series]
    values: Floats
    by: Ints | None = None


@dataclass(frozen=True, eq=False)
class _Batching:
    """How a piece becomes batches. It can be pickled."""

    conversion: Conversion
    schema: Schema
    passed: list[str]
    clean: set[str]
    as_numbers: bool
    width: int
    by: Conversion

    def load(self, piece: Piece) -> tuple[dict[str, pl.Series], Table, Table]:
        cells = piece.load(self.passed, set(self.passed)) if self.passed else None
        numbers = self.conversion.readings.keys() - self.conversion.labels
        # Numbers in text are parsed faster from the file. Stored ones need not be read twice.
        if (
            cells
            and len(self.passed) > 1
            and all(cells.columns[name].dtype.is_numeric() for name in numbers)
        ):
            piece = HeldPiece(cells)
        by = self.by.load(piece) if self.by.names else Table((), ())
        return dict(cells.columns) if cells else {}, self.conversion.load(piece), by

    def apply(
        self,
        job: Callable[[Batch], Result],
        _: Piece,
        loaded: tuple[dict[str, pl.Series], Table, Table],
    ) -> Iterator[Result]:
        columns, table, by = loaded
        for name, values in zip(table.names, table.columns, strict=True):
            if name in self.clean and columns[name].dtype == pl.String:
                if self.as_numbers:
                    columns[name] = pl.Series(np.asarray(values), nan_to_null=True)
                else:
                    columns[name] = NumberText(columns[name])
        table = Table(self.schema.needed.names, table.columns)
        for rows in slices(
            len(table), self.width, max(_BATCH_CELLS // self.width, LEAST_BLOCK_ROWS)
        ):
            part = [columns[name][rows] for name in self.passed]
            codes = (column.codes[rows] for column in by.columns if isinstance(column, Categories))
            yield job(Batch(part, self.schema.encode(table.take(rows)), *codes))


class NewRows:
    """The rows of a file, a folder, a pattern of files or standard input, read for a model.

    Making one reads the input once, so that a fault is found before anything is written.

    Parameters
    ----------
    by
        A column of labels to be read beside the model's.
    copy
        Whether each batch has the input's columns as typed, or the name of the one that it has.
    choice
        Any metadata to join.
    """

    def __init__(
        self,
        path: PathLike | Source,
        model: Model,
        options: ReadOptions | None = None,
        *,
        by: str | None = None,
        copy: bool | str = True,
        choice: RowChoice | None = None,
    ) -> None:
        self._n_classes = len(model.classes)
        if not isinstance(path, Source):
            options = replace(options or ReadOptions(), keep_blank_rows=True)
            path = (choice or RowChoice()).open(path, options, expected_columns(model))
        self.source = source = replace(path, options=replace(path.options, stream_above=0))
        grouping = find_columns([] if by is None else [by], source.names, source.name)
        only = find_columns([copy] if isinstance(copy, str) else [], source.names, source.name)
        self.schema, regridding = regridded(model.schema, source.names)
        self.names = self._match(needed := self.schema.needed, grouping + only)
        pairs = zip(self.names, needed.features, strict=True)
        labels = {name for name, feature in pairs if feature.levels is not None}
        spare = [name for name in source.unnamed if name not in self.names]
        self._scan = scan = Scan(source, [*self.names, *spare], labels)
        readings, notices = model_readings(scan, self.names, needed, model)
        self._conversion, self._by = Conversion(readings), Conversion({})
        self.by_levels: tuple[Label, ...] = ()
        for name in grouping:
            content = Scan(source, grouping, grouping).contents[name]
            levels, said = category_levels(name, content, source.options)
            self._by, self.by_levels, notices = (
                Conversion({name: levels}),
                levels.levels,
                notices + said,
            )
        empty = {n for n in spare if not scan.contents[n].numbers + scan.contents[n].words}
        self._passed = [name for name in source.names if copy and name not in empty]
        if isinstance(copy, str):
            self._passed = only
        self.count = scan.rows
        self.notices = [*source.notices, *regridding, *notices]

    def _match(self, schema: Schema, others: Sequence[str]) -> list[str]:
        source, wanted = self.source, schema.names
        if schema.named or set(wanted) <= set(source.names):
            return find_columns(wanted, source.names, source.name)
        names = [name for name in source.names if name not in (*source.unnamed, *others)]
        if len(names) != len(wanted):
            raise InputError(
                f"The model was fitted on {counted(len(wanted), 'column')} without names, and "
                f"{source.name} has {len(names)}. Give just those columns, in the same order, or "
                f"name them {wanted[0]} to {wanted[-1]}."
            )
        return names

    @property
    def headings(self) -> list[str]:
        """The names as typed. Only the first may be empty, as R leaves it."""
        typed = [self.source.headings[name] for name in self._passed]
        return (
            typed[:1] + [text or name for text, name in zip(typed, self._passed, strict=True)][1:]
        )

    def map(self, job: Callable[[Batch], Result], as_numbers: bool = False) -> Iterator[Result]:
        """Do a job on each batch in order. `as_numbers` gives clean number features as floats."""
        contents, source, passed = self._scan.contents, self.source, set(self._passed)
        clean = {
            name
            for name, how in self._conversion.readings.items()
            if name in passed and isinstance(how, Numbers) and contents[name].is_clean
        }
        width = max(len(self.schema.needed.owners), self._n_classes)
        batching = _Batching(
            self._conversion, self.schema, self._passed, clean, as_numbers, width, self._by
        )
        use = partial(batching.apply, job)
        return source.options.workers.chain(
            batching.load, use, source.pieces, f"Scoring {source.name}"
        )


def expected_columns(model: Model) -> dict[str, bool]:
    return {feature.name: feature.levels is None for feature in model.schema.needed.features}


def value_labels(scan: Scan, name: str, remembered: Mapping[str, str]) -> dict[str, str]:
    """The labels of a column's codes, by the file that the model was fitted on and by this one."""
    return {**remembered, **scan.source.files[0].value_labels.get(name, {})}


def model_readings(
    scan: Scan, names: Sequence[str], schema: Schema, model: Model
) -> tuple[dict[str, Reading], list[str]]:
    """Decide how to read the columns that stand, in order, for the schema's features."""
    habits = FileHabits.of(model.source)
    readings: dict[str, Reading] = {}
    notices = []
    for name, feature in zip(names, schema.features, strict=True):
        content = scan.contents[name]
        labels = value_labels(scan, name, habits.value_labels.get(feature.name, {}))
        if feature.levels is not None:
            readings[name], unseen = known_levels(content, feature.levels, labels)
            if unseen and feature.levels:
                notices.append(unseen_notice(name, unseen))
        elif feature.name in habits.dates:
            readings[name] = scan.dates_of(name)
        else:
            words = {
                fold(label): read_cell(code)[0]
                for code, label in labels.items()
                if not is_number(label)
            }
            low, unit = habits.low.get(feature.name), habits.units.get(feature.name, "")
            numbers = Numbers(scan.decimal_of(name, habits.decimal), low, unit, _TRUTHS | words)
            readings[name], unread = numbers, scan.unread(content, numbers)
            if unread > 4 and unread == content.words + content.numbers:
                raise InputError(
                    f"The model needs numbers in column {quote(name)}, but {scan.source.name} has "
                    f"only text there, such as {scan.shown(content.strays[0])}."
                )
    return readings, first_few(notices) + scan.number_notices(readings)
