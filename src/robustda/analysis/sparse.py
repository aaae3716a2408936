"""Choosing the columns of a rule that may have only so many."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robustda.analysis.stepwise import Selection, forward, select
from robustda.analysis.validation.held_out_scores import crowded
from robustda.analysis.validation.rivals import narrowed, quietly
from robustda.core.arrays import Floats, Ints
from robustda.core.estimate import row_weights
from robustda.core.threads import one_blas_thread
from robustda.data.dataset import Dataset
from robustda.data.schema import Schema
from robustda.errors import InputError
from robustda.heldout.folds import Scheme, make_splits
from robustda.model.codes import without_codes
from robustda.model.fit import check_classes, fit
from robustda.model.model import Model
from robustda.model.posteriors import HeldOut
from robustda.model.recipe import Recipe
from robustda.model.wide.column_choice import choosing_estimate
from robustda.model.wide.views import acts_on_rows

# The folds on which a sparse rule learns how sure it may be.
FOLDS = 5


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


def tempered(model: Model, candidates: Dataset, recipe: Recipe) -> Model:
    """A sparse model, made only as sure as rules are on rows that had no say in their columns.

    Columns that were picked from many look better on the same rows than they are, even with each
    row left out of the fit in turn. All scores are scaled alike, so no row changes class unless
    priors or costs were given.
    """
    chosen = len(model.schema.features) < len(candidates.schema.features)
    if not (recipe.max_columns and chosen and crowded(candidates) and candidates.rows.in_memory):
        return model
    block, g = candidates.block, len(candidates.classes)
    plain, parts = replace(recipe, priors=None, costs=None), []
    for rows in make_splits(block, Scheme(folds=FOLDS)).tests:
        training = candidates.take(np.setdiff1d(np.arange(len(block)), rows))
        if g == len(training.classes) < training.rows.n_rows:
            with quietly():
                parts.append((rows, *_tried(training, plain, block.take(rows).values)))
    if not parts:
        return model
    rows, scores, distances, cells = (np.hstack(part) for part in zip(*parts, strict=True))
    labels, old = block.labels[rows], model.posteriors
    weights = block.weights_or_ones[rows]
    posteriors = old.cautious(scores, labels, weights, model.counts)
    offsets = np.log(model.counts / model.counts.sum()) + (0 if old.shifts is None else old.shifts)
    own = candidates.select([candidates.schema.names.index(n) for n in model.schema.names])
    kept = row_weights(model.weigh, own.rows)[rows]
    log_densities = (scores - offsets[:, None]) / old.sharpness
    held_out = HeldOut(log_densities, distances, labels, kept, cells, rows)
    # The model keeps the form as the user gave it, which `narrowed` may have settled.
    assert recipe.flexible is not None
    settings = replace(model.settings, recipe=model.settings.recipe.with_form(recipe.flexible.form))
    return replace(model, settings=settings, posteriors=posteriors, held_out=held_out, choice=None)


def _tried(training: Dataset, recipe: Recipe, values: Floats) -> tuple[Floats, Floats, Ints]:
    """The log probabilities, distances and cells of new rows, under a sparse rule of their own."""
    model = fit(*within_limit(training, recipe))
    values = own_columns(model, training.schema, values)
    used = model.transforms.forward(values)
    blank = ~np.isfinite(used)
    distances = model.densities.finite_distances(used, blank)
    return model.log_probabilities(values).T, distances, (~blank).sum(axis=1)


def own_columns(model: Model, schema: Schema, values: Floats) -> Floats:
    """Of rows that are encoded by that schema, the columns that `within_limit` chose."""
    among = model.schema.among
    return values if among is None else values[:, schema.select(among[1])[1]]
