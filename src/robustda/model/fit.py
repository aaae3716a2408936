"""From a dataset and a recipe to a model."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.estimate import Recorded
from robustda.core.threads import one_blas_thread
from robustda.data.dataset import MAX_CLASSES, Dataset
from robustda.errors import InputError
from robustda.methods import Method
from robustda.methods.auto import Auto
from robustda.model.codes import without_codes
from robustda.model.found import Found
from robustda.model.model import Model
from robustda.model.named import fit_by_method
from robustda.model.recipe import Recipe
from robustda.model.robust import fit_robustly


def fit(data: Dataset, recipe: Recipe) -> Model:
    """Blank the missing-value codes, and fit by the recipe's method."""
    data, labels = data.counted(), data.classes.tolist()
    rows = data.rows
    method = recipe.checked_method(rows.n_classes, rows.in_memory)
    check_classes(data)
    recipe.prior_vector(labels), recipe.cost_matrix(labels)  # Refuse mistakes before the work.
    recipe.event_among(labels, rows.counts)
    # Overflow and blanks show as columns without a finite estimate, which are then named.
    with one_blas_thread(rows.n_rows * rows.n_columns**2), np.errstate(all="ignore"):
        codes, data = without_codes(data, recipe)
        if type(method) is Auto:
            found = fit_robustly(data, recipe)
        elif method.blanks == "refused" and codes.steps:
            data, found = _fit_complete_rows(data, recipe, method)
        else:
            found = fit_by_method(data, recipe, method)
        return found.model(data, recipe, codes)


def _fit_complete_rows(data: Dataset, recipe: Recipe, method: Method) -> tuple[Dataset, Found]:
    """A method that refuses blanks leaves out the rows that hold a declared code."""
    complete = data.complete_rows()
    check_classes(complete)
    found = fit_by_method(complete, recipe, method)
    weigh = found.weigh
    if isinstance(weigh, Recorded) and complete.rows.n_rows < data.rows.n_rows:
        weights = np.zeros(data.rows.n_rows)
        weights[data.block.complete] = weigh.weights
        weigh = Recorded(weights)
    return complete, found._replace(weigh=partial(_weigh_complete, weigh))


def _weigh_complete(weigh: Callable[[Block], Floats], block: Block) -> Floats:
    return np.where(block.complete, weigh(block), 0.0)


def check_classes(data: Dataset) -> None:
    """Refuse labels and weights that no rule can be fitted to."""
    counts, g = data.rows.counts, len(data.classes)
    if g < 2:
        found = f"only one class, {data.classes.tolist()[0]!r}" if g else "no labelled row"
        raise InputError(f"The data have {found}. A rule needs at least two classes.")
    if g > MAX_CLASSES:
        raise InputError(f"There are {g:,} classes, and the limit is {MAX_CLASSES:,}.")
    if data.rows.n_rows <= g and counts.sum() <= g * (1 + 1e-9):
        raise InputError(
            "Every class has a single row, so nothing shows how rows vary within a class. "
            "Check that the labels are classes, not identifiers or measurements."
        )
