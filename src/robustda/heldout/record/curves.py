"""For each class, how often a new member of it passes each value of some measure of strangeness."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.data.fields import Fields
from robustda.errors import InputError

#: The log odds of being passed at which a curve is given. It is straight beyond them.
LOG_ODDS = np.r_[np.arange(5.0, 0, -1), np.arange(0, -7, -0.25), np.arange(-7.0, -11, -1)]
CHANCES = 1 / (1 + np.exp(-LOG_ODDS))
# Curves are saved to this many decimals, and rise by at least that much at each step.
DECIMALS = 5
# Further than any logarithm of a double.
FAR = 1e4


class OrderedValues(NamedTuple):
    """Values in rising order, with weights that sum to `size`."""

    values: Floats
    weights: Floats
    size: float

    @staticmethod
    def of(values: Floats, weights: Floats, size: float) -> OrderedValues:
        """`size` is the number of independent rows that the values are worth."""
        order = np.argsort(values, kind="stable")
        return OrderedValues(values[order], weights[order] * (size / weights.sum()), size)

    @staticmethod
    def joined(samples: Sequence[OrderedValues]) -> OrderedValues:
        values, weights, sizes = zip(*samples, strict=True)
        return OrderedValues.of(np.concatenate(values), np.concatenate(weights), sum(sizes))

    def moved(self, step: Floats) -> OrderedValues:
        return self._replace(values=self.values + step)

    def at(self, chances: Floats | float) -> Floats:
        """The values that a new one passes with these chances, within the range that was seen."""
        # Among n equal weights, the r-th smallest value stays unpassed with the chance r / (n + 1).
        ranks = self.weights.cumsum() + (1 - self.weights) / 2
        return np.interp((1 - np.asarray(chances)) * (self.size + 1), ranks, self.values)

    def extended(self, chances: Floats, slope: float) -> Floats:
        """The same, rising past the largest value by `slope` for each unit of log chance."""
        seen = np.maximum(chances, min(1 / (self.size + 1), 0.5))
        return self.at(seen) + slope * np.log(seen / chances)


@dataclass(frozen=True, eq=False)
class TailCurves:
    """(classes, steps): the values that are passed with each of `CHANCES`."""

    values: Floats

    @staticmethod
    def of(curves: Sequence[Floats]) -> TailCurves:
        least = 10.0**-DECIMALS * np.arange(len(CHANCES))
        rising = np.maximum.accumulate(np.array(curves), axis=1) + least
        return TailCurves(rising.round(DECIMALS))

    @staticmethod
    def restored(fields: Fields, key: str, n_classes: int) -> TailCurves:
        values = fields.array(key, n_classes, len(CHANCES))
        if (np.diff(values) < 0).any():
            raise InputError(f"{key!r} does not rise")
        return TailCurves(values)

    def chances(self, values: Floats) -> Floats:
        """(classes, rows): how often a member of each class passes these values."""
        return np.array([self.of_class(k, row) for k, row in enumerate(values)])

    def of_class(self, k: int, values: Floats) -> Floats:
        knots, log_odds = self._lines[k]
        return 1 / (1 + np.exp(-np.interp(values, knots, log_odds).clip(-700, 700)))

    @cached_property
    def _lines(self) -> Floats:
        """(classes, 2, knots): values and their log odds, with each end drawn on straight."""
        values, ends = self.values, [0, -1]
        slopes = np.diff(LOG_ODDS)[ends] / np.diff(values)[:, ends].clip(1e-9)
        knots = np.c_[values[:, 0] - FAR, values, values[:, -1] + FAR]
        low, high = (LOG_ODDS[ends] + np.array([-FAR, FAR]) * slopes).T
        return np.stack([knots, np.c_[low, np.tile(LOG_ODDS, (len(values), 1)), high]], axis=1)

    def limits(self, chance: float) -> Floats:
        """For each class, the value that is passed with that chance."""
        odds = np.log(chance / (1 - chance))
        j = int(np.searchsorted(-LOG_ODDS, -odds).clip(1, len(LOG_ODDS) - 1))
        part = (odds - LOG_ODDS[j - 1]) / (LOG_ODDS[j] - LOG_ODDS[j - 1])
        return self.values[:, j - 1] + part * (self.values[:, j] - self.values[:, j - 1])
