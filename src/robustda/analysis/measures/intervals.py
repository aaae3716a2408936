"""A rule's measures, each with its 95% interval. Each is worked out when it is first asked for."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustda.analysis.measures import influence
from robustda.analysis.measures.aim import Aim
from robustda.analysis.measures.influence import Influenced
from robustda.analysis.validation.intervals import Difference, Ratio, wilson
from robustda.analysis.validation.score import Score
from robustda.core.arrays import Floats, Mask
from robustda.core.roc import Roc
from robustda.text.words import figure

if TYPE_CHECKING:
    import pandas as pd

#: Each measure's words, in the order of the tables.
WORDS = {
    "expected_cost": "expected cost",
    "hit_ratio": "hit ratio",
    "balanced_hit_ratio": "balanced hit ratio",
    "weighted_kappa": "weighted kappa",
    "auc": "AUC",
    "average_precision": "average precision",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
    "positive_likelihood_ratio": "positive likelihood ratio",
    "negative_likelihood_ratio": "negative likelihood ratio",
    "brier": "Brier score",
    "log_loss": "log loss",
    "calibration_slope": "calibration slope",
    "observed_over_expected": "observed over expected",
}
PERCENTAGES = ("hit_ratio", "balanced_hit_ratio", "sensitivity", "specificity", "ppv", "npv")
_FOR_ANY = ("hit_ratio", "balanced_hit_ratio", "auc", "brier", "log_loss")
# A probability counts as at least this, so that one row's log loss stays finite.
LEAST_CHANCE = 1e-15


class Interval(NamedTuple):
    """NaN where the rows cannot give it."""

    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @staticmethod
    def of(ratio: Ratio) -> Interval:
        return Interval(ratio.percent / 100, ratio.low / 100, ratio.high / 100)

    def complement(self) -> Interval:
        return Interval(1 - self.estimate, 1 - self.high, 1 - self.low)

    @np.errstate(all="ignore")
    def over(self, other: Interval) -> Interval:
        """The ratio of two shares, from their intervals on a log scale (Zou and Donner, 2008)."""
        top, bottom = np.log([self, other])
        down, up = (np.hypot(top[0] - top[k], bottom[0] - bottom[3 - k]) for k in (1, 2))
        estimate = top[0] - bottom[0]
        # With a share of 0, only the ends of the two intervals are left to go by.
        low, high = (
            np.fmax(estimate - down, top[1] - bottom[2]),
            np.fmin(estimate + up, top[2] - bottom[1]),
        )
        return Interval(*np.exp([estimate, low, high]).tolist())


def shown(name: str, value: float) -> str:
    return f"{figure(100 * value)}%" if name in PERCENTAGES and value == value else figure(value, 3)


class Measures:
    """Of one rule's answers. Each property with a name in `WORDS` is an `Interval`."""

    def __init__(self, score: Score, aim: Aim) -> None:
        self.score, self.aim, self.tested = score, aim, score.tested

    @property
    def names(self) -> list[str]:
        aim = self.aim
        applies = {"expected_cost": aim.costs is not None, "weighted_kappa": aim.ordered}
        return [
            name for name in WORDS if applies.get(name, name in _FOR_ANY or aim.event is not None)
        ]

    def __getitem__(self, name: str) -> Interval:
        return getattr(self, name)

    def to_dict(self) -> dict[str, dict[str, float]]:
        return {name: self[name]._asdict() for name in self.names}

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame.from_dict(self.to_dict(), orient="index").rename_axis("measure")

    def phrase(self, name: str) -> str:
        """Such as "AUC 0.812 (0.771 to 0.847)"."""
        estimate, low, high = (shown(name, value) for value in self[name])
        interval = "" if low == "-" else f" ({low.rstrip('%')} to {high.rstrip('%')})"
        return f"{WORDS[name]} {estimate}{interval}"

    def gap(self, other: Measures) -> Difference:
        """How far this rule is ahead of another on the same rows, in 100 times the headline."""
        if self.aim.headline == "expected_cost":
            return self.tested.difference(other._costs, self._costs)
        if self.aim.headline == "hit_ratio" or self._auc is None or other._auc is None:
            return self.tested.difference(self.score.hits, other.score.hits)
        gain = self._auc.estimate - other._auc.estimate
        error = math.sqrt(self.tested.error(self._auc.influence - other._auc.influence).variance)
        return Difference(100 * gain, 100 * error, math.erfc(abs(gain) / (error * 2**0.5 + 1e-12)))

    def chances(self, label: int) -> Floats:
        """Of one class."""
        score = self.score
        if score.columns is None:
            return np.ascontiguousarray(score.probabilities[:, label])
        return (score.probabilities * (score.columns == label)).sum(axis=1)

    @cached_property
    def positive(self) -> Mask:
        return np.asarray(self.tested.labels == self.aim.event)

    @cached_property
    def risks(self) -> Floats:
        """Each row's probability of the event."""
        return self.chances(self.aim.event or 0)

    @cached_property
    def roc(self) -> Roc:
        return Roc(self.risks, self.positive, self.tested.weights)

    @cached_property
    def _called(self) -> Mask:
        return np.asarray(self.score.predicted == self.aim.event)

    @cached_property
    def _costs(self) -> Floats:
        assert self.aim.costs is not None
        return self.aim.costs[self.tested.labels, self.score.predicted]

    @cached_property
    def _auc(self) -> Influenced | None:
        """Of the event or else, as a mean, of each class against the rest."""
        if self.aim.event is not None:
            return influence.auc(self.roc) if self.roc.has_both else None
        present, tested = np.flatnonzero(self.score.margins[1]).tolist(), self.tested
        if len(present) < 2 or self.score.columns is not None:
            return None
        estimate, moves = 0.0, np.zeros(len(tested.labels))
        for k in present:
            own = influence.auc(Roc(self.chances(k), tested.labels == k, tested.weights))
            estimate, moves = estimate + own.estimate, moves + own.influence
        return Influenced(estimate / len(present), moves / len(present))

    def _share(
        self, found: Influenced | None, fewest: float = math.inf, more: float = 0.0
    ) -> Interval:
        """Wilson's interval, on at most `fewest` rows if there is no spread. `more` is variance."""
        if found is None:
            return Interval()
        error, share = self.tested.error(found.influence), min(max(found.estimate, 0.0), 1.0)
        error = error._replace(
            variance=error.variance + more, effective_units=min(error.effective_units, fewest)
        )
        return Interval(
            share, *map(float, wilson(share, error.critical**2 / error.size_for(share)))
        )

    def _amount(self, found: Influenced) -> Interval:
        """On a log scale, since it cannot be negative and a few rows may make most of it."""
        reach = self.tested.error(found.influence).reach
        factor = math.exp(min(reach / found.estimate, 50)) if found.estimate > 0 else math.nan
        return Interval(found.estimate, found.estimate / factor, found.estimate * factor)

    @cached_property
    def _class_rows(self) -> Floats:
        return np.bincount(self.tested.labels, minlength=self.tested.n_classes).astype(float)

    @property
    def _fewest(self) -> float:
        """The rows of the smallest class that has any."""
        return float(self._class_rows[self._class_rows > 0].min())

    @cached_property
    def hit_ratio(self) -> Interval:
        return Interval.of(self.score.hit_ratio)

    @cached_property
    def balanced_hit_ratio(self) -> Interval:
        # A class with no hit, or no miss, shows no spread, but its rate is not known for that.
        rates, rows = self.score.sensitivity, self._class_rows
        unseen = ((rows[(rates < 1e-9) | (rates > 100 - 1e-9)] + 2) ** -2).sum() / np.count_nonzero(
            rows
        ) ** 2
        return self._share(influence.balanced_hit_ratio(self.score), 2 * self._fewest, unseen)

    @cached_property
    def auc(self) -> Interval:
        return self._share(self._auc, 2 * self._fewest)

    @cached_property
    def average_precision(self) -> Interval:
        found = influence.average_precision(self.roc) if self.roc.has_both else None
        return self._share(found, self._fewest)

    @cached_property
    def brier(self) -> Interval:
        return self._share(influence.mean(self.score.squared_errors, self.tested.weights))

    @cached_property
    def log_loss(self) -> Interval:
        losses = -np.log(self.score.own_probabilities.clip(LEAST_CHANCE, 1))
        return self._amount(influence.mean(losses, self.tested.weights))

    @cached_property
    def expected_cost(self) -> Interval:
        """Its interval is that of a share of the dearest mistake."""
        assert self.aim.costs is not None
        dearest = float(self.aim.costs.max()) or 1.0
        found = self._share(influence.mean(self._costs / dearest, self.tested.weights))
        return Interval(*(dearest * value for value in found))

    @cached_property
    def weighted_kappa(self) -> Interval:
        if (found := influence.weighted_kappa(self.score)) is None:
            return Interval()
        share = self._share(Influenced((found.estimate + 1) / 2, found.influence / 2))
        return Interval(*(2 * value - 1 for value in share))

    @cached_property
    def calibration_slope(self) -> Interval:
        if not self.roc.has_both:
            return Interval()
        risks = self.risks.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        found = influence.calibration_slope(
            np.log(risks / (1 - risks)), self.positive, self.tested.weights
        )
        if found is None:
            return Interval()
        reach = self.tested.error(found.influence).reach
        return Interval(found.estimate, found.estimate - reach, found.estimate + reach)

    @cached_property
    def observed_over_expected(self) -> Interval:
        weights = self.tested.weights
        expected = float(weights @ self.risks) + 1e-300
        ratio = float(weights @ self.positive) / expected
        return self._amount(
            Influenced(ratio, weights * (self.positive - ratio * self.risks) / expected)
        )

    @cached_property
    def sensitivity(self) -> Interval:
        return Interval.of(self.tested.ratio(self._called, self.positive))

    @cached_property
    def specificity(self) -> Interval:
        return Interval.of(self.tested.ratio(~self._called, ~self.positive))

    @cached_property
    def ppv(self) -> Interval:
        return Interval.of(self.tested.ratio(self.positive, self._called))

    @cached_property
    def npv(self) -> Interval:
        return Interval.of(self.tested.ratio(~self.positive, ~self._called))

    @property
    def positive_likelihood_ratio(self) -> Interval:
        return self.sensitivity.over(self.specificity.complement())

    @property
    def negative_likelihood_ratio(self) -> Interval:
        return self.sensitivity.complement().over(self.specificity)
