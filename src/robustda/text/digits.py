"""Printing coefficients so that the sums made from them stay right."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

LEAST_DIGITS, ALL_DIGITS = 4, 17
# The most that rounding may move a score. On log odds, a probability moves a quarter as much.
SCORE_ERROR = 1e-3


def significant(value: float, digits: int) -> str:
    """A number to that many significant digits, with an exponent only if it is far from 1."""
    if value and not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")


def rounded(numbers: NDArray[Any], digits: int) -> NDArray[Any]:
    values = [float(f"{value:.{digits}g}") for value in numbers.ravel().tolist()]
    return np.reshape(values, numbers.shape)


def enough_digits(functions: NDArray[Any], reach: NDArray[Any]) -> int:
    """The fewest that keep each function's sum right, for cells up to `reach` in size.

    A function is a row of coefficients that ends in its constant.
    """
    functions = np.where(np.isfinite(functions), functions, 0.0)
    for digits in range(LEAST_DIGITS, ALL_DIGITS):
        errors = np.abs(rounded(functions, digits) - functions) @ np.r_[reach, 1.0]
        if errors.max() <= SCORE_ERROR:
            return digits
    return ALL_DIGITS
