"""The classes as normal clouds: their moments, and how a rule on them scores held-out rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.columns.limits import Limits
from robustda.core.distances import LeavingOut, LeftOut
from robustda.core.estimate import Estimate
from robustda.heldout.folds import Folds, in_order
from robustda.heldout.new_rows import distances_as_new, scores_as_new
from robustda.methods.shared.regularise import Regularised, regularise


class NormalFit(NamedTuple):
    """The classes' centres and scatter as estimated, and as regularised for a rule."""

    moments: Estimate
    rule: Estimate
    shrinkage: float
    pooling: float


@dataclass(frozen=True, eq=False)
class Clouds:
    """Moments, and the sample on which rules that are built from them are tried.

    Attributes
    ----------
    given, used
        The sample's cells as given, and its rows as the fit repaired and weighed them.
    refit
        Gives the moments with the rows' weights multiplied by some factors.
    adjusted
        Alters moments for the rule alone.
    """

    moments: Estimate
    given: Floats
    used: Block
    folds: Folds
    limits: Limits | None
    refit: Callable[[Floats], Estimate]
    adjusted: Callable[[Estimate], Estimate]

    @cached_property
    def by_fold(self) -> list[tuple[Estimate, Floats, Block]]:
        """For each fold: the moments that score it, and its rows as given and as used."""
        if not self.folds.grouped:
            return [(self.moments, self.given, self.used)]
        return [
            (self.refit(kept), self.given[rows], self.used.weighted(kept).take(rows))
            for rows, kept in self.folds.quickest
        ]

    def shrunk(self, shrinkage: float, pooling: float, penalty: Floats | None = None) -> CloudRule:
        return CloudRule(
            self, lambda moments: regularise(self.adjusted(moments), shrinkage, pooling, penalty)
        )


class CloudRule:
    """One way to regularise the clouds. Its out-of-fold results are (classes, rows)."""

    def __init__(self, clouds: Clouds, regularised: Callable[[Estimate], Regularised]) -> None:
        self._clouds, self._regularised = clouds, regularised

    @cached_property
    def _whole(self) -> Regularised:
        return self._regularised(self._clouds.moments)

    @property
    def fit(self) -> NormalFit:
        moments, found = self._clouds.moments, self._whole
        return NormalFit(moments.bare(), found.estimate.bare(), found.shrinkage, found.pooling)

    @cached_property
    def _left_out(self) -> list[tuple[Estimate, LeftOut, Floats, Block]]:
        found, folds = [], self._clouds.folds
        for moments, given, used in self._clouds.by_fold:
            rule = self._regularised(moments) if folds.grouped else self._whole
            together = 1.0 if folds.grouped else folds.together
            left_out = LeavingOut(rule.estimate, used, rule.influence, together).of()
            found.append((rule.estimate, left_out, given, used))
        return found

    def filled_log_densities(self) -> Floats:
        """Of the rows as they were repaired, which is quicker and serves to compare like rules."""
        parts = [left_out.log_densities for _, left_out, _, _ in self._left_out]
        return in_order(self._clouds.folds.quickest, parts)

    @cached_property
    def log_densities(self) -> Floats:
        parts = [scores_as_new(*fold, self._clouds.limits) for fold in self._left_out]
        return in_order(self._clouds.folds.quickest, parts)

    def distances(self) -> Floats:
        parts = [distances_as_new(*fold) for fold in self._left_out]
        return in_order(self._clouds.folds.quickest, parts)
