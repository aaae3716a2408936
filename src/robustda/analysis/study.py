"""What `robustda fit` finds, as one result from which every output is made."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from robustda.analysis.diagnosis.verdicts import Diagnosis
from robustda.analysis.explanation.equation import Equation, equation
from robustda.analysis.explanation.reasons import Reasons, typical_reasons
from robustda.analysis.markers import SizeResult, by_size
from robustda.analysis.ranking import Ranking, rank
from robustda.analysis.robustness import Verdict, robustness
from robustda.analysis.stepwise import Selection
from robustda.analysis.tables.effects import closest_pair
from robustda.analysis.unknowns import Classified
from robustda.analysis.validation.cross_validation import Plan
from robustda.analysis.validation.held_out_scores import HeldOutScores
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.overfitting import flattered_scores
from robustda.analysis.validation.rivals import (
    CLASSICAL,
    refuses_blanks,
)
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.estimate import SET_ASIDE
from robustda.data.dataset import Dataset
from robustda.data.table import Categories, DataColumn, Label
from robustda.model.codes import without_codes
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.model.wide import is_wide
from robustda.model.wide.description import searched_wide
from robustda.text.terminal import clip


@dataclass(frozen=True, eq=False)
class Provenance:
    """Where the rows came from. The arrays have an entry for each row of `Study.data`.

    `rows` counts data rows from 1, and `lines` is where each stands in its file.
    """

    rows: Ints
    lines: Ints
    line_word: str = "row"
    name: str = ""
    target: str = ""
    description: str = ""
    notices: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    unlabelled: int = 0
    sampled: bool = False
    command: str = ""
    file_names: Categories | None = None
    identifier: str | None = None
    identifiers: DataColumn | None = None
    column_labels: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Study:
    """A fitted rule, its rivals, how well they do, and which rows to check.

    Attributes
    ----------
    whole, data
        All the rows, and those in memory: the same, unless the table is streamed and sampled.
        Both have the selected columns only.
    models
        The chosen method first. `validation.failures` says why a rival is missing.
    other_form
        The name in `validation.scores` of the chosen method's quadratic rule (or linear rule, if
        the quadratic one was chosen), where that was asked for.
    test
        The models' results on a separate table.
    unknowns
        The rows that have no label, if there are any.
    retest
        The recipe as it was given, and a function that validates others on the same folds.
    """

    source: Provenance
    whole: Dataset
    data: Dataset
    models: dict[str, Model]
    validation: Validation
    diagnosis: Diagnosis
    selection: Selection | None = None
    other_form: str | None = None
    notices: tuple[str, ...] = ()
    test: Validation | None = None
    unknowns: Classified | None = None
    plan: Plan = field(default_factory=Plan)
    unselected: Dataset | None = None

    @property
    def candidates(self) -> Dataset:
        """`data` with all its columns, chosen or not."""
        return self.unselected or self.data

    @cached_property
    def held_out_scores(self) -> dict[str, HeldOutScores]:
        """By method, where held-out rows fall. Empty unless the training scores would flatter."""
        return flattered_scores(self.candidates, self.models, self.plan, self.validation)

    @cached_property
    def ranking(self) -> Ranking | None:
        """Of the columns, if they are too many to go through one by one."""
        data, recipe = self.candidates, self.model.settings.recipe
        if not (is_wide(data) or searched_wide(self.model) or recipe.max_columns):
            return None
        if self.plan.select:
            block = without_codes(data, self.plan.select)[1].block
        else:
            block = self.model.transforms.of_block(data.block)
        return rank(data.schema, block, self.plan.groups, self.plan.scheme.seed)

    @cached_property
    def by_size(self) -> list[SizeResult]:
        """For a sparse rule, the hit ratio with other numbers of columns."""
        if self.plan.select is None or not self.plan.select.max_columns:
            return []
        return by_size(self.candidates, self.plan.select, self.plan, self.validation)

    retest: tuple[Recipe, Callable[[dict[str, Recipe]], Validation]] | None = None

    @property
    def method(self) -> str:
        return next(iter(self.models))

    @property
    def model(self) -> Model:
        return self.models[self.method]

    @property
    def classical(self) -> Model | None:
        return self.models.get(CLASSICAL)

    @property
    def richer(self) -> bool:
        """Whether a flexible fit left the linear rule in the columns as they are."""
        return is_richer(self.model)

    @cached_property
    def robustness(self) -> Verdict:
        return robustness(self)

    @cached_property
    def equation(self) -> Equation | None:
        return equation(self.model, self.data.block.values)

    @cached_property
    def reasons(self) -> Reasons:
        """Of a sample of the rows, for the columns' importance."""
        return typical_reasons(self.model, self.data.block)

    @property
    def class_counts(self) -> dict[Label, int]:
        return dict(zip(self.whole.classes.tolist(), self.whole.rows.sizes.tolist(), strict=True))

    @cached_property
    def row_weights(self) -> Floats:
        """How much each row of `data` counted. NaN where the method could not take its blanks."""
        block, weigh = self.data.block, self.model.weigh
        weights = np.full(len(block), np.nan)
        used: Mask = np.ones(len(block), dtype=bool)
        if refuses_blanks(self.model.settings.recipe):
            used = block.complete
        weights[used] = weigh(block if used.all() else self.data.take(used).block)
        return weights

    @property
    def rows_set_aside(self) -> Ints:
        return np.flatnonzero(self.row_weights < SET_ASIDE)

    @property
    def set_aside(self) -> int:
        return len(self.rows_set_aside)

    @cached_property
    def separations(self) -> dict[str, Floats]:
        """By method, the Mahalanobis distance between each pair of centres, held out if need be."""
        fits: Mapping[str, HeldOutScores | Model] = self.held_out_scores or self.models
        return {name: each.separations for name, each in fits.items()}

    @property
    def least_separations(self) -> dict[str, float]:
        """By method, the distance between the two closest centres."""
        return {name: float(gaps[closest_pair(gaps)]) for name, gaps in self.separations.items()}

    def where(self, i: int) -> str:
        """Row i of `data`, as its owner knows it."""
        source, known = self.source, []
        if source.identifiers is not None:
            known.append(entries(source.identifiers, np.array([i]))[0])
        if source.file_names is not None:
            file = entries(source.file_names, np.array([i]))[0]
            known.append(f"{file} {source.line_word} {source.lines[i]}")
        shown = ", ".join(clip(part, 48) for part in known if part is not None)
        return f"row {source.rows[i]}" + (f" ({shown})" if shown else "")

    def suspects(self, limit: int | None = None) -> dict[str, list[Any]]:
        """The rows to check, worst first, as columns."""
        source, rows = self.source, self.diagnosis.worst(limit)
        columns: dict[str, Any] = {"row": source.rows}
        if source.file_names is not None:
            columns["file"] = source.file_names
        if source.line_word != "row" or source.file_names is not None:
            columns["line"] = source.lines
        if source.identifiers is not None:
            columns["id"] = source.identifiers
        columns["label"] = Categories(self.data.block.labels, tuple(self.data.classes.tolist()))
        columns |= self.diagnosis.columns()
        return {name: entries(column, rows) for name, column in columns.items()}


def entries(column: Any, rows: Ints | slice) -> list[Any]:
    """Plain values, with None for a blank."""
    if isinstance(column, Categories):
        return [column.levels[k] if k >= 0 else None for k in column.codes[rows].tolist()]
    return [None if value != value else value for value in column[rows].tolist()]


def is_richer(model: Model) -> bool:
    flexible = model.settings.recipe.flexible is not None
    return flexible and (model.form != "linear" or bool(model.formulas))
