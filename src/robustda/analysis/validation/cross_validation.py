"""Trying rules on held-out rows, with everything that they learn refitted in each fold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from time import perf_counter

import numpy as np

from robustda.analysis.diagnosis.suspects import sound_rows
from robustda.analysis.sparse import choose_columns, own_columns, tempered, within_limit
from robustda.analysis.validation.folds import Scheme, Splits, check_whole, make_splits
from robustda.analysis.validation.groups import GroupScores
from robustda.analysis.validation.hit_ratios import Score, Tested, Validation
from robustda.analysis.validation.places import crowded, places_among_classes
from robustda.analysis.validation.rivals import (
    complete_enough,
    complete_mask,
    narrowed,
    quietly,
    refuses_blanks,
)
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.classes import MOST_SCORES
from robustda.core.distances import leave_one_out
from robustda.core.rows import Block
from robustda.core.softmax import softmax
from robustda.errors import InputError
from robustda.model.dataset import Dataset
from robustda.model.fit import check_classes, fit
from robustda.model.judge.judge import MISFIT
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.model.table import Label
from robustda.model.transforms.missing_codes import without_codes
from robustda.progress import track
from robustda.text.words import counted, listed

# A row this far out when left out spans a direction alone, where the closed form loses its digits.
CLOSED_FORM_REACH = 1e6
# With very many classes, a row keeps the probabilities of this many: the likeliest, and its own.
KEPT_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Plan:
    """How to validate.

    Attributes
    ----------
    groups
        A whole number for each row, or -1. A group stays in one fold.
    select
        The recipe by which each fold chooses its columns, for all the methods.
    counts
        The classes' rows in the whole table, if the data are a sample that favours rare classes.
    permutations
        How many times `with_permutations` shuffles the labels.
    """

    scheme: Scheme = field(default_factory=Scheme)
    groups: Ints | None = None
    select: Recipe | None = None
    counts: Floats | None = None
    permutations: int = 0

    def __post_init__(self) -> None:
        check_whole("permutations", self.permutations, 0)


class _Answers:
    """One rule's answers, filled in fold by fold."""

    def __init__(self, labels: Ints, n_classes: int, detailed: bool) -> None:
        n_rows, self.labels, self.n_classes = len(labels), labels, n_classes
        self.predicted = np.full(n_rows, -1, dtype=np.int16)
        self.columns: Ints | None = None
        if detailed and n_classes > 5 * KEPT_CLASSES and n_rows * n_classes > MOST_SCORES:
            self.columns = np.zeros((n_rows, KEPT_CLASSES), dtype=np.int16)
        width = n_classes if self.columns is None else KEPT_CLASSES
        self.probabilities = np.zeros((n_rows if detailed else 0, width))
        self.seconds: list[float] = []
        self.among_classes: Floats | None = None

    def note(self, places: Ints, classes: Ints, predicted: Ints, probabilities: Floats) -> None:
        """`classes` are the positions of the classes that the fold knew."""
        self.predicted[places] = classes[predicted]
        if self.columns is not None:
            every = np.zeros((len(places), self.n_classes))
            every[:, classes] = probabilities
            order = -every
            order[np.arange(len(places)), self.labels[places]] = -np.inf
            kept = self.columns[places] = order.argpartition(KEPT_CLASSES)[:, :KEPT_CLASSES]
            self.probabilities[places] = np.take_along_axis(every, kept, axis=1)
        elif len(self.probabilities):
            self.probabilities[np.ix_(places, classes)] = probabilities

    def ask(self, model: Model, values: Floats, places: Ints, classes: Ints) -> None:
        step = MOST_SCORES // len(classes)
        for rows in (slice(start, start + step) for start in range(0, len(places), step)):
            scores = model.log_probabilities(values[rows])
            self.note(places[rows], classes, model.decide(scores.T), np.exp(scores))
        if self.among_classes is not None:
            self.among_classes[places] = 0.0
            self.among_classes[np.ix_(places, classes)] = places_among_classes(model, values)

    def score(self, name: str, tested: Tested, ok: Mask) -> Score:
        seconds = float(np.median(self.seconds or [np.nan]))
        return Score(
            name,
            tested,
            ok,
            self.predicted,
            self.probabilities,
            seconds,
            self.among_classes,
            self.columns,
        )


class _FoldRunner:
    def __init__(
        self, data: Dataset, recipes: Mapping[str, Recipe], plan: Plan, labels: Ints, detailed: bool
    ) -> None:
        self.data, self.plan, self.recipes = data, plan, dict(recipes)
        n_tests = len(labels)
        self.lead = next(iter(recipes)) if detailed else None
        self.answers = {name: _Answers(labels, len(data.classes), detailed) for name in recipes}
        if detailed and crowded(data):
            for answers in self.answers.values():
                answers.among_classes = np.full((n_tests, len(data.classes)), np.nan)
        self.ok = np.ones(n_tests, dtype=bool)
        self.failures: dict[str, str] = {}
        self.selected: Counter[str] = Counter()
        self.groups = (
            GroupScores(n_tests, len(data.classes))
            if detailed and plan.groups is not None
            else None
        )
        self.blanks = not np.isfinite(data.block.values).all()
        # Leaving a row out would tilt estimated priors against its class, so they are held fixed.
        self.priors = plan.counts
        if plan.counts is None and plan.scheme.name == "loo":
            self.priors = data.rows.counts

    def fail(self, name: str, error: Exception) -> None:
        if name == self.lead or len(self.recipes) == 1:
            raise InputError(f"Method {name!r} cannot be validated. {error}") from error
        self.failures[name] = str(error)
        del self.recipes[name]

    def check(self) -> None:
        """Refuse wrong options now, and leave out the rules that have too few complete rows."""
        for name, recipe in list(self.recipes.items()):
            self.for_classes(recipe, np.arange(len(self.data.classes)))
            try:
                recipe.checked_method(len(self.data.classes))
                if self.blanks and refuses_blanks(recipe) and self.plan.select is None:
                    complete_enough(self.data)
            except InputError as error:
                self.fail(name, error)

    def for_classes(self, recipe: Recipe, present: Ints) -> Recipe:
        """The recipe with its priors and costs cut down to the classes that a fold has."""
        classes = self.data.classes.tolist()
        priors, costs = recipe.prior_vector(classes), recipe.cost_matrix(classes)
        priors = self.priors if priors is None else priors
        if priors is not None:
            total = priors[present].sum()
            recipe = replace(recipe, priors=priors[present] / total if total else None)
        if costs is None or len(present) == len(classes):
            return recipe
        pairs = {(classes[i], classes[j]): costs[i, j] for i in present for j in present}
        return replace(recipe, costs=pairs)

    def usable(self, training: Dataset, recipe: Recipe) -> Dataset:
        if self.blanks and refuses_blanks(recipe):
            return training.take(complete_mask(training))
        return training

    def fold(self, training: Dataset, values: Floats, places: Ints) -> None:
        recipes = {
            n: r for n, r in self.recipes.items() if self.answers[n].predicted[places[0]] < 0
        }
        whole, given = training, values
        if self.plan.select and _fits(rows := self.usable(training, self.plan.select)):
            chosen = choose_columns(rows, self.plan.select)
            self.selected.update(chosen.columns)
            recipes = {name: narrowed(r, training, chosen.features) for name, r in recipes.items()}
            values = values[:, training.schema.select(chosen.features)[1]]
            training = training.select(chosen.features)
        for name, recipe in recipes.items():
            try:
                if recipe.max_columns:
                    self.attempt(name, self.recipes[name], whole, given, places)
                else:
                    self.attempt(name, recipe, self.usable(training, recipe), values, places)
            except InputError as error:
                self.fail(name, error)

    def attempt(
        self, name: str, recipe: Recipe, training: Dataset, values: Floats, places: Ints
    ) -> None:
        answers, present = self.answers[name], np.searchsorted(self.data.classes, training.classes)
        if not len(present):
            raise InputError("A fold is left with no rows to train on.")
        if not _fits(training):
            shares = training.rows.counts / training.rows.counts.sum()
            answers.note(places, present, np.full(len(places), shares.argmax()), shares)
            return
        start = perf_counter()
        recipe = self.for_classes(recipe, present)
        model = fit(*within_limit(training, recipe))
        if self.lead or recipe.priors is not None or recipe.costs is not None:
            model = tempered(model, training, recipe)
        values = own_columns(model, training.schema, values)
        answers.seconds.append(perf_counter() - start)
        answers.ask(model, values, places, present)
        if name == self.lead:
            self.ok[places] = sound_rows(model, values)
            if self.groups:
                self.groups.note(model, values, places, present)

    def closed_form(self, name: str, rows: Ints, units: Ints) -> None:
        """The classical linear rule's leave-one-out answers, wherever they equal a refit's."""
        recipe, every = self.recipes[name], np.arange(len(self.data.classes))
        plain = not (recipe.quadratic or recipe.shrinkage or recipe.penalty is not None)
        plain = plain and self.data.block.weights is None
        if recipe.checked_method().robust or not plain or self.blanks:
            return
        model, block = fit(self.data, self.for_classes(recipe, every)), self.data.block.take(rows)
        left_out = leave_one_out(model.densities.normal, block)
        exact = (np.bincount(units)[units] == 1) & (self.data.rows.sizes[block.labels] > 1)
        exact &= left_out.distances[block.labels, np.arange(len(rows))] < CLOSED_FORM_REACH
        if model.densities.normal.pooled.ridge.any() or model.moments.freedom <= 1:
            return
        scores, places = (
            left_out.scores(model.posteriors.log_priors)[:, exact],
            np.flatnonzero(exact),
        )
        self.answers[name].note(places, every, model.decide(scores), softmax(scores).T)
        if name == self.lead:
            judge = model.densities.normal.with_slack(model.tail.slack)
            nearest = leave_one_out(judge, block).distances.min(axis=0)
            self.ok[:] = model.tail.p_values(nearest) >= MISFIT


def _fits(training: Dataset) -> bool:
    """Whether there are rows enough for a rule. Without one, a fold names its largest class."""
    return 1 < len(training.classes) < training.rows.n_rows


def validate(
    data: Dataset, recipes: Mapping[str, Recipe], plan: Plan | None = None, detailed: bool = True
) -> Validation:
    """Score the recipes on the same held-out rows of a table in memory.

    If `detailed`, probabilities are kept, and the first recipe says which rows look sound. Any
    other recipe that fails is left out, with the reason.
    """
    plan, block, g = plan or Plan(), data.block, len(data.classes)
    check_classes(data)
    splits = make_splits(block, plan.scheme, plan.groups)
    measured = _measured(without_codes(data, next(iter(recipes.values())))[1].block.values)
    if not measured.all():
        tests = [kept for test in splits.tests if len(kept := test[measured[test]])]
        splits = replace(splits, tests=tests)
    rows, ends = np.concatenate(splits.tests), np.cumsum([len(test) for test in splits.tests])
    units = rows if splits.units is None else splits.units[rows]
    runner = _FoldRunner(data, recipes, plan, block.labels[rows], detailed)
    runner.check()
    if plan.scheme.name == "loo" and plan.groups is None and plan.select is None:
        for name in runner.recipes:
            runner.closed_form(name, rows, units)
    waiting = np.any([runner.answers[n].predicted[ends - 1] < 0 for n in runner.recipes], axis=0)
    for j in track(np.flatnonzero(waiting), "Validating"):
        test = splits.tests[j]
        places = np.arange(ends[j] - len(test), ends[j])
        with quietly():
            runner.fold(data.take(splits.training(test)), block.take(test).values, places)
    tested = Tested(rows, block.labels[rows], units, _weights(block, plan.counts)[rows], g)
    selected = {name: count / len(ends) for name, count in runner.selected.most_common()}
    return Validation(
        data.classes,
        splits.description,
        {name: runner.answers[name].score(name, tested, runner.ok) for name in runner.recipes},
        runner.failures,
        _notes(data, plan, splits, selected) + _unmeasured(measured),
        selected if plan.select else None,
        _shared_priors([recipes[name] for name in runner.recipes], data.classes.tolist()),
        runner.groups,
    )


def _measured(values: Floats) -> Mask:
    """The rows that have a cell. The others say nothing of how good a rule is."""
    measured = row_counts(~np.isnan(values)) > 0
    if not measured.any():
        raise InputError("No row has a measurement, so none can be tested. Check the columns.")
    return measured


def _unmeasured(measured: Mask) -> tuple[str, ...]:
    count = np.count_nonzero(~measured)
    if not count:
        return ()
    return (f"Left out of the hit ratio: {counted(int(count), 'row')} with no measurement.",)


def _weights(block: Block, counts: Floats | None) -> Floats:
    """The rows of the whole table that each row stands for."""
    labels = block.labels
    weights = np.ones(len(block)) if block.weights is None else block.weights
    if counts is None:
        return weights
    return weights * counts[labels] / np.maximum(np.bincount(labels, weights), 1e-300)[labels]


def _shared_priors(recipes: Iterable[Recipe], classes: list[Label]) -> Floats | None:
    """The priors, if the user gave the same to every rule."""
    first, *others = (recipe.prior_vector(classes) for recipe in recipes)
    if first is None or any(other is None or (other != first).any() for other in others):
        return None
    return first


def _notes(
    data: Dataset, plan: Plan, splits: Splits, selected: dict[str, float]
) -> tuple[str, ...]:
    notes, labels = [], data.block.labels
    if plan.select:
        notes.append("Each fold chose its own columns.")
    if (steady := sum(share == 1 for share in selected.values())) < len(selected):
        notes.append(
            f"The folds chose different columns: {len(selected):,} in all, of which "
            f"{steady or 'none'} in every fold."
        )
    if splits.copies is not None:
        extra = counted(splits.n_rows - splits.copies.max() - 1, "duplicate row")
        notes.append(f"No row was tested by a rule that had seen its copy ({extra}).")
    units = data.rows.sizes
    if splits.units is not None:
        pairs = np.unique(splits.units * len(units) + labels)
        units = np.bincount(pairs % len(units))
    if (units == 1).any():
        what = "row" if plan.groups is None else "group"
        notes.append(
            f"A class of one {what} cannot be learnt and tested at once, so it scores no hit: "
            f"{listed(data.classes[units == 1])}."
        )
    return tuple(notes)


def assess(
    models: Mapping[str, Model], test: Block, description: str, counts: Floats | None = None
) -> Validation:
    """Score fitted models, the chosen one first, on a separate table."""
    lead = next(iter(models.values()))
    g, scores = len(lead.classes), {}
    if not len(test):
        raise InputError("No test row has one of the model's classes as its label.")
    measured = _measured(lead.transforms.forward(test.values))
    positions, weights = np.flatnonzero(measured), _weights(test, counts)[measured]
    test, rows = test.take(positions), np.arange(len(positions))
    tested = Tested(positions, test.labels, rows, weights, g)
    ok = sound_rows(lead, test.values)
    for name, model in models.items():
        answers = _Answers(test.labels, g, detailed=True)
        with quietly():
            answers.ask(model, test.values, rows, np.arange(g))
        scores[name] = answers.score(name, tested, ok)
    recipes = (model.settings.recipe for model in models.values())
    priors = _shared_priors(recipes, lead.classes.tolist())
    return Validation(lead.classes, description, scores, notes=_unmeasured(measured), priors=priors)
