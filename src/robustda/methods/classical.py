"""Fisher's rule: the class means and the pooled covariance."""

from __future__ import annotations

from dataclasses import dataclass

from robustda.core.estimate import Estimate
from robustda.core.moments import weighted_estimate
from robustda.core.rows import Rows
from robustda.methods.base import Method


@dataclass(frozen=True)
class Classical(Method):
    """Means and unbiased covariances of all the rows (Fisher, 1936; Rao, 1948).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(Classical()).fit(X, y).score(X, y) > 0.9
    True
    """

    name = "classical"
    blanks = "refused"
    guards_cells = False
    streams = True
    gist = "the means and the covariance of all complete rows"
    robust = False
    trusted_tests = frozenset({"anova", "wilks", "multivariate", "distances", "box_m"})

    def describe(self) -> str:
        return "Class centres and covariances were the sample means and the unbiased covariance."

    def estimate(self, rows: Rows, quadratic: bool) -> Estimate:
        return weighted_estimate(rows, by_class=quadratic)
