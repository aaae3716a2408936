"""How a model was made, as its file records it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from robustda.methods import Method, options_of, restored_method
from robustda.model.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Settings:
    """The recipe as it was given, and its method's name and options.

    Attributes
    ----------
    groups
        The number of groups that the rows came in, if the fit was told of any.
    notes
        A sentence on each limit that narrowed the search.
    estimator
        The class that saved the model, which `load` gives back.
    """

    recipe: Recipe
    method: str
    options: dict[str, Any]
    groups: int | None = None
    notes: tuple[str, ...] = ()
    estimator: str | None = None

    @staticmethod
    def of(recipe: Recipe, groups: int | None, notes: tuple[str, ...]) -> Settings:
        method = recipe.checked_method()
        return Settings(recipe, method.name, options_of(method), groups, notes)

    @cached_property
    def declared(self) -> Method:
        """The method, for what it declares of itself."""
        if isinstance(self.recipe.method, Method):
            return self.recipe.method
        return restored_method(self.method, self.options)
