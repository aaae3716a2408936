"""Choosing the columns of a rule that may have only so many."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from robustda.analysis.markers.column_choice import choosing_estimate
from robustda.analysis.stepwise import Selection, forward, select
from robustda.analysis.validation.held_out_scores import crowded
from robustda.analysis.validation.rivals import quietly
from robustda.candidates.source import Shape
from robustda.core.arrays import Floats, Ints
from robustda.core.deferred import Deferred
from robustda.core.threads import one_blas_thread
from robustda.data.dataset import Dataset
from robustda.data.groups import Design
from robustda.data.schema import Schema, column_name
from robustda.data.transforms import Transforms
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
    if recipe.flexible.transforms == "clr":
        raise InputError(
            'The transform "clr" cannot go with max_columns. Use "normalise+log" in its place.'
        )
    data = data.counted()
    check_classes(data)
    with one_blas_thread(data.rows.n_rows * data.rows.n_columns**2), np.errstate(all="ignore"):
        codes, data = without_codes(data, recipe)
        shape, asked = Shape(data, recipe.flexible.blanks), recipe.flexible.transforms
        preparation, before = shape.preparation(data.rows.sample(), shape.wide), Transforms()
        if acts_on_rows(asked):
            before = preparation.named(_split(str(asked))[0]).transforms
        elif asked == "auto" and shape.reads is not None:
            before = preparation.start(True).transforms
        if (steps := before if before.steps else preparation.start(False).transforms).steps:
            data = data.with_rows(data.rows.changed(steps.of_block))
        found = forward(choosing_estimate(data), data.schema, recipe.max_columns)
    return replace(found, before=Transforms(codes.steps + before.steps)) if before.steps else found


def _split(name: str) -> tuple[str, str | None]:
    """The steps that need whole rows, and a last log, which does not."""
    first, _, last = name.rpartition("+")
    return (first, "log") if last.strip().lower() == "log" else (name, None)


def narrowed(recipe: Recipe, data: Dataset, selection: Selection) -> Recipe:
    """The recipe for the chosen columns alone."""

    def kept(by_column: Any) -> Any:
        if not isinstance(by_column, Mapping):
            return by_column
        return {
            k: v for k, v in by_column.items() if column_name(k, data.schema) in selection.columns
        }

    covariates = tuple(kept(dict.fromkeys(recipe.covariates)))
    recipe = replace(
        recipe, missing=kept(recipe.missing), ranges=kept(recipe.ranges), covariates=covariates
    )
    if selection.before.steps:
        recipe = replace(recipe, missing=None, ranges=None)  # Those were for the cells as given.
    if (flexible := recipe.flexible) is not None:
        transforms = kept(flexible.transforms)
        if selection.before.steps and acts_on_rows(transforms):
            transforms = _split(transforms)[1]
        recipe = replace(recipe, flexible=replace(flexible, transforms=transforms))
        if recipe.max_columns and flexible.form == "auto" and Shape(data).wide:
            # The rows that picked the columns cannot also judge a richer form fairly.
            recipe = recipe.with_form("linear")
    penalty = recipe.penalty_matrix(data.rows.n_columns)
    if penalty is None:
        return recipe
    columns = data.schema.select(selection.features)[1]
    return replace(recipe, penalty=penalty[np.ix_(columns, columns)])


def within_limit(data: Dataset, recipe: Recipe) -> tuple[Dataset, Recipe]:
    """The table and the recipe for the chosen columns alone, if there are too many."""
    recipe.checked_method()
    width = len(data.schema.features)
    if recipe.covariates_alone:
        names = [column_name(key, data.schema) for key in recipe.covariates]
        selection = Selection(tuple(names), tuple(map(data.schema.names.index, names)), width, ())
    elif recipe.max_columns is not None and width > recipe.max_columns:
        selection = choose_columns(data, recipe)
    else:
        return data, recipe
    chosen = selection.of_table(data)
    schema = replace(
        chosen.schema, numbered=data.schema.numbered, among=(width, selection.features)
    )
    return replace(chosen, schema=schema), narrowed(recipe, data, selection)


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
    if chosen and recipe.flexible is not None:
        # The model keeps what the user asked for, some of which `narrowed` may have settled.
        asked = replace(model.settings.recipe, flexible=recipe.flexible)
        model = replace(model, settings=replace(model.settings, recipe=asked))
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
    model = replace(model, posteriors=posteriors, choice=None)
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
    if model.schema.derived is not None and model.schema.derived is not schema.derived:
        return model.schema.derived.work(values)
    return values if among is None else values[:, schema.select(among[1])[1]]
