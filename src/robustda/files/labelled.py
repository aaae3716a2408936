"""The labelled rows of a file, with where each came from and what was noticed on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from robustda.analysis.clean_up import Changes
from robustda.core.arrays import Ints
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.data.schema import Feature, Schema, category_feature
from robustda.data.table import Categories, DataColumn, Label, Table
from robustda.files.columns.as_typed import TypedColumns, read_typed
from robustda.files.columns.conversion import Conversion, Days, Numbers
from robustda.files.columns.design import Grouping, guessed_grouping
from robustda.files.columns.roles import (
    EMPTY,
    IDENTIFIER,
    NAMING_ROWS,
    ROW_NAMES,
)
from robustda.files.columns.scan import Scan
from robustda.files.habits import FileHabits
from robustda.files.kept_rows import KeptRows, Labelling
from robustda.files.new_rows import NewRows
from robustda.files.spelling import find_columns
from robustda.files.streamed_rows import FileDataset, FileRows, PieceEncoding
from robustda.model.model import Model


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The rows that have no label. Of a streamed table only the first are here, out of `count`."""

    features: Table
    rows: Ints
    lines: Ints
    identifiers: DataColumn | None
    count: int


class Labelled(KeptRows):
    """A table read for fitting or testing.

    Where `streamed` is true, `dataset` streams every labelled row from the files, and `features`,
    `labels`, `weights`, `groups`, `rows` and `lines` describe a seeded sample of them.

    Attributes
    ----------
    left_out
        The reason for each column that was left out without being asked.
    """

    def __init__(
        self,
        kept: KeptRows,
        labelling: Labelling,
        notices: Sequence[str],
        left_out: dict[str, str],
        scan: Scan,
        conversion: Conversion,
    ) -> None:
        super().__init__(**vars(kept))
        self.labelling, self.notices, self.left_out = labelling, tuple(notices), left_out
        self.groups: Categories | None = None
        self.grouping: Grouping | None = None
        self._scan, self._conversion = scan, conversion
        self._names: dict[str, TypedColumns] = {}

    @property
    def target(self) -> str:
        return self.labelling.target

    @property
    def streamed(self) -> bool:
        return self.rates is not None

    @property
    def changes(self) -> Changes:
        return self._scan.source.changes

    @property
    def line_word(self) -> str:
        return self._scan.source.files[0].line_word

    @property
    def file_names(self) -> Categories | None:
        """Each row's file, where there are several."""
        source = self._scan.source
        if len(source.files) == 1:
            return None
        pieces = np.searchsorted(self._scan.starts[1:], self.rows)
        names = tuple(file.name for file in source.files)
        return Categories(np.array(source.piece_files)[pieces], names)

    @property
    def class_counts(self) -> dict[Label, int]:
        """The rows of each class in the whole input."""
        return dict(zip(self.labels.levels, self.totals.sizes.tolist(), strict=True))

    @cached_property
    def unknowns(self) -> Unknowns:
        table, rows, lines = self.without_label
        names = None if self.identifier is None else self.text_of(self.identifier, rows)
        return Unknowns(table.select(self.features.names), rows, lines, names, self.unlabelled)

    def every_row(self, model: Model) -> NewRows:
        """All rows of the input again, in order, to be scored by a model of these columns."""
        return NewRows(self._scan.source.unfiltered, model)

    @property
    def column_labels(self) -> dict[str, str]:
        """What the file says that the features and the target mean."""
        labels = self._scan.source.files[0].column_labels
        return {
            name: labels[name] for name in (self.target, *self.features.names) if name in labels
        }

    @property
    def identifier(self) -> str | None:
        """A left-out column that names the rows."""
        named = (name for kind in NAMING_ROWS for name, why in self.left_out.items() if why == kind)
        return next(named, None)

    @property
    def identifiers(self) -> Categories | None:
        return None if self.identifier is None else self.text_of(self.identifier, self.rows)

    def text_of(self, name: str, rows: Ints) -> Categories:
        if name not in self._names:
            self._names[name] = self.typed([name], np.union1d(self.rows, self.without_label.rows))
        (column,) = self._names[name].table.columns
        assert isinstance(column, Categories)
        return column[self._names[name].rows.searchsorted(rows)]

    def group_by(self, name: str | None, by_stems: bool = False) -> None:
        """Take the groups from that column, or else from an identifier that repeats in a class."""
        if name is None:
            names = [
                name
                for name, reason in self.left_out.items()
                if reason == IDENTIFIER or (reason == ROW_NAMES and self._scan.contents[name].words)
            ]
            columns = {name: self.text_of(name, self.rows) for name in names}
            self.grouping = guessed_grouping(columns, self.labels.codes, self.features)
            self.notices += (self.grouping.notice,) if self.grouping else ()
        else:
            self.grouping = Grouping(name, by_stems)
        if self.grouping:
            self.groups = self.grouping.groups(self.text_of(self.grouping.column, self.rows))

    def column_named(self, name: str) -> str:
        """As the file spells it."""
        return find_columns([name], self._scan.source.names, self._scan.source.name)[0]

    @property
    def description(self) -> str:
        """How the file was read."""
        mark = {".": ", decimal point", ",": ", decimal comma", None: ""}[self._scan.decimal]
        return self._scan.source.description + mark

    @property
    def source(self) -> dict[str, Any]:
        """What a model should remember, to read new files in the same way."""
        readings = self._conversion.readings
        used = {name: readings[name] for name in (*self.features.names, self.target)}
        labels = self._scan.source.files[0].value_labels
        numbers = {name: how for name, how in used.items() if isinstance(how, Numbers)}
        habits = FileHabits(
            self.target,
            self.labelling.weights,
            self._scan.decimal,
            [name for name, how in used.items() if isinstance(how, Days)],
            {name: how.low for name, how in numbers.items() if how.low is not None},
            {name: how.unit for name, how in numbers.items() if how.unit},
            {name: labels[name] for name in used if name in labels},
            self.grouping and self.grouping.column,
            bool(self.grouping and self.grouping.by_stems),
        )
        return asdict(habits)

    @cached_property
    def dataset(self) -> Dataset:
        """All the labelled rows, ready to be fitted."""
        return self._streaming(self.held) if self.streamed else self.held

    def _streaming(self, held: Dataset) -> Dataset:
        schema = held.schema
        encoding = PieceEncoding(
            self._conversion.select([*schema.names, *self.labelling.names]), schema, self.labelling
        )
        return FileDataset(
            schema,
            held.classes,
            FileRows(encoding, self, held.block, self._scan.source.options.workers),
            has_blanks=not all(map(self._is_complete, schema.names)),
            narrowed=lambda features: self._streaming(held.select(features)),
            groups=self._all_groups,
        )

    @cached_property
    def _all_groups(self) -> Ints | None:
        """Of every labelled row of a streamed table."""
        if self.grouping is None:
            return None
        labels = self._conversion.select(self.labelling.names)
        rows = [
            part.start + 1 + self.labelling.counting(labels.load(part.piece), part.positions)
            for part in self.parts
        ]
        (column,) = self.typed([self.grouping.column], np.concatenate(rows)).table.columns
        assert isinstance(column, Categories)
        return self.grouping.groups(column).codes

    def _is_complete(self, name: str) -> bool:
        if name in self.counts:
            return bool(self.counts[name].sum() == self.totals.sizes.sum())
        return self._scan.contents[name].numbers == self._scan.rows

    @cached_property
    def held(self) -> Dataset:
        """The rows in memory. A sample is encoded as the whole table is, whatever its levels."""
        groups = None if self.groups is None else self.groups.codes.astype(np.intp)
        if not self.streamed:
            return replace(self._held_dataset(), groups=groups)
        schema = Schema(
            tuple(
                category_feature(name, column.levels, self.counts[name])
                if isinstance(column, Categories)
                else Feature(name)
                for name, column in zip(self.features.names, self.features.columns, strict=True)
            )
        )
        classes, labels = np.array(self.labels.levels), self.labels.codes.astype(np.intp)
        return Dataset(
            schema,
            classes,
            ArrayRows(schema.encode(self.features), labels, len(classes), self.weights),
            groups=groups,
        )

    def _held_dataset(self) -> Dataset:
        """Encode the features, and let them share the matrix's memory from then on."""
        data = Dataset.of(self.features, self.labels, self.weights)
        values = data.block.values
        firsts = np.searchsorted(data.schema.owners, range(len(self.features.names)))
        columns = tuple(
            column if isinstance(column, Categories) else values[:, first]
            for column, first in zip(self.features.columns, firsts, strict=True)
        )
        self.features = Table(self.features.names, columns)
        return data

    def typed(self, names: Sequence[str] | None = None, rows: Ints | None = None) -> TypedColumns:
        """Read columns again (by default all), with the unlabelled rows unless `streamed`.

        A feature in which every cell was a number or a blank comes as floats, and any other
        column as categories of its text.
        """
        source = self._scan.source
        if names is None:
            hidden = {name for name in source.unnamed if self.left_out.get(name, EMPTY) == EMPTY}
            names = [n for n in source.names if n not in hidden or n in self._conversion.readings]
        features = set(self.features.names)
        numbers = self._conversion.select([
            name
            for name in names
            if name in features
            and isinstance(self._conversion.readings[name], Numbers)
            and self._scan.contents[name].is_clean
        ])  # fmt: skip
        if rows is None:
            rows = self.rows if self.streamed else np.arange(1, self._scan.rows + 1)
        return read_typed(self._scan, names, rows, numbers)
