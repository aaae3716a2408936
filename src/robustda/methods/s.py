"""The bisquare S-estimator."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from robustda.methods.shared.options import check_number
from robustda.methods.shared.pooled_rows import Fit, PooledRows
from robustda.methods.shared.search import Search, Weighting
from robustda.methods.shared.search_sample import SearchSample
from robustda.methods.shared.smooth_weights import (
    bisquare_weights,
    iterate,
    m_scales,
    rejection_point,
)
from robustda.methods.shared.subsets import candidates, finalists

# Reweighting steps by which the finalists are compared.
STEPS = 3


@dataclass(frozen=True)
class S(Search):
    """The centres and the scatter of least determinant under which the mean bisquare loss is fixed.

    Parameters
    ----------
    breakdown : float, default=0.5
        The share of bad rows that it bears. Less is more efficient.

    References
    ----------
    H. P. Lopuhaä (1989). On the relation between S-estimators and M-estimators of multivariate
    location and covariance.

    X. He and W. K. Fung (2000). High breakdown estimation for multiple populations with
    applications to discriminant analysis.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(S(breakdown=0.25)).fit(X, y).score(X, y) > 0.9
    True
    """

    breakdown: float = 0.5

    name = "s"
    gist = "the bisquare S-estimator"
    references = (
        "Davies, P. L. (1987). Asymptotic behaviour of S-estimates of multivariate location "
        "parameters and dispersion matrices. Annals of Statistics 15, 1269-1292.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated by the bisquare S-estimator (Davies, "
            f"1987) with a breakdown point of {self.breakdown:g}."
        )

    def __post_init__(self) -> None:
        check_number(self, "breakdown", 0.01, 0.5)

    def search(self, sample: SearchSample) -> Fit:
        found = candidates(sample, sample.support(0.5))
        if sample.crowded:
            return sample.fit(found.subsets[0].astype(float))
        distances = finalists(found)
        points = m_scales(distances, self.breakdown, sample.shares)
        for _ in range(STEPS):
            weights = bisquare_weights(distances / points[:, None])
            distances, volumes = sample.measure_all(weights)
            points = m_scales(distances, self.breakdown, sample.shares)
        best = (volumes + sample.dimension * np.log(points)).round(8).argmin()
        return Fit(weights[best], distances[best], volumes[best])

    def refine(self, pool: PooledRows, fit: Fit) -> Weighting:
        return iterate(pool, fit, partial(self._weigh, pool))

    def _weigh(self, pool: PooledRows, fit: Fit) -> Weighting:
        point = rejection_point(self.breakdown, pool.dimension)
        scale = pool.bounded(m_scales(fit.distances[None], self.breakdown, pool.shares)[0] / point)
        return Weighting(bisquare_weights(fit.distances / (scale * point)), scale)
