"""The worst-case Fisher discriminant."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.estimate import Estimate
from robustda.core.high_breakdown.standardise import Standardised
from robustda.core.moments import weighted_estimate
from robustda.core.rank import TRACE
from robustda.core.rows import MappedRows, Rows
from robustda.core.scatter import combine
from robustda.methods.auto import Auto
from robustda.methods.base import Method
from robustda.methods.shared.options import check_number
from robustda.methods.shared.search_sample import standardised

STEPS = 100
TOLERANCE = 1e-9
# Where the means' regions overlap, no direction is safe. The search goes on as if they just parted.
LEAST_RATIO = 1e-3


@dataclass(frozen=True)
class Minimax(Method):
    """The direction with the best Fisher ratio under the worst means and covariances in reach.

    It starts from the classical estimates, so it guards against their sampling error, and not
    against outliers. The rule is the default method's on the scores.

    Parameters
    ----------
    centre_radius : float, default=1.0
        Each class's mean may lie this many standard errors from the estimate, in any direction.
    scatter_radius : float, default=0.1
        Each class's covariance may differ from the estimate by this much in Frobenius norm, on
        columns of unit pooled variance.

    References
    ----------
    S.-J. Kim, A. Magnani and S. Boyd (2005). Robust Fisher discriminant analysis.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(Minimax()).fit(X[50:], y[50:]).score(X[50:], y[50:]) > 0.9
    True
    """

    centre_radius: float = 1.0
    scatter_radius: float = 0.1

    name = "minimax"
    finds_direction = True
    default_shrinkage = "auto"
    gist = "the direction that is best under the worst means and covariances in reach"
    references = (
        *Auto.references,
        "Kim, S.-J., Magnani, A. and Boyd, S. (2005). Robust Fisher discriminant analysis. "
        "Advances in Neural Information Processing Systems 18.",
    )

    def describe(self) -> str:
        return (
            f"{Auto().describe()} The rule was confined to the worst-case Fisher direction (Kim, "
            f"Magnani and Boyd, 2005), for means within {self.centre_radius:g} standard errors and "
            f"standardised covariances within a Frobenius distance of {self.scatter_radius:g} of "
            "the classical estimates."
        )

    def __post_init__(self) -> None:
        check_number(self, "centre_radius", 0, 1e6)
        check_number(self, "scatter_radius", 0, 1e6)

    def estimate(self, rows: Rows, quadratic: bool) -> Estimate:
        found, standard = Auto().estimate(rows, False), Standardised(rows.sample(), 2)
        bounded = MappedRows(rows, partial(standardised, standard), rows.n_columns)
        nominal = weighted_estimate(bounded, by_class=True)
        axis = self._axis(nominal.changed(centres=nominal.centres + standard.offsets))
        return found.changed(axes=axis[None] / standard.scales) if axis.any() else found

    def _axis(self, nominal: Estimate) -> Floats:
        """Maximise (w'gap - sum of sqrt(w'P_k w)) / sqrt(w'Sw), by solving for a zero gradient.

        P_k gives the region of class k's mean, and S is the worst sum of the two covariances.
        """
        gap, variances = nominal.centres[1] - nominal.centres[0], nominal.pooled.variances
        ridge = (2 * self.scatter_radius + TRACE) * variances + TRACE * (variances == 0)
        errors = self.centre_radius / np.sqrt(nominal.counts)
        axis = combine(nominal.scatters, np.ones(2)).with_ridge(ridge).solve(gap[None])[0]
        for _ in range(STEPS if axis.any() else 0):
            own = np.array([axis @ scatter.times(axis) for scatter in nominal.scatters])
            worst = np.sqrt(own.sum() + ridge @ axis**2)
            deviations = np.sqrt(np.maximum(own, TRACE * worst**2))
            ratio = max((axis @ gap - errors @ deviations) / worst, LEAST_RATIO)
            blend = combine(nominal.scatters, 1 + errors / deviations * worst / ratio)
            before, axis = axis, blend.with_ridge(ridge).solve(gap[None])[0]
            if abs((axis - before) @ gap) < TOLERANCE * axis @ gap:
                break
        return axis
