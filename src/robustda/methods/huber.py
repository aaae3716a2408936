"""Huber's M-estimator."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats
from robustda.methods.shared.monotone_loss import Monotone
from robustda.methods.shared.normal_constants import expectation
from robustda.methods.shared.options import check_number
from robustda.methods.shared.pooled_rows import PooledRows
from robustda.methods.shared.search import Weighting

# Steps on the scale between two fits. They cost little, and spare many fits.
SCALE_STEPS = 8


@dataclass(frozen=True)
class Huber(Monotone):
    """Pull the rows beyond a distance k in to it: weights k / d for centres, and their squares.

    Parameters
    ----------
    quantile : float, default=0.9
        The share of normal rows within k, which have full weight.
    gross : float, default=0.1
        As for `StudentT`.

    References
    ----------
    R. A. Maronna (1976). Robust M-estimators of multivariate location and scatter.

    N. A. Campbell (1980). Robust procedures in multivariate analysis I: robust covariance
    estimation.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(Huber()).fit(X, y).score(X, y) > 0.9
    True
    """

    quantile: float = 0.9

    name = "huber"
    gist = "Huber's M-estimator, after gross rows are set aside"
    references = (
        *Monotone.references,
        "Maronna, R. A. (1976). Robust M-estimators of multivariate location and scatter. Annals "
        "of Statistics 4, 51-67.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated by Huber's M-estimator (Maronna, 1976), "
            f"with full weight up to the {self.quantile:g} chi-square "
            f"quantile.{self._first_rejection()}"
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self, "quantile", 0.5, 0.9999)

    def weights(self, distances: Floats, dimension: int) -> Floats:
        return 1 / np.maximum(distances / chi2.quantile(self.quantile, dimension), 1)

    def step(self, pool: PooledRows, distances: Floats, kept: Floats) -> Weighting:
        p, scale = pool.dimension, 1.0
        wanted = _normal_mean(chi2.quantile(self.quantile, p), p) * (kept @ pool.shares)
        for _ in range(SCALE_STEPS):
            pulled = kept * self.weights(distances / scale, p) * distances
            scale = pool.bounded(float(pulled @ pool.shares / wanted))
        weights = kept * self.weights(distances / scale, p)
        # Leave-one-out distances hold only for centres that are the means under the same weights.
        return Weighting(weights, scale, None if pool.crowded else np.sqrt(weights))


@lru_cache(maxsize=256)
def _normal_mean(limit: float, p: int) -> float:
    return expectation(lambda d: np.minimum(d, limit), p)
