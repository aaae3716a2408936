"""The MM-estimator."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robustda.methods.s import S
from robustda.methods.shared.normal_constants import expectation, root
from robustda.methods.shared.options import check_number
from robustda.methods.shared.pooled_rows import Fit, PooledRows
from robustda.methods.shared.search import Weighting
from robustda.methods.shared.smooth_weights import bisquare_weights, iterate, rejection_point


@dataclass(frozen=True)
class MM(S):
    """Keep the S-estimate's determinant, and refit the centres and shape with a gentler loss.

    Parameters
    ----------
    breakdown : float, default=0.5
        That of the S-estimate.
    efficiency : float, default=0.95
        Of the shape, at the normal. Where the S-estimate is more efficient already, as it is
        with many columns, it stays as it is.

    References
    ----------
    K. S. Tatsuoka and D. E. Tyler (2000). On the uniqueness of S-functionals and M-functionals
    under nonelliptical distributions.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(MM(efficiency=0.9)).fit(X, y).score(X, y) > 0.9
    True
    """

    efficiency: float = 0.95

    name = "mm"
    gist = "the bisquare MM-estimator"
    references = (
        "Tatsuoka, K. S. and Tyler, D. E. (2000). On the uniqueness of S-functionals and "
        "M-functionals under nonelliptical distributions. Annals of Statistics 28, 1219-1243.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated by the bisquare MM-estimator (Tatsuoka "
            f"and Tyler, 2000), with a breakdown point of {self.breakdown:g} and a shape "
            f"efficiency of at least {self.efficiency:g}."
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self, "efficiency", 0.5, 0.999)

    def refine(self, pool: PooledRows, fit: Fit) -> Weighting:
        first, p = super().refine(pool, fit), pool.dimension
        start = pool.fit(first.weights)
        point = _efficient_point(self.efficiency, self.breakdown, p)

        def weigh(fit: Fit) -> Weighting:
            shrunk = np.exp((start.log_determinant - fit.log_determinant) / p)
            scale = pool.bounded(first.factor * shrunk)
            return Weighting(bisquare_weights(fit.distances / (scale * point)), scale)

        return iterate(pool, start, weigh)


@lru_cache(maxsize=256)
def _efficient_point(efficiency: float, breakdown: float, p: int) -> float:
    """The rejection point at which E[w d^4]^2 / (p (p + 2) E[w^2 d^4]) is the efficiency."""

    def excess(point: float) -> float:
        signal = expectation(lambda d: bisquare_weights(d / point) * d**2, p)
        noise = expectation(lambda d: (bisquare_weights(d / point) * d) ** 2, p)
        return signal**2 / (p * (p + 2) * noise) - efficiency

    least = rejection_point(breakdown, p)
    return root(excess, least, 1000 * least)
