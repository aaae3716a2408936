"""The fit that learns each column's scale and each class's shape. See docs/flexible-fit.md."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from robustda.core.blocks import Block
from robustda.core.rows import ArrayRows, Rows
from robustda.data.dataset import Dataset
from robustda.data.transforms import Transforms
from robustda.data.transforms.asked import asked_steps
from robustda.model.flexible.choosing import choose
from robustda.model.flexible.mixture import as_mixture
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.model.wide import fit_wide, is_wide, suits
from robustda.model.wide.views import acts_on_rows, named_view

# The search sees at most this many rows, and fewer where columns and classes make each costly.
SEARCH_ROWS, SEARCH_OPERATIONS = 4000, 2e8
# The components that it chooses are then estimated from up to this many rows and cells.
FITTED_ROWS, FITTED_CELLS = 40_000, 600_000
# Each class's own shape takes p x p numbers. Past this many in all, the rule is linear.
MOST_SHAPE_CELLS = 1_000_000
# Every candidate scores each searched row against each class. Past this many such scores a rare
# class brings fewer rows, and where that leaves under the second number the rule is linear.
SEARCH_SCORES, FEWEST_CLASS_ROWS = 400_000, 10
# The fewest rows of a class in a sample, if it has them.
LEAST_CLASS_ROWS = 100

FitPlain = Callable[[Dataset, Recipe], Model]


def fit_flexible(data: Dataset, recipe: Recipe, fit_plain: FitPlain) -> Model:
    """Choose the transforms and the form. `fit_plain` fits a linear or a quadratic rule."""
    asked = recipe.flexible
    assert asked is not None
    automatic = isinstance(asked.transforms, str) and asked.transforms == "auto"
    fixed = Transforms()
    if acts_on_rows(asked.transforms) or (asked.transforms == "log" and is_wide(data)):
        fixed = named_view(str(asked.transforms), data.schema, data.rows.sample().values)
    elif not automatic and asked.transforms not in (None, "none"):
        fixed = Transforms(asked_steps(asked.transforms, data))
    fit_tall = partial(_fit_tall, data, recipe, fit_plain, fixed, automatic)
    if suits(data, asked.form):
        return fit_wide(data, recipe, None if automatic else fixed, fit_tall)
    return fit_tall()


def _fit_tall(
    data: Dataset, recipe: Recipe, fit_plain: FitPlain, fixed: Transforms, automatic: bool
) -> Model:
    asked = recipe.flexible
    assert asked is not None
    data, rows = _transformed(data, fixed), data.rows
    settled = asked.form in ("linear", "quadratic") and not automatic
    if settled or rows.wide or not has_shapes(rows):
        plain = replace(recipe, quadratic=asked.form == "quadratic")
        return fit_plain(data, plain).behind(fixed)

    fitted, searched = _samples(data.rows)
    free = data.schema.number_columns if automatic else np.arange(0)

    def plain_fit(scales: Transforms, form: str) -> Model:
        return fit_plain(_transformed(data, scales), replace(recipe, quadratic=form == "quadratic"))

    scales, model, mixture, choice = choose(searched, rows.counts, free, asked.form, plain_fit)
    if mixture is not None:
        more = None if fitted is searched else scales.of_block(fitted)
        scaled = _transformed(data, scales).rows
        model = as_mixture(model, mixture, scaled, scales.of_block(searched), more)
    return replace(model, choice=choice).behind(scales).behind(fixed)


def has_shapes(rows: Rows) -> bool:
    """Whether the classes and columns are few enough to try a shape for each class."""
    g = rows.n_classes
    scores = g * min(rows.n_rows, FEWEST_CLASS_ROWS * g)
    return scores <= SEARCH_SCORES and g * rows.n_columns**2 <= MOST_SHAPE_CELLS


def _samples(rows: Rows) -> tuple[Block, Block]:
    """The rows for the components, and for the search: the same, unless the table is large."""
    if not rows.larger_than_sample:
        return rows.sample(), rows.sample()
    shares, p = rows.counts / rows.counts.sum(), rows.n_columns
    least = min(LEAST_CLASS_ROWS, max(FITTED_ROWS // rows.n_classes, 10))
    fitted = rows.sample(np.maximum(min(FITTED_ROWS, FITTED_CELLS / p) * shares, least))
    wanted = np.clip(SEARCH_OPERATIONS / (rows.n_classes * p * p), 15 * p, SEARCH_ROWS)
    wanted = min(wanted, SEARCH_SCORES / rows.n_classes)
    least = min(least, SEARCH_SCORES // rows.n_classes**2)
    if len(fitted) <= 1.25 * wanted:
        return fitted, fitted
    within = ArrayRows(fitted.values, fitted.labels, rows.n_classes)
    searched = within.sample(np.maximum(wanted * shares, least))
    return fitted, Block(searched.values, searched.labels, None, fitted.index[searched.index])


def _transformed(data: Dataset, transforms: Transforms) -> Dataset:
    if not transforms.steps:
        return data
    return Dataset(data.schema, data.classes, data.rows.changed(transforms.of_block))
