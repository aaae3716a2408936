"""Coefficients that `SelectFromModel` can read when they do not match the columns of X one to one.

A text column has a coefficient for each level, and a sparse rule has none for most columns. The
selector reads `coef_` wherever there is one, and an estimator cannot point it elsewhere. So the
array itself has to answer the one call that the selector makes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from robustda.core.arrays import Floats
from robustda.data.schema import Schema


class _GroupedCoefficients(np.ndarray):
    """`norm(coef_, axis=0, ord=...)` gives each column of X the largest norm among its own."""

    schema: Schema | None = None  # Not handed on to slices, copies or results.

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        selecting = function is np.linalg.norm and kwargs.get("axis") == 0 and "ord" in kwargs
        if self.schema is None or not selecting:
            return result
        largest = np.maximum.reduceat(result, np.unique(self.schema.owners, return_index=True)[1])
        return self.schema.in_whole_table(largest)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def for_selectors(coefficients: Floats, schema: Schema) -> Floats:
    """The same numbers, as a plain array wherever that will do."""
    if len(schema.owners) == len(schema.features) and schema.among is None:
        return coefficients
    grouped = coefficients.view(_GroupedCoefficients)
    grouped.schema = schema
    return grouped
