"""The rules that are set against each other, and the rows that each can be fitted on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from robustda.data.dataset import Dataset
from robustda.errors import InputError, muted
from robustda.methods import Method
from robustda.model.recipe import Flexible, Recipe
from robustda.progress import listening
from robustda.text.words import counted

#: The names of the two rules that stand beside every other.
CLASSICAL, PAPERS = "classical", "reweighted"
QUADRATIC = "-quadratic"
# The name of RobustDA among methods.
FLEXIBLE = "flexible"

Entrant = str | Method | Recipe


def with_rivals(recipe: Recipe, scheme: str) -> dict[str, Recipe]:
    """The recipe, then the paper's rule and the classical one with the same priors and costs."""
    recipes = {recipe.checked_method().name: recipe}
    if scheme == "loo" and CLASSICAL in recipes:
        return recipes  # Alone, it needs no refit.
    for name in (PAPERS, CLASSICAL):
        recipes.setdefault(
            name, replace(recipe, method=name, shrinkage=None, penalty=None, flexible=None)
        )
    return recipes


def named(entrants: Iterable[Entrant], base: Recipe) -> dict[str, Recipe]:
    """Recipes by name. "mcd-quadratic" is the quadratic rule of method "mcd"."""
    recipes: dict[str, Recipe] = {}
    seen: Counter[str] = Counter()
    given = list(entrants)
    for place, entrant in enumerate(given):
        if isinstance(entrant, str) and entrant in given[:place]:
            continue
        if isinstance(entrant, Recipe):
            recipe = entrant
        elif entrant == FLEXIBLE:
            recipe = replace(base, flexible=Flexible())
        elif isinstance(entrant, str) and entrant.endswith(QUADRATIC):
            recipe = replace(base, method=entrant.removesuffix(QUADRATIC), quadratic=True)
        else:
            recipe = replace(base, method=entrant)
        stem = recipe.checked_method().name + (QUADRATIC if recipe.quadratic else "")
        if recipe.flexible is not None:
            stem = FLEXIBLE
        # Two entrants of one method may differ in their options.
        seen[stem] += 1
        recipes[stem if seen[stem] == 1 else f"{stem} ({seen[stem]})"] = recipe
    if not recipes:
        raise InputError("Name at least one method, such as auto.")
    return recipes


def refuses_blanks(recipe: Recipe) -> bool:
    return recipe.checked_method().blanks == "refused"


def complete_enough(data: Dataset) -> Dataset:
    """The rows without a blank, if they can stand for the table."""
    try:
        complete = data.complete_rows()
    except InputError as error:
        raise InputError(f"Too few rows are complete. {error} Method auto takes blanks.") from None
    kept, total = complete.rows.counts, data.rows.counts
    few_in_all = kept.sum() < min(total.sum() / 2, data.rows.n_columns + len(kept))
    if few_in_all or (kept < np.minimum(total, 2)).any():
        where = (
            "" if few_in_all else f", one of them in class {data.classes.tolist()[kept.argmin()]!r}"
        )
        raise InputError(
            f"Too few rows are complete: {kept.sum():,.0f} of {total.sum():,.0f}{where}, for "
            f"{counted(data.rows.n_columns, 'column')}. Method auto takes blanks."
        )
    return complete


def usable(data: Dataset, recipe: Recipe) -> Dataset:
    return complete_enough(data) if refuses_blanks(recipe) else data


@contextmanager
def quietly() -> Iterator[None]:
    """For one of many fits, whose warnings and progress would drown those of the whole job."""
    with muted(), listening(None):
        yield
