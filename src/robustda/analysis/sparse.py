"""Choosing the columns of a rule that may have only so many."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from robustda.analysis.column_choice import choosing_estimate
from robustda.analysis.stepwise import Selection, forward, select
from robustda.analysis.validation.held_out_scores import crowded
from robustda.analysis.validation.rivals import narrowed, quietly
from robustda.core.arrays import Floats, Ints
from robustda.core.deferred import Deferred
from robustda.core.threads import one_blas_thread
from robustda.data.dataset import Dataset
from robustda.data.groups import Design
from robustda.data.schema import Schema
from robustda.data.transforms.preprocessing import acts_on_rows
from robustda.errors import InputError
from robustda.heldout.calibration import calibrate
from robustda.heldout.folds import Folds
from robustda.model.absences import absence_shifts
from robustda.model.codes import without_codes
from robustda.model.fit import check_classes, fit
from robustda.model.found import with_record
from robustda.model.model import Model
from robustda.model.recipe import Recipe


def selecting_recipe(recipe: Recipe, stepwise: bool) -> Recipe | None:
    """The recipe, if columns are to be chosen for it."""
    recipe.checked_method()
    if stepwise and recipe.max_columns:
        raise InputError("select and max_columns both choose the columns. Give one or the other.")
    return recipe if stepwise or recipe.max_columns else None


def choose_columns(data: Dataset, recipe: Recipe) -> Selection:
    """Up to the recipe's `max_columns`, or else stepwise."""
    if recipe.flexible is None or recipe.max_columns is None:
        return select(data, recipe)
    transforms = recipe.flexible.transforms
    if acts_on_rows(transforms) or transforms == "clr":
        raise InputError(
            f"The transform {transforms!r} needs every column of a row, so it cannot go with "
            "max_columns. Leave one of them out."
        )
    data = data.counted()
    check_classes(data)
    with one_blas_thread(data.rows.n_rows * data.rows.n_columns**2), np.errstate(all="ignore"):
        estimate = choosing_estimate(without_codes(data, recipe)[1])
        return forward(estimate, data.schema, recipe.max_columns)


def within_limit(data: Dataset, recipe: Recipe) -> tuple[Dataset, Recipe]:
    """The table and the recipe for the chosen columns alone, if there are too many."""
    recipe.checked_method()
    width = len(data.schema.features)
    if recipe.max_columns is None or width <= recipe.max_columns:
        return data, recipe
    features = choose_columns(data, recipe).features
    chosen = data.select(features)
    schema = replace(chosen.schema, numbered=data.schema.numbered, among=(width, features))
    return replace(chosen, schema=schema), narrowed(recipe, data, features)


def fit_within_limit(data: Dataset, recipe: Recipe) -> tuple[Model, Dataset]:
    """The model, and the columns of the table that it has."""
    own, narrow = within_limit(data, recipe)
    return tempered(fit(own, narrow), data, recipe), own


def tempered(model: Model, candidates: Dataset, recipe: Recipe) -> Model:
    """A sparse model, made only as sure as rules are on rows that had no say in their columns.

    Columns that were picked from many look better on the same rows than they are, even with each
    row left out of the fit in turn. All scores are scaled alike, so no row changes class unless
    priors or costs were given.
    """
    chosen = len(model.schema.features) < len(candidates.schema.features)
    if not (recipe.max_columns and chosen and crowded(candidates) and candidates.rows.in_memory):
        return model
    held, shares = model.held_out, model.counts / model.counts.sum()
    assert held is not None
    positions, g = held.sample.index, len(shares)
    sample = candidates.block.take(positions)
    neutral = replace(model.posteriors, priors=shares)
    scores, distances = neutral.scores(held.log_densities.copy()), held.distances.copy()
    plain, cells = replace(recipe, priors=None, costs=None), held.cells.copy()
    for rows, _ in Folds.of(sample, Design.of(candidates.rows, candidates.groups)).dealt:
        training = candidates.take(np.setdiff1d(np.arange(len(candidates.block)), positions[rows]))
        if g == len(training.classes) < training.rows.n_rows:
            with quietly():
                found = _tried(training, plain, sample.values[rows])
            scores[:, rows], distances[:, rows], cells[rows] = found

    even = held.evidence._replace(log_shares=np.full(g, -np.log(g)))
    warming = max(calibrate([scores], even, shifted=False)[0].temperature, 1.0)
    posteriors = replace(neutral.warmed(warming), priors=model.priors)
    log_densities = (scores - neutral.offsets) * neutral.temperature
    # The model keeps the form as the user gave it, which `narrowed` may have settled.
    assert recipe.flexible is not None
    settings = replace(model.settings, recipe=model.settings.recipe.with_form(recipe.flexible.form))
    model = replace(model, settings=settings, posteriors=posteriors, choice=None)
    bare = replace(model, absences=Deferred.of(None))
    model = replace(model, absences=Deferred(partial(absence_shifts, bare, held)))
    held = held._replace(log_densities=log_densities, distances=distances, cells=cells)
    return with_record(model, held)


def _tried(training: Dataset, recipe: Recipe, values: Floats) -> tuple[Floats, Floats, Ints]:
    """The log probabilities, distances and cells of new rows, under a sparse rule of their own."""
    model = fit(*within_limit(training, recipe))
    values = own_columns(model, training.schema, values)
    used = model.transforms.forward(values)
    blank = ~np.isfinite(used)
    distances = model.scorer.finite_distances(used, blank)
    return model.log_probabilities(values).T, distances, (~blank[:, model.shaping]).sum(axis=1)


def own_columns(model: Model, schema: Schema, values: Floats) -> Floats:
    """Of rows that are encoded by that schema, the columns that `within_limit` chose."""
    among = model.schema.among
    return values if among is None else values[:, schema.select(among[1])[1]]
