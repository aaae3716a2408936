"""A method's estimate for a single sample, with no classes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustda.core.arrays import Floats
from robustda.core.moments import weighted_estimate
from robustda.core.rank import regular_estimate
from robustda.core.rows import ArrayRows
from robustda.core.threads import one_blas_thread
from robustda.errors import InputError
from robustda.methods import Method, as_method


class OneSample(NamedTuple):
    """A centre and a covariance, and each row's weight and squared distance.

    `raw_log_determinant` is that of the plain covariance of the rows under their weights, before
    any consistency factor. A singular one gets the least ridge that makes it finite.
    """

    centre: Floats
    covariance: Floats
    weights: Floats
    distances: Floats
    raw_log_determinant: float


def one_sample(X: ArrayLike, method: str | Method = "mcd") -> OneSample:
    """Estimate the centre and covariance of the rows of X, which must be finite numbers.

    Examples
    --------
    The raw MCD subset is the rows that keep their weight without reweighting.

    >>> from sklearn.datasets import load_wine
    >>> from robustda.methods import MCD
    >>> X, y = load_wine(return_X_y=True)
    >>> raw = one_sample(X[y == 1], MCD(reweightings=0))
    >>> int(raw.weights.sum()), round(raw.raw_log_determinant, 1)
    (42, -11.6)
    """
    values, method = np.asarray(X, dtype=float), as_method(method)
    if values.ndim != 2 or len(values) < 2 or not values.size:
        raise InputError(f"X must be a table with two rows or more. Its shape is {values.shape}.")
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise InputError(f"X[{row}, {column}] is blank or infinite. Drop the row or fill the cell.")
    if method.finds_direction:
        raise InputError(f"Method {method.name!r} needs two classes. Use a scatter method.")
    rows = ArrayRows(values, np.zeros(len(values), dtype=np.intp), 1)
    with one_blas_thread(), np.errstate(all="ignore"):
        found = method.estimate(rows, False)
        distances = regular_estimate(found).pooled.distances(values - found.centres)
        raw = regular_estimate(weighted_estimate(rows, found.weigh)).pooled.log_determinant
    weights = found.weigh(rows.block)
    return OneSample(found.centres[0], found.pooled.dense(), weights, distances, raw)
