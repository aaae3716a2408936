"""How a validation is to be done."""

from __future__ import annotations

from dataclasses import dataclass, field

from robustda.core.arrays import Floats
from robustda.heldout.splits import Scheme, check_whole
from robustda.model.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Plan:
    """The data's groups, if it has any, each stay in one fold.

    Attributes
    ----------
    select
        The recipe by which each fold chooses its columns, for all the methods.
    counts
        The classes' rows in the whole table, if the data are a sample that favours rare classes.
    permutations
        How many times `with_permutations` shuffles the labels.
    kept_folds
        How many folds keep the chosen method's rule, for the columns' importance.
    """

    scheme: Scheme = field(default_factory=Scheme)
    select: Recipe | None = None
    counts: Floats | None = None
    permutations: int = 0
    kept_folds: int = 0

    def __post_init__(self) -> None:
        check_whole("permutations", self.permutations, 0)
