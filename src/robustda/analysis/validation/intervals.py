"""Shares of the tested rows, with their intervals, and tests of the gap between two."""

from __future__ import annotations

import math
from dataclasses import dataclass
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


@dataclass(frozen=True, eq=False)
class Tested:
    """The rows that were tested. Those of one unit are not independent of each other."""

    rows: Ints
    labels: Ints
    units: Ints
    weights: Floats
    n_classes: int

    def ratio(self, hits: Mask, among: Mask | None = None) -> Ratio:
        """Wilson's interval on the effective number of rows (Korn and Graubard, 1998)."""
        from scipy.special import stdtrit

        weights = self.weights if among is None else self.weights * among
        sizes = np.bincount(self.units, weights)
        total, units = float(sizes.sum()), int(np.count_nonzero(sizes))
        rows = int(np.count_nonzero(np.bincount(self.rows, weights)))
        if not rows:
            return Ratio(math.nan, math.nan, math.nan, math.nan, 0)
        share = min(float(np.bincount(self.units, weights * hits).sum() / total), 1.0)
        errors = np.bincount(self.units, weights * (hits - share)) / total
        variance = float(errors @ errors) * units / max(units - 1, 1)
        # With no spread to measure, each unit counts once.
        n = share * (1 - share) / variance if variance > 1e-20 else total**2 / (sizes @ sizes)
        n = min(float(n), rows)
        k = float(stdtrit(max(units - 1, 1), 0.975)) ** 2 / n
        low, high = map(float, wilson(share, k))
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
