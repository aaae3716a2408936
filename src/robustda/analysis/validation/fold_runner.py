"""Fitting each rule to a fold's training rows, and asking it about the others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter

import numpy as np

from robustda.analysis.diagnosis.suspects import sound_rows
from robustda.analysis.sparse import choose_columns, narrowed, own_columns, tempered, within_limit
from robustda.analysis.validation.fold_answers import FoldAnswers
from robustda.analysis.validation.held_out_scores import crowded
from robustda.analysis.validation.hit_ratios import KeptFold
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import (
    complete_enough,
    refuses_blanks,
)
from robustda.core.arrays import Floats, Ints
from robustda.core.distances import leave_one_out
from robustda.core.softmax import softmax
from robustda.data.dataset import Dataset
from robustda.errors import InputError
from robustda.model.checks.judge import MISFIT
from robustda.model.fit import fit
from robustda.model.recipe import YOUDEN, Recipe

# A row this far out when left out spans a direction alone, where the closed form loses its digits.
CLOSED_FORM_REACH = 1e6


class FoldRunner:
    """Keeps the answers of the rules that are still running, and why the others failed."""

    def __init__(
        self,
        data: Dataset,
        recipes: Mapping[str, Recipe],
        plan: Plan,
        labels: Ints,
        detailed: bool,
        ranked: bool,
    ) -> None:
        """`ranked` keeps the probabilities, even if the answers are not `detailed`."""
        self.data, self.plan, self.recipes = data, plan, dict(recipes)
        n_tests = len(labels)
        self.lead = next(iter(recipes)) if detailed else None
        self.answers = {
            name: FoldAnswers(labels, len(data.classes), detailed or ranked) for name in recipes
        }
        if detailed and crowded(data):
            for answers in self.answers.values():
                answers.among_classes = np.full((n_tests, len(data.classes)), np.nan)
        self.ok = np.ones(n_tests, dtype=bool)
        self.kept: list[KeptFold] = []
        self.failures: dict[str, str] = {}
        self.selected: Counter[str] = Counter()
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
        if recipe.event_among(classes, self.data.rows.counts) not in present.tolist():
            recipe = replace(recipe, event=None, threshold=None)
        if priors is not None:
            total = priors[present].sum()
            recipe = replace(recipe, priors=priors[present] / total if total else None)
        if costs is None or len(present) == len(classes):
            return recipe
        pairs = {(classes[i], classes[j]): costs[i, j] for i in present for j in present}
        return replace(recipe, costs=pairs)

    def usable(self, training: Dataset, recipe: Recipe) -> Dataset:
        if self.blanks and refuses_blanks(recipe):
            return training.take(training.block.complete)
        return training

    def fold(self, training: Dataset, values: Floats, places: Ints) -> None:
        recipes = {
            n: r for n, r in self.recipes.items() if self.answers[n].predicted[places[0]] < 0
        }
        whole, given = training, values
        if self.plan.select and _fits(rows := self.usable(training, self.plan.select)):
            chosen = choose_columns(rows, self.plan.select)
            self.selected.update(chosen.columns)
            recipes = {name: narrowed(r, training, chosen) for name, r in recipes.items()}
            values, training = chosen.picking(training.schema)(values), chosen.of_table(training)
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
        answers = self.answers[name]
        present = np.flatnonzero(np.isin(self.data.classes, training.classes))
        if not len(present):
            raise InputError("A fold is left with no rows to train on.")
        if not _fits(training):
            shares = training.rows.counts / training.rows.counts.sum()
            answers.note(places, present, np.full(len(places), shares.argmax()), shares)
            return
        start = perf_counter()
        recipe = self.for_classes(recipe, present)
        model = fit(*within_limit(training, recipe))
        if self.lead or any(
            own is not None for own in (recipe.priors, recipe.costs, recipe.threshold)
        ):
            model = tempered(model, training, recipe)
        values = own_columns(model, training.schema, values)
        answers.seconds.append(perf_counter() - start)
        answers.ask(model, values, places, present)
        if name == self.lead:
            self.ok[places] = sound_rows(model, values)
            if len(self.kept) < self.plan.kept_folds:
                self.kept.append(KeptFold(model, values, places, present))

    def closed_form(self, name: str, rows: Ints, units: Ints) -> None:
        """The classical linear rule's leave-one-out answers, wherever they equal a refit's."""
        recipe, every = self.recipes[name], np.arange(len(self.data.classes))
        plain = not (recipe.quadratic or recipe.shrinkage or recipe.penalty is not None)
        plain = plain and self.data.block.weights is None and recipe.threshold != YOUDEN
        if recipe.checked_method().robust or not plain or self.blanks:
            return
        model, block = fit(self.data, self.for_classes(recipe, every)), self.data.block.take(rows)
        left_out = leave_one_out(model.scorer.normal, block)
        exact = (np.bincount(units)[units] == 1) & (self.data.rows.sizes[block.labels] > 1)
        exact &= left_out.distances[block.labels, np.arange(len(rows))] < CLOSED_FORM_REACH
        if model.scorer.normal.pooled.ridge.any() or model.moments.freedom <= 1:
            return
        scores, places = (
            left_out.scores(model.posteriors.log_priors)[:, exact],
            np.flatnonzero(exact),
        )
        self.answers[name].note(places, every, model.decide(scores), softmax(scores).T)
        if name == self.lead:
            tail = model.checks().tail
            judge = model.scorer.normal.with_slack(tail.slack)
            nearest = leave_one_out(judge, block).distances.min(axis=0)
            self.ok[:] = tail.p_values(nearest) >= MISFIT


def _fits(training: Dataset) -> bool:
    """Whether there are rows enough for a rule. Without one, a fold names its largest class."""
    return 1 < len(training.classes) < training.rows.n_rows
