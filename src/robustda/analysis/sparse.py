"""Choosing the columns of a rule that may have only so many."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robustda.analysis.stepwise import Selection, forward, select
from robustda.analysis.validation.rivals import narrowed
from robustda.core.threads import one_blas_thread
from robustda.errors import InputError
from robustda.model.dataset import Dataset
from robustda.model.fit import check_classes
from robustda.model.recipe import Recipe
from robustda.model.transforms.missing_codes import without_codes
from robustda.model.wide.sparse import choosing_estimate
from robustda.model.wide.views import acts_on_rows


def chooser(recipe: Recipe, stepwise: bool) -> Recipe | None:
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
