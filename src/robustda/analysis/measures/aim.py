"""What a rule is for, and so by which measure it is judged."""

from __future__ import annotations

from typing import Literal, NamedTuple

from robustda.core.arrays import Floats
from robustda.data.table import Label
from robustda.model.recipe import Recipe

# Where one class has this share of the rows, naming it always gives a hit ratio that is hard to
# beat.
DOMINANT = 0.8

Headline = Literal["hit_ratio", "auc", "expected_cost"]


class Aim(NamedTuple):
    """`event` is the position of the class to detect.

    A rule is judged `by_auc` if a class is rare, or if it has a threshold: then hits are not the
    aim.
    """

    event: int | None = None
    costs: Floats | None = None
    ordered: bool = False
    by_auc: bool = False

    @staticmethod
    def of(recipe: Recipe, classes: list[Label], training: Floats, tested: Floats) -> Aim:
        """From the weight of each class in the training rows, and in the tested ones."""
        event, shares = recipe.event_among(classes, training), tested / tested.sum()
        rare = shares.max() > DOMINANT or (event is not None and shares[event] < 1 - DOMINANT)
        # Rows of one class have no AUC.
        return Aim(
            event,
            recipe.cost_matrix(classes),
            recipe.ordered,
            bool((rare or recipe.threshold is not None) and shares.max() < 1),
        )

    @property
    def headline(self) -> Headline:
        return "expected_cost" if self.costs is not None else "auc" if self.by_auc else "hit_ratio"
