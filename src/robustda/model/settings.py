"""How a model was made, as its file records it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from robustda.methods import Method, options_of, restored_method
from robustda.model.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Settings:
    """How a model was made: the recipe as given, and the shrinkage and pooling that it led to."""

    recipe: Recipe
    method: str
    options: dict[str, Any]
    shrinkage: float
    pooling: float
    #: The estimator class that saved the model, which `load` gives back.
    estimator: str | None = None

    @staticmethod
    def of(recipe: Recipe, method: Method, shrinkage: float, pooling: float) -> Settings:
        return Settings(recipe, method.name, options_of(method), shrinkage, pooling)

    @cached_property
    def declared(self) -> Method:
        """The method, for what it declares of itself."""
        if isinstance(self.recipe.method, Method):
            return self.recipe.method
        return restored_method(self.method, self.options)
