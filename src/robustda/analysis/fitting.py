"""Fitting a rule and its rivals to one table, on the columns that are chosen for them."""

from __future__ import annotations

from contextlib import nullcontext
from typing import NamedTuple

from robustda.analysis.sparse import choose_columns, narrowed, tempered
from robustda.analysis.stepwise import Selection
from robustda.analysis.validation.rivals import (
    complete_enough,
    quietly,
    refuses_blanks,
    usable,
)
from robustda.data.dataset import Dataset
from robustda.errors import InputError
from robustda.model.fit import fit
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.progress import track
from robustda.text.words import listed


class Fits(NamedTuple):
    """The models, the first rule's first; why any rival failed; and what the user should know."""

    models: dict[str, Model]
    failures: dict[str, str]
    notices: tuple[str, ...]
    selection: Selection | None


def fit_all(
    whole: Dataset, recipes: dict[str, Recipe], select: Recipe | None, held: Dataset
) -> Fits:
    """Columns are chosen by `select`, if it is given, on the rows that are `held` in memory."""
    data, selection, (lead, asked) = whole, None, next(iter(recipes.items()))
    if select:
        selection = choose_columns(usable(held, select), select)
        recipes = {name: narrowed(r, held, selection) for name, r in recipes.items()}
        data = selection.of_table(whole)
    models: dict[str, Model] = {}
    failures, complete = {}, None
    for name, recipe in track(recipes.items(), "Fitting"):
        try:
            if refuses_blanks(recipe):
                complete = complete or complete_enough(data)
            rows = complete if complete and refuses_blanks(recipe) else data
            with nullcontext() if name == lead else quietly():
                model = fit(rows, recipe)
            models[name] = tempered(model, whole, asked) if name == lead else model
        except InputError as error:
            if name == lead:
                raise
            failures[name] = str(error)
    strict = [name for name in models if refuses_blanks(recipes[name])]
    if not strict or complete is None or complete is data:
        return Fits(models, failures, (), selection)
    kept, total = complete.rows.counts.sum(), data.rows.counts.sum()
    notice = (
        f"{listed(strict)} cannot take blanks: fitted on the {kept:,.0f} complete rows of "
        f"{total:,.0f}, and scored on all rows from the cells present."
    )
    return Fits(models, failures, (notice,), selection)
