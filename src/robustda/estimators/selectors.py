"""Coefficients that `SelectFromModel` can read when a text column has several of them.

It reads `coef_` wherever there is one, and has no hook for another attribute. But `coef_` must keep
a column for each level, so the array itself has to answer the one call that the selector makes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from robustda.core.arrays import Floats, Ints


class _GroupedCoefficients(np.ndarray):
    """`SelectFromModel` takes `norm(coef_, axis=0, ord=...)`, and needs one for each column of X.

    That call alone gives each text column the largest norm among its levels.
    """

    owners: Ints | None = None  # Not handed on to slices, copies or results.

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        selecting = function is np.linalg.norm and kwargs.get("axis") == 0 and "ord" in kwargs
        if self.owners is None or not selecting:
            return result
        return np.maximum.reduceat(result, np.unique(self.owners, return_index=True)[1])

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def for_selectors(coefficients: Floats, owners: Ints) -> Floats:
    """The same numbers. `owners` gives the column of X behind each encoded column."""
    if owners[-1] + 1 == len(owners):
        return coefficients
    grouped = coefficients.view(_GroupedCoefficients)
    grouped.owners = owners
    return grouped
