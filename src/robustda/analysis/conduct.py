"""Carrying out a study: choosing columns, fitting the rules, validating and diagnosing."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from robustda.analysis.diagnosis.suspects import diagnose
from robustda.analysis.sparse import choose_columns, tempered
from robustda.analysis.study import Provenance, Study, is_richer
from robustda.analysis.validation.cross_validation import Plan, validate
from robustda.analysis.validation.permutations import with_permutations
from robustda.analysis.validation.rivals import (
    PAPERS,
    QUADRATIC,
    complete_enough,
    narrowed,
    quietly,
    refuses_blanks,
    usable,
    with_rivals,
)
from robustda.data.dataset import Dataset
from robustda.errors import InputError
from robustda.model.codes import code_notices
from robustda.model.fit import check_classes, fit
from robustda.model.flexible import has_shapes
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.progress import track
from robustda.text.words import listed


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
    attempt = partial(_conduct, whole, plan or Plan(), sample, source, other_form)
    study, asked = attempt(recipe), recipe.flexible
    if asked is None or asked.form != "auto" or not _learnt_the_groups(study):
        return study
    study = attempt(recipe.with_form("linear"))
    as_asked = replace(study.model.settings, recipe=study.model.settings.recipe.with_form("auto"))
    study.models[study.method] = replace(study.model, settings=as_asked)
    notice = "The rule is linear, since no richer form was ahead with whole groups held out."
    return replace(study, notices=(*study.notices, notice))


def _learnt_the_groups(study: Study) -> bool:
    """Whether a richer form is no better than a linear rule once whole groups are held out.

    The fit chooses its form on single rows, which the rest of their group gives away.
    """
    found, linear = study.validation, study.other_form
    if not found.group_scores or study.model.form == "linear" or linear is None:
        return False
    gap = found.difference(study.method, linear)
    return gap.points <= gap.standard_error


def _conduct(
    whole: Dataset,
    plan: Plan,
    sample: Dataset | None,
    source: Provenance | None,
    other_form: bool,
    recipe: Recipe,
) -> Study:
    data = sample or whole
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
    if is_richer(models[method.name]):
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
