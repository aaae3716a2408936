"""A table's cells as its markers are tested, which for amounts is apart from each row's total.

Dilution and sequencing depth move every column of a row together. Left in, they make each column
look like a marker. Whether the total is biology only the user knows, so it is tested on its own.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustda.analysis.markers.ranking import LEVEL, Ranking, rank
from robustda.candidates.source import Shape
from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.columns.spread import column_medians
from robustda.data.amounts import PROFILE_COLUMNS
from robustda.data.dataset import Dataset
from robustda.data.schema import Feature, Schema
from robustda.data.transforms import Transforms
from robustda.data.transforms.preprocessing import Preparation, acts_on_rows
from robustda.data.transforms.whole_rows import Logs, Normalised
from robustda.model.codes import without_codes
from robustda.model.recipe import Flexible, Recipe
from robustda.text.words import counted, listed, p_equals

# Rows differ in their dilution if normalising narrows this share of the columns.
NARROWED = 2 / 3


@dataclass(frozen=True, eq=False)
class Profile:
    """The table without its codes, and the steps before its columns are tested. None takes logs."""

    data: Dataset
    steps: Transforms
    counts: bool
    seed: int

    @staticmethod
    def of(data: Dataset, recipe: Recipe, seed: int, fitted: Transforms | None = None) -> Profile:
        """`fitted` are the steps of a rule on all the columns, which spectra are tested after."""
        data, asked = without_codes(data, recipe)[1], recipe.flexible or Flexible()
        shape, sample = Shape(data, asked.blanks), data.rows.sample()
        many = shape.wide or len(data.schema.profile_columns) >= PROFILE_COLUMNS
        found = shape.preparation(sample, many)
        if acts_on_rows(asked.transforms):
            steps = found.named(str(asked.transforms)).transforms
        elif shape.spectrum is not None and fitted is not None:
            steps = fitted
        else:
            amounts = asked.transforms == "auto" and many and shape.spectrum is None
            steps = found.start(amounts and (shape.reads is not None or _diluted(found))).transforms
        # Logs change no rank, and a fold change is of the amounts themselves.
        last = len(steps.steps) - bool(steps.steps and isinstance(steps.steps[-1], Logs))
        return Profile(data, Transforms(steps.steps[:last]), shape.reads is not None, seed)

    @property
    def covariates(self) -> list[str]:
        return [feature.name for feature in self.data.schema.features if feature.covariate]

    @property
    def total_name(self) -> str:
        return "sequencing depth" if self.counts else "overall level"

    @cached_property
    def totals(self) -> Floats | None:
        """Each row's dilution, if the rows are normalised."""
        if (step := self.steps.find(Normalised)) is None:
            return None
        return step.dilutions(np.asarray(self.data.block.values[:, step.columns], float))[:, 0]

    @cached_property
    def total(self) -> Ranking | None:
        """The test of those, as one column."""
        if self.totals is None:
            return None
        schema, block = self.data.schema, self.data.block
        features = Feature(self.total_name), *(f for f in schema.features if f.covariate)
        cells = np.column_stack([self.totals, block.values[:, schema.covariate_columns]])
        return rank(Schema(features), block.with_values(cells), self.data.groups, self.seed)

    @property
    def total_differs(self) -> bool:
        return self.total is not None and self.total.p_values[0] <= LEVEL

    @cached_property
    def block(self) -> Block:
        block = self.data.block
        return self.steps.of_block(block.with_values(np.asarray(block.values, dtype=float)))

    @cached_property
    def ranking(self) -> Ranking:
        block = self._thinned() if self.counts and self.total_differs else self.block
        return rank(self.data.schema, block, self.data.groups, self.seed)

    def _thinned(self) -> Block:
        """With reads drawn down to the shallowest class's depth, since depth finds rare ones."""
        block, step = self.data.block, self.steps.find(Normalised)
        assert step is not None
        assert self.totals is not None
        depths = np.array(
            [np.median(self.totals[block.labels == k]) for k in range(len(self.data.classes))]
        )
        values = np.array(block.values, dtype=float)
        cells = values[:, step.columns]
        reads = np.where((cells > 0) & (cells < 2**53), cells, 0).astype(np.int64)
        kept = np.random.default_rng(self.seed).binomial(
            reads, depths.min() / depths[block.labels, None]
        )
        values[:, step.columns] = np.where(reads > 0, kept, cells)
        return self.steps.of_block(block.with_values(values))

    def verdict(self) -> str:
        found, rate = self.ranking.findings, f"at a false discovery rate of {LEVEL:.0%}"
        if self.total is not None:
            rate += ", after normalising"
        if self.covariates:
            rate += (
                f"{',' if self.total is None else ' and'} allowing for {listed(self.covariates)}"
            )
        if not found:
            return f"No column differs between the classes {rate}."
        total = counted(len(self.ranking.columns), "column")
        return (
            f"{found:,} of {total} {'differs' if found == 1 else 'differ'} between the classes "
            f"{rate}."
        )

    def total_sentence(self) -> str:
        assert self.total is not None
        p_value, label = self.total.p_values[0], self.data.classes[self.total.highest[0]]
        test = p_equals(p_value)
        if not self.total_differs:
            return f"The samples' {self.total_name} does not differ between the classes ({test})."
        return (
            f"The samples' {self.total_name} is {self.total.fold_change[0]:.2f} times as high in "
            f"class {label} as in the rest ({test})."
        )


@np.errstate(all="ignore")
def _diluted(found: Preparation) -> bool:
    """Whether the rows' amounts move together. If not, a median ratio would only add noise."""
    if not found.has_logs:
        return False
    cells = found.sample.values[:, found.amounts]
    logs = np.log(np.where(cells > 0, cells, np.nan))
    given, normalised = (
        np.nan_to_num(np.abs(own - column_medians(own))).sum(axis=0)
        for own in (logs, logs - np.log(found.normaliser.dilutions(cells)))
    )
    return bool(np.mean(normalised < given) > NARROWED)
