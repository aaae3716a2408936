"""A table's shape, its sample, and that sample cleaned under each transform that is tried."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustda.candidates.training import Training
from robustda.cleaning.screen import Reading, Screen
from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.classes import scored_rows
from robustda.data.amounts import read_columns, undetected_columns
from robustda.data.dataset import Dataset
from robustda.data.groups import Design
from robustda.data.levels import shaping_columns
from robustda.data.schema import Schema
from robustda.data.spectra import Axis, spectrum_of
from robustda.data.transforms import Transforms
from robustda.data.transforms.preprocessing import Preparation, Preprocessed
from robustda.data.transforms.scales import ColumnScales
from robustda.data.transforms.skew import choose_scales
from robustda.heldout.folds import Folds

# A table is wide with fewer rows for each number column than this, and at least this many of
# those. Then a class's own shape cannot be learnt.
ROWS_PER_COLUMN, LEAST_COLUMNS = 2, 20
# With more number columns than this, nor can a curve for each.
MANY_COLUMNS = 150
# A column with this share of zeros is sparse. It shows too little for a shape, and needs no curve.
SPARSE = 0.9
# Spectra are preprocessed up to this many rows for each column. With more, an ordinary fit learns
# for itself what preprocessing would take out.
SPECTRA_PER_COLUMN = 30
# A shape for each class takes p x p numbers, and each row is scored against each class. These are
# the most of both, with at least this many rows of a class scored.
MOST_SHAPE_CELLS, SEARCH_SCORES, FEWEST_CLASS_ROWS = 1_000_000, 400_000, 10


@dataclass(frozen=True, eq=False)
class Shape:
    """What decides which kinds of rule a table can have, and what the user knows of its dirt."""

    data: Dataset
    blanks: str = "auto"
    certain_labels: bool = False

    @property
    def wide(self) -> bool:
        numbers = len(self.data.schema.number_columns)
        few_rows = numbers >= LEAST_COLUMNS and self.data.rows.n_rows < ROWS_PER_COLUMN * numbers
        return few_rows or self._sparse_columns > max(MANY_COLUMNS, numbers / 2)

    @property
    def very_wide(self) -> bool:
        """Whether it leaves nothing but a linear rule worth trying."""
        many = len(self.data.schema.number_columns) - self._sparse_columns > MANY_COLUMNS
        return self.wide and (many or self.spectrum is not None)

    @cached_property
    def _sparse_columns(self) -> int:
        if len(numbers := self.data.schema.number_columns) <= MANY_COLUMNS:
            return 0
        zeros = (self.data.rows.sample().values == 0).mean(axis=0)
        return int(np.count_nonzero(zeros[numbers] > SPARSE))

    @cached_property
    def spectrum(self) -> Axis | None:
        """The axis of a table of spectra that are few enough to need preprocessing."""
        rows, schema = self.data.rows, self.data.schema
        if rows.n_rows > SPECTRA_PER_COLUMN * len(schema.number_columns):
            return None
        return spectrum_of(schema, rows.sample().values)

    @property
    def random_blanks(self) -> bool:
        return self.blanks == "random"

    @cached_property
    def reads(self) -> Ints | None:
        """The columns of sequencing counts, if the table is of those."""
        found = read_columns(self.data.schema, self.data.rows.sample().values)
        return found if found is not None and self.spectrum is None else None

    def preparation(self, sample: Block, finds_low: bool) -> Preparation:
        """`finds_low` looks for blanks below detection, unless the user has said what they are."""
        schema, rows = self.data.schema, self.data.rows
        low = schema.profile_columns if self.blanks == "low" else np.arange(0)
        found = Preparation(schema, sample, low, self.reads)
        searching = finds_low and self.blanks == "auto" and np.isnan(sample.values).any()
        if not (searching and found.has_logs and self.spectrum is None):
            return found
        worth = (self.data.n_groups or rows.n_rows) / rows.n_rows
        return replace(found, low=undetected_columns(sample, found.amounts, worth))

    @cached_property
    def shaping(self) -> Ints:
        return shaping_columns(self.data.schema, self.data.rows.sample().values)

    def too_many_shapes(self, n_columns: int) -> str | None:
        """Why a shape for each class, in that many columns, is too much."""
        rows, g = self.data.rows, len(self.data.classes)
        if g * min(rows.n_rows, FEWEST_CLASS_ROWS * g) > SEARCH_SCORES:
            return f"{g:,} classes are too many for a shape each"
        if g * n_columns**2 > MOST_SHAPE_CELLS:
            return f"a shape for each of {g:,} classes in {n_columns:,} columns is too large"
        return None


class Source:
    """The sample on which a fit makes its choices.

    Parameters
    ----------
    fixed
        The transforms that the user asked for, or None if they are to be chosen.
    """

    def __init__(
        self, shape: Shape, design: Design | None, sample: Block, fixed: Transforms | None
    ) -> None:
        self.shape, self.sample, self.fixed = shape, sample, fixed
        self.schema: Schema = shape.data.schema
        self.counts: Floats = shape.data.rows.counts if design is None else design.counts
        # Two rows of a class are the fewest that say what its new rows will be like.
        self._scored = scored_rows(sample.labels, len(self.counts), least=2)
        self.folds = Folds.of(self._thinned(sample), design)

    @cached_property
    def given(self) -> Preprocessed:
        if self.fixed is None:
            return self.preparation.start(self.shape.reads is not None)
        return Preprocessed(self.fixed, self.fixed.forward(self.sample.values))

    @cached_property
    def preparation(self) -> Preparation:
        # In a narrow table, the additive rule and the trees learn for themselves what a blank says.
        return self.shape.preparation(self.sample, self.shape.wide)

    @cached_property
    def views(self) -> list[Training]:
        """The columns as given and, if any is skewed and may be transformed, on better scales."""
        data = self.cleaned(self.given)
        if self.fixed is not None:
            return [data]
        rows = (data.screen.weights(data.verdict, Reading.TAILS) > 0) & (data.verdict.clumps == 0)
        values = np.where(data.unknown, np.nan, data.given.values)[rows]
        scales = choose_scales(values, data.labels[rows], self.schema.number_columns)
        return [data, self.cleaned(self.given.then(ColumnScales(scales)))] if scales else [data]

    def cleaned(self, view: Preprocessed, diagonal: bool = False) -> Training:
        """`diagonal` judges rows without the columns' correlations, and bridges spectra's gaps."""
        sample, spectrum = self.sample.with_values(view.values), diagonal and self.shape.spectrum
        screen, verdict = Screen.of(
            sample,
            len(self.counts),
            self.shape.shaping,
            self.folds.worth,
            diagonal,
            spectrum.columns if spectrum else None,
        )
        if (given := self._thinned(sample)) is not sample:
            verdict = screen.verdict(given)
        parts = given, self.counts, self.folds, screen, verdict
        return Training(
            self.schema,
            view.transforms,
            self.fixed is None,
            *parts,
            certain_labels=self.shape.certain_labels,
        )

    def _thinned(self, sample: Block) -> Block:
        return sample if isinstance(self._scored, slice) else sample.take(self._scored)
