"""Expectations at the normal model, from which tuning constants and consistency factors come."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from robustda.core.arrays import Floats

# A normal row's length is within REACH of the root of its dimension, but for 1e-17 of the time.
REACH = 9.0
NODES = 2000


def expectation(function: Callable[[Floats], Floats], dimension: int) -> float:
    """The mean of a function of a normal row's squared length, by the midpoint rule."""
    low, high = max(dimension**0.5 - REACH, 0), dimension**0.5 + REACH
    lengths = low + (high - low) / NODES * np.arange(0.5, NODES)
    logs = (dimension - 1) * np.log(lengths) - lengths**2 / 2
    return float(np.average(function(lengths**2), weights=np.exp(logs - logs.max())))


def root(rising: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function of a positive number crosses zero, or the nearer end."""
    while high > low * (1 + 1e-9):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return high
