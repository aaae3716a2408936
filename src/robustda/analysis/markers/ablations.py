"""What a rule owes to the rows' totals and to the covariates, by validating it without them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from robustda.analysis.markers.profile import Profile
from robustda.analysis.validation.cross_validation import validate
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import quietly
from robustda.data.dataset import Dataset
from robustda.data.transforms.preprocessing import acts_on_rows
from robustda.errors import InputError
from robustda.model.recipe import Flexible, Recipe
from robustda.text.tables import Finding
from robustda.text.words import figure, listed, p_equals


class Ablation(NamedTuple):
    """The held-out hit ratios with something and without it, the gap's p-value, and its words."""

    with_it: float
    without: float
    p_value: float
    finding: Finding

    def record(self) -> dict[str, float]:
        return {"with": self.with_it, "without": self.without, "p_value": self.p_value}


class Ablations(NamedTuple):
    """A study's table, recipe and plan, and what validating them `found`."""

    data: Dataset
    recipe: Recipe
    plan: Plan
    found: Validation

    def of_total(self, profile: Profile) -> Ablation | None:
        """None unless the total differs between the classes."""
        if not profile.total_differs:
            return None
        flexible = self.recipe.flexible or Flexible()
        dropped = self.recipe.flexible is not None and (
            profile.counts or acts_on_rows(flexible.transforms)
        )
        flexible = replace(flexible, transforms="log" if dropped else "normalise+log")
        if (other := self._tried(replace(self.recipe, method="auto", flexible=flexible))) is None:
            return None
        own, theirs, p_value = other
        with_it, without = (theirs, own) if dropped else (own, theirs)
        evidence = (
            f"The hit ratio is {figure(with_it)}% with that total and {figure(without)}% without "
            "it. "
        )
        if dropped:
            evidence += "This rule does not use it. If it is biology, --transform log keeps it."
        else:
            evidence += (
                "This rule may use it. If it is dilution and not biology, fit with --transform "
                "normalise+log."
            )
        return Ablation(with_it, without, p_value, Finding(profile.total_sentence(), evidence))

    def of_markers(self, covariates: list[str]) -> Ablation | None:
        """What the other columns add to the covariates."""
        flexible = self.recipe.flexible and Flexible()
        other = covariates and self._tried(
            replace(self.recipe, flexible=flexible, covariates_alone=True)
        )
        if not other:
            return None
        own, alone, p_value = other
        adds = "add to" if own > alone and p_value < 0.05 else "add nothing clear to"
        evidence = (
            f"The hit ratio is {figure(own)}% with them, and {figure(alone)}% with "
            f"{listed(covariates)} alone ({p_equals(p_value)})."
        )
        return Ablation(
            own, alone, p_value, Finding(f"The other columns {adds} the covariates.", evidence)
        )

    def _tried(self, recipe: Recipe) -> tuple[float, float, float] | None:
        """Both hit ratios on the same folds, and the gap's p-value."""
        try:
            with quietly():
                other = validate(
                    self.data, {"other": recipe}, replace(self.plan, select=None), False
                )
        except InputError:
            return None
        gap = self.found.lead.tested.difference(self.found.lead.hits, other.lead.hits)
        return self.found.hit_ratio, other.hit_ratio, gap.p_value
