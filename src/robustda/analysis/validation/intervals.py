"""Shares of the tested rows, with their intervals, and tests of the gap between two."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask

NOISE_LEVEL = 0.05


class Ratio(NamedTuple):
    """A percentage, with its standard error and its 95% interval."""

    percent: float
    standard_error: float
    low: float
    high: float
    rows: int


class Difference(NamedTuple):
    """One hit ratio less another on the same rows, in points."""

    points: float
    standard_error: float
    p_value: float

    @property
    def real(self) -> bool:
        """Whether it is more than noise."""
        return self.p_value < NOISE_LEVEL


class Error(NamedTuple):
    """An estimate's variance, the units behind it, and as many equal ones as they are worth."""

    variance: float
    units: int
    effective_units: float

    @property
    def critical(self) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(max(self.units - 1, 1), 0.975))

    @property
    def reach(self) -> float:
        """Half the width of a symmetric 95% interval."""
        return self.critical * math.sqrt(self.variance)

    def size_for(self, share: float) -> float:
        """The independent rows that give a share this variance. With none, a unit counts once."""
        spread = share * (1 - share)
        return (
            spread / self.variance if min(self.variance, spread) > 1e-20 else self.effective_units
        )


@dataclass(frozen=True, eq=False)
class Tested:
    """The rows that were tested. Those of one unit are not independent of each other."""

    rows: Ints
    labels: Ints
    units: Ints
    weights: Floats
    n_classes: int

    @cached_property
    def alone(self) -> bool:
        """Whether each row is a unit of its own."""
        return bool(np.bincount(self.units).max(initial=0) <= 1)

    def by_unit(self, values: Floats) -> Floats:
        return values if self.alone else np.bincount(self.units, values).astype(float)

    def error(self, influence: Floats, weights: Floats | None = None) -> Error:
        """Of an estimate that each row moves by its `influence`, among the rows with weight."""
        sizes, moves = (
            self.by_unit(self.weights if weights is None else weights),
            self.by_unit(influence),
        )
        units = int(np.count_nonzero(sizes))
        variance = float(moves @ moves) * units / max(units - 1, 1)
        return Error(variance, units, float(sizes.sum() ** 2 / (sizes @ sizes + 1e-300)))

    def ratio(self, hits: Mask, among: Mask | None = None) -> Ratio:
        """Wilson's interval on the effective number of rows (Korn and Graubard, 1998)."""
        weights = self.weights if among is None else self.weights * among
        rows = int(np.count_nonzero(weights if self.alone else np.bincount(self.rows, weights)))
        if not rows:
            return Ratio(math.nan, math.nan, math.nan, math.nan, 0)
        total = float(weights.sum())
        share = min(float(weights @ hits) / total, 1.0)
        error = self.error(weights * (hits - share) / total, weights)
        n = min(error.size_for(share), rows)
        low, high = map(float, wilson(share, error.critical**2 / n))
        return Ratio(
            100 * share, 100 * math.sqrt(share * (1 - share) / n), 100 * low, 100 * high, rows
        )

    def difference(self, first: Mask | Floats, second: Mask | Floats) -> Difference:
        """McNemar's test with a continuity correction, on the units' sums of hits or losses."""
        total = self.weights.sum()
        gains = np.bincount(self.units, self.weights * (first.astype(float) - second)) / total
        gain, changed = float(gains.sum()), np.abs(gains[np.abs(gains) > 1e-15])
        if not len(changed):
            return Difference(0.0, 0.0, 1.0)
        z = max(abs(gain) - changed.min(), 0) / np.linalg.norm(changed)
        spread = np.linalg.norm(gains - gain * np.bincount(self.units, self.weights) / total)
        return Difference(100 * gain, 100 * float(spread), math.erfc(z / math.sqrt(2)))


def wilson(share: Floats | float, k: float) -> tuple[Floats, Floats]:
    """Wilson's interval, where `k` is the squared critical value over the number of rows."""
    middle = share + k / 2
    reach = np.sqrt(k * np.maximum(share * (1 - share), 0) + k * k / 4)
    return np.maximum((middle - reach) / (1 + k), 0), np.minimum((middle + reach) / (1 + k), 1)
