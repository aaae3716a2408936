"""A study: a rule, its rivals, how well they do, and which rows to check."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any

import numpy as np

from robustda.analysis.clean_up import BeforeAfter, before_and_after
from robustda.analysis.diagnosis.suspects import diagnose
from robustda.analysis.diagnosis.verdicts import Diagnosis
from robustda.analysis.explanation.equation import Equation, equation
from robustda.analysis.explanation.importance import Importance, importance
from robustda.analysis.explanation.reasons import Reasons, typical_reasons
from robustda.analysis.explanation.scorecard import Scorecard, scorecard
from robustda.analysis.fitting import Fits, fit_all
from robustda.analysis.markers.ablations import Ablation, Ablations
from robustda.analysis.markers.profile import Profile
from robustda.analysis.markers.sizes import SizeResult, by_size
from robustda.analysis.measures.findings import cohort_warnings, missed_classes
from robustda.analysis.robustness import Contest
from robustda.analysis.sparse import selecting_recipe
from robustda.analysis.specification import Provenance, Specification, StudyData
from robustda.analysis.stepwise import Selection
from robustda.analysis.tables.effects import closest_pair
from robustda.analysis.unknowns import Classified
from robustda.analysis.validation.cross_validation import assess, validate
from robustda.analysis.validation.held_out_scores import HeldOutScores
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.overfitting import flattered_scores
from robustda.analysis.validation.permutations import with_permutations
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import (
    CLASSICAL,
    PAPERS,
    QUADRATIC,
    quietly,
    refuses_blanks,
    with_rivals,
)
from robustda.candidates.source import MANY_COLUMNS, Shape
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.estimate import SET_ASIDE
from robustda.data.dataset import Dataset
from robustda.data.interpolated import interpolation_notices
from robustda.data.table import Categories, Label
from robustda.errors import InputError
from robustda.heldout.splits import Scheme
from robustda.model.codes import code_notices
from robustda.model.fit import check_classes
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.text.tables import Finding
from robustda.text.terminal import clip

KEPT_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Study:
    """The one source of every output. Each part is worked out when it is first asked for."""

    given: StudyData
    specification: Specification

    def __post_init__(self) -> None:
        whole = self.given.whole
        self.specification.recipe.checked_method(len(whole.classes), whole.rows.in_memory)
        check_classes(whole)

    @property
    def source(self) -> Provenance:
        return self.given.source

    def renamed(self, source: Provenance, test_description: str) -> Study:
        """The same study under other names, with the parts that have been worked out so far."""
        other = Study(replace(self.given, source=source), self.specification)
        test = self.test and replace(self.test, description=test_description)
        vars(other).update(vars(self) | vars(other), test=test)
        return other

    @property
    def candidates(self) -> Dataset:
        """The rows in memory, with all their columns, chosen or not."""
        return self.given.held

    @cached_property
    def whole(self) -> Dataset:
        """All the rows, in the chosen columns."""
        whole = self.given.whole
        return whole if self.selection is None else self.selection.of_table(whole)

    @cached_property
    def data(self) -> Dataset:
        """The rows in memory, in the chosen columns."""
        if self.candidates is self.given.whole:
            return self.whole
        held = self.candidates
        return held if self.selection is None else self.selection.of_table(held)

    @cached_property
    def plan(self) -> Plan:
        asked, whole = self.specification, self.given.whole
        counts = None if self.candidates is whole else whole.rows.counts
        select = selecting_recipe(asked.recipe, asked.stepwise)
        return Plan(asked.scheme, select, counts, asked.permutations)

    @cached_property
    def _recipes(self) -> dict[str, Recipe]:
        recipes = with_rivals(self.specification.recipe, self.specification.scheme.name)
        if not self.given.whole.rows.in_memory and self.method != PAPERS:
            recipes.pop(PAPERS, None)  # As a rival, it is not worth two more passes.
        return recipes

    @cached_property
    def _fits(self) -> Fits:
        return fit_all(self.given.whole, self._recipes, self.plan.select, self.candidates)

    @cached_property
    def models(self) -> Mapping[str, Model]:
        """The chosen method first. `validation.failures` says why a rival is missing."""
        models = self._fits.models
        lead = replace(models[self.method], source=self.given.habits)
        return MappingProxyType(models | {self.method: lead})

    @property
    def selection(self) -> Selection | None:
        return self._fits.selection

    @property
    def notices(self) -> tuple[str, ...]:
        """What the fits have to tell the user."""
        found = isinstance(self.specification.recipe.missing, str)
        codes = code_notices(self.model.missing_codes if found else {})
        return (*codes, *interpolation_notices(self.candidates), *self._fits.notices)

    @cached_property
    def _other_form(self) -> dict[str, Recipe]:
        recipe, shape = self.specification.recipe, Shape(self.data)
        if self.richer:
            return {self.method + "-linear": replace(recipe, flexible=None)}
        rows = self.data.rows
        affordable = recipe.quadratic or rows.wide or not shape.too_many_shapes(rows.n_columns)
        wanted = self.specification.other_form and not recipe.checked_method().finds_direction
        if not (wanted and affordable):
            return {}
        name = self.method + ("-linear" if recipe.quadratic else QUADRATIC)
        return {name: replace(recipe, quadratic=not recipe.quadratic, flexible=None)}

    @property
    def other_form(self) -> str | None:
        """The name in `validation.scores` of the chosen method's plain rule of another form."""
        return next((name for name in self._other_form if name in self.validation.scores), None)

    @cached_property
    def validation(self) -> Validation:
        recipes = {name: self._recipes[name] for name in self.models} | self._other_form
        found = validate(self.candidates, recipes, replace(self.plan, kept_folds=self._kept_folds))
        found = replace(
            found, failures=self._fits.failures | found.failures, strata=self.given.strata
        )
        return with_permutations(found, self.candidates, self.specification.recipe, self.plan)

    @property
    def _kept_folds(self) -> int:
        """Folds of one row show too little, and among very many columns none is missed."""
        many = len(self.model.schema.names) > MANY_COLUMNS
        return 0 if many or self.plan.scheme.name == "loo" else KEPT_FOLDS

    @cached_property
    def importance(self) -> Importance | None:
        if len(self.model.schema.names) > MANY_COLUMNS:
            return None
        if not (found := self.validation).folds:
            plan = replace(
                self.plan, scheme=Scheme(seed=self.plan.scheme.seed), kept_folds=KEPT_FOLDS
            )
            with quietly():
                found = validate(self.candidates, {self.method: self.specification.recipe}, plan)
        return importance(self.model.schema.names, found)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        found = diagnose(self.model, self.data.block.values, self.data.block.labels)
        if kept := self.source.changes.kept:
            return found.cleared(np.isin(self.source.rows, list(kept)))
        return found

    @cached_property
    def before_after(self) -> BeforeAfter | None:
        """None if nothing was changed, or if the table could not be validated as it was."""
        changes, read = self.source.changes, self.given.read_uncorrected
        if read is None or not (changes.cells or changes.labels or changes.excluded):
            return None
        try:
            with quietly():
                data, rows = read()
                recipes = {self.method: self.specification.recipe}
                before = validate(data, recipes, replace(self.plan, counts=None), detailed=False)
        except InputError:
            return None
        return before_and_after(before, rows, self.validation, self.source.rows, changes)

    @property
    def clean_up(self) -> str:
        """What the user's corrections changed, or nothing."""
        if not (changes := self.source.changes):
            return ""
        words = f"By the log of corrections, {changes.text()}."
        return f"{words} {self.before_after.text()}" if self.before_after else words

    @cached_property
    def test(self) -> Validation | None:
        """The models' results on a separate table."""
        read = self.given.read_test
        return None if read is None else assess(self.models, *read(self.model))

    @cached_property
    def warnings(self) -> list[Finding]:
        """What the first lines must say before any figure is believed."""
        missed = missed_classes(self.validation, self.model)
        cohort = [] if self.test is None else cohort_warnings(self.test)
        return [*filter(None, [missed]), *cohort, *(own.finding for own in self.ablations.values())]

    @cached_property
    def unknowns(self) -> Classified | None:
        """The rows that have no label, if there are any."""
        if (found := self.given.unlabelled) is None:
            return None
        names = None if found.identifiers is None else entries(found.identifiers, slice(None))
        values = self.model.schema.encode(found.features)
        return Classified(self.model, values, found.rows, names, self.source.unlabelled)

    @cached_property
    def held_out_scores(self) -> dict[str, HeldOutScores]:
        """By method, where held-out rows fall. Empty unless the training scores would flatter."""
        return flattered_scores(self.candidates, self.models, self.plan, self.validation)

    @cached_property
    def profile(self) -> Profile | None:
        """For ranking the columns, if they are too many to go through one by one."""
        data, recipe = self.candidates, self.specification.recipe
        shape, asked = Shape(data), recipe.max_columns or recipe.covariates
        if not (
            asked or shape.wide or shape.reads is not None or (recipe.flexible and shape.spectrum)
        ):
            return None
        fitted = None if self.plan.select else self.model.transforms
        return Profile.of(data, recipe, self.plan.scheme.seed, fitted)

    @cached_property
    def ablations(self) -> dict[str, Ablation]:
        """What the rows' "total" is worth, and what the "markers" add to the covariates."""
        if self.profile is None:
            return {}
        tries = Ablations(self.candidates, self.specification.recipe, self.plan, self.validation)
        found = {
            "total": tries.of_total(self.profile),
            "markers": tries.of_markers(self.profile.covariates),
        }
        return {name: own for name, own in found.items() if own is not None}

    @cached_property
    def by_size(self) -> list[SizeResult]:
        """For a sparse rule, the hit ratio with other numbers of columns."""
        if self.plan.select is None or not self.plan.select.max_columns:
            return []
        return by_size(self.candidates, self.plan.select, self.plan, self.validation)

    @cached_property
    def method(self) -> str:
        return self.specification.recipe.checked_method().name

    @property
    def model(self) -> Model:
        return self.models[self.method]

    @property
    def classical(self) -> Model | None:
        return self.models.get(CLASSICAL)

    @property
    def richer(self) -> bool:
        """Whether a flexible fit has left the linear rule in the columns as they are."""
        model, flexible = self.model, self.specification.recipe.flexible is not None
        return flexible and (model.functions is None or bool(model.formulas))

    @property
    def contender(self) -> str:
        """The robust rule that is most like the classical one."""
        if not self.model.settings.declared.robust:
            return PAPERS
        return self.other_form if self.richer and self.other_form else self.method

    @cached_property
    def robustness(self) -> Finding:
        recipe, retest = (
            self.specification.recipe,
            partial(validate, self.candidates, plan=self.plan),
        )
        searched = recipe.flexible is not None and self.contender == self.method
        found = self.validation, self.contender, self.diagnosis, self.set_aside
        return Contest(*found, recipe, searched, retest).verdict()

    @cached_property
    def equation(self) -> Equation | None:
        return equation(self.model, self.data.block.values)

    @cached_property
    def scorecard(self) -> Scorecard | None:
        """As it is printed, for a rule that has one and no equation."""
        card = None if self.model.functions else scorecard(self.model)
        return card and card.shown()

    @cached_property
    def reasons(self) -> Reasons:
        """Of a sample of the rows, for the columns' shares of the evidence."""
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

    def suspects_sheet(self) -> dict[str, list[Any]]:
        """With the columns that make it a log of corrections, once they are filled in."""
        columns = self.suspects()
        blank = [None] * len(columns["row"])
        return columns | {"was": columns["value"], "action": blank, "reason": blank}


def entries(column: Any, rows: Ints | slice) -> list[Any]:
    """Plain values, with None for a blank."""
    if isinstance(column, Categories):
        return [column.levels[k] if k >= 0 else None for k in column.codes[rows].tolist()]
    return [None if value != value else value for value in column[rows].tolist()]
