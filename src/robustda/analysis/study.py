"""The whole job of `robustda fit`, as one result from which every output is made."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from robustda.analysis.diagnosis.suspects import diagnose
from robustda.analysis.diagnosis.verdicts import Diagnosis
from robustda.analysis.explanation.equation import Equation, equation
from robustda.analysis.explanation.reasons import Reasons, typical_reasons
from robustda.analysis.markers import SizeResult, by_size
from robustda.analysis.ranking import Ranking, rank
from robustda.analysis.robustness import Verdict, robustness
from robustda.analysis.sparse import choose_columns, tempered
from robustda.analysis.stepwise import Selection
from robustda.analysis.tables.effects import closest_pair
from robustda.analysis.unknowns import Classified
from robustda.analysis.validation.cross_validation import Plan, validate
from robustda.analysis.validation.flattery import flattered_scores
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.permutations import with_permutations
from robustda.analysis.validation.places import HeldOutScores
from robustda.analysis.validation.rivals import (
    CLASSICAL,
    PAPERS,
    QUADRATIC,
    complete_enough,
    narrowed,
    quietly,
    refuses_blanks,
    usable,
    with_rivals,
)
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.estimate import SET_ASIDE
from robustda.errors import InputError
from robustda.model.dataset import Dataset
from robustda.model.fit import check_classes, fit
from robustda.model.flexible import has_shapes
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.model.table import Categories, Column, Label
from robustda.model.transforms.missing_codes import code_notices, without_codes
from robustda.model.wide import is_wide
from robustda.model.wide.description import searched_wide
from robustda.progress import track
from robustda.text.terminal import clip
from robustda.text.words import listed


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
    identifiers: Column | None = None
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
        return _is_richer(self.model)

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


def conduct(
    whole: Dataset,
    recipe: Recipe,
    plan: Plan | None = None,
    *,
    sample: Dataset | None = None,
    source: Provenance | None = None,
    other_form: bool = False,
) -> Study:
    """Select columns, fit the recipe and its rivals, validate them, and diagnose the rows.

    A table that is not in memory needs a `sample`, on which all but the fits are done.
    """
    plan, data = plan or Plan(), sample or whole
    method = recipe.checked_method(len(whole.classes), whole.rows.in_memory)
    check_classes(whole)
    if source is None:
        numbers = np.arange(1, data.rows.n_rows + 1)
        source = Provenance(numbers, numbers)
    if sample is not None:
        plan = replace(plan, counts=whole.rows.counts)
    recipes = with_rivals(recipe, plan.scheme.name)
    if not whole.rows.in_memory and method.name != PAPERS:
        recipes.pop(PAPERS, None)  # As a rival, it is not worth two more passes.
    selection, every_column, fitted = None, data, recipes
    if plan.select:
        selection = choose_columns(usable(data, plan.select), plan.select)
        fitted = {name: narrowed(r, data, selection.features) for name, r in recipes.items()}
        whole = whole.select(selection.features)
        data = whole if sample is None else sample.select(selection.features)
    models, failures, notices = fit_all(whole, fitted)
    if sample is None:
        models[method.name] = tempered(models[method.name], every_column, recipe)
    if isinstance(recipe.missing, str):
        notices = (*code_notices(models[method.name].missing_codes), *notices)
    recipes, other = {name: recipes[name] for name in models}, None
    affordable = recipe.quadratic or data.rows.wide or has_shapes(data.rows)
    if _is_richer(models[method.name]):
        other = method.name + "-linear"
        recipes[other] = replace(recipe, flexible=None)
    elif other_form and not method.finds_direction and affordable:
        other = method.name + ("-linear" if recipe.quadratic else QUADRATIC)
        recipes[other] = replace(recipe, quadratic=not recipe.quadratic, flexible=None)
    found = validate(every_column, recipes, plan)
    found = replace(found, failures=failures | found.failures)
    found = with_permutations(found, every_column, recipe, plan)
    diagnosis = diagnose(models[method.name], data.block.values, data.block.labels)
    other = other if other in found.scores else None
    study = Study(source, whole, data, models, found, diagnosis, selection, other, notices)
    study = replace(study, plan=plan, unselected=every_column)
    study = replace(study, retest=(recipe, partial(validate, every_column, plan=plan)))
    if found.group_scores:
        tested = found.rows, found.labels, study.row_weights
        models[study.method] = found.group_scores.with_record(study.model, *tested)
    return study


def _is_richer(model: Model) -> bool:
    flexible = model.settings.recipe.flexible is not None
    return flexible and (model.form != "linear" or bool(model.formulas))


def fit_all(
    data: Dataset, recipes: dict[str, Recipe]
) -> tuple[dict[str, Model], dict[str, str], tuple[str, ...]]:
    """The models, why any rival failed, and what the user should know."""
    models: dict[str, Model] = {}
    failures, complete = {}, None
    for name, recipe in track(recipes.items(), "Fitting"):
        try:
            if refuses_blanks(recipe):
                complete = complete or complete_enough(data)
            rows = complete if complete and refuses_blanks(recipe) else data
            with quietly() if models else nullcontext():
                model = fit(rows, recipe)
            # Nothing asks a rival for its held-out scores or its judge, which can be large.
            models[name] = replace(model, held_out=None, judging=None) if models else model
        except InputError as error:
            if not models:
                raise
            failures[name] = str(error)
    strict = [name for name in models if refuses_blanks(recipes[name])]
    if not strict or complete is None or complete is data:
        return models, failures, ()
    kept, total = complete.rows.counts.sum(), data.rows.counts.sum()
    notice = (
        f"{listed(strict)} cannot take blanks: fitted on the {kept:,.0f} complete rows of "
        f"{total:,.0f}, and scored on all rows from the cells present."
    )
    return models, failures, (notice,)
