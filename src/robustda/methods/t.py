"""Maximum likelihood for Student's t."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from robustda.core.arrays import Floats
from robustda.methods.shared.monotone_loss import Monotone
from robustda.methods.shared.normal_constants import expectation, root
from robustda.methods.shared.options import check_number
from robustda.methods.shared.pooled_rows import PooledRows
from robustda.methods.shared.search import Weighting


@dataclass(frozen=True)
class StudentT(Monotone):
    """Fit multivariate t distributions, and rescale the scatter to be a normal's covariance.

    Parameters
    ----------
    freedom : float, default=5.0
        The degrees of freedom. Fewer give far rows less weight.
    gross : float, default=0.1
        Rows that would weigh less than this at a high-breakdown fit are set aside first. 0 gives
        the published estimator.

    References
    ----------
    J. T. Kent and D. E. Tyler (1991). Redescending M-estimates of multivariate location and
    scatter.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(StudentT(freedom=3)).fit(X, y).score(X, y) > 0.9
    True
    """

    freedom: float = 5.0

    name = "t"
    gist = "a fit of Student's t, after gross rows are set aside"
    references = (
        *Monotone.references,
        "Kent, J. T. and Tyler, D. E. (1991). Redescending M-estimates of multivariate location "
        "and scatter. Annals of Statistics 19, 2102-2119.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated by the M-estimator of the multivariate "
            f"t distribution with {self.freedom:g} degrees of freedom (Kent and Tyler, 1991), "
            f"rescaled to be consistent at the normal.{self._first_rejection()}"
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self, "freedom", 1, 1e6)

    def weights(self, distances: Floats, dimension: int) -> Floats:
        return (self.freedom + dimension) / (self.freedom + distances)

    def step(self, pool: PooledRows, distances: Floats, kept: Floats) -> Weighting:
        # The weights average 1 at the solution, so their sum serves as the divisor, and that
        # converges faster (Kent, Tyler and Vardi, 1994).
        p = pool.dimension
        return Weighting(kept * self.weights(distances, p), consistency(self.freedom, p))


@lru_cache(maxsize=256)
def consistency(freedom: float, p: int) -> float:
    """The covariance of normal rows over the scatter of the t that fits them best."""

    def excess(factor: float) -> float:
        return expectation(lambda d: (freedom + p) * d / (freedom / factor + d), p) - p

    return root(excess, 1, 10)
