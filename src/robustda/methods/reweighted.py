"""Okwonu and Othman's robust Fisher rule: one step of rejection by classical distances."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Mask
from robustda.core.blocks import Block
from robustda.core.distances import own_distances
from robustda.core.estimate import Estimate
from robustda.core.moments import weighted_estimate
from robustda.core.rank import regular_estimate, varying_columns
from robustda.core.rows import Rows
from robustda.core.scatter import DenseScatter, Scatter
from robustda.errors import InputError
from robustda.methods.base import Method


@dataclass(frozen=True)
class Reweighted(Method):
    """Drop the rows that are far from their class under the classical fit, and fit again.

    Parameters
    ----------
    alpha : float, default=0.975
        Rows beyond this chi-square quantile get weight 0.
    epsilon : float, default=0.0
        Added to the diagonal of the inverse covariance. Any value but 0 makes the rule depend
        on the columns' units.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(Reweighted(alpha=0.99)).fit(X, y).score(X, y) > 0.9
    True
    """

    alpha: float = 0.975
    epsilon: float = 0.0

    name = "reweighted"
    blanks = "refused"
    guards_cells = False
    streams = True
    gist = "the classical fit, made again without the rows that lie far from their class"
    trusted_tests = frozenset({"screened"})
    references = (
        "Okwonu, F. Z. and Othman, A. R. Comparative performance of classical Fisher linear "
        "discriminant analysis and robust Fisher linear discriminant analysis.",
    )

    def __post_init__(self) -> None:
        if not isinstance(self.alpha, Real) or not 0 < self.alpha <= 1:
            raise InputError(f"alpha must be above 0 and at most 1, such as 0.975: {self.alpha!r}.")
        if not isinstance(self.epsilon, Real) or not 0 <= self.epsilon < np.inf:
            raise InputError(f"epsilon must be a number, 0 or more: {self.epsilon!r}.")

    def describe(self) -> str:
        account = (
            "Observations whose classical squared Mahalanobis distance from their class exceeded "
            f"the {self.alpha:g} chi-square quantile were set aside, and the means and covariance "
            "were computed once more from the rest (Okwonu and Othman)."
        )
        if self.epsilon:
            account += f" The inverse covariance had {self.epsilon:g} added to its diagonal."
        return account

    def estimate(self, rows: Rows, quadratic: bool) -> Estimate:
        classical = weighted_estimate(rows, by_class=quadratic)
        if classical.unusable_columns().any():
            return classical
        varying = _varying(classical)
        cutoff = chi2.quantile(self.alpha, max(int(varying.sum()), 1))
        judge = regular_estimate(classical)
        kept = weighted_estimate(rows, partial(_near, judge, cutoff), quadratic)
        if kept.freedom <= 0:
            raise InputError(f"alpha={self.alpha} sets nearly every row aside. Raise it.")
        flattened = varying & ~_varying(kept)
        if flattened.any():
            usual = np.where(flattened & (kept.counts[:, None] > 0), kept.centres, np.nan)
            kept = weighted_estimate(rows, partial(_near_or_rare, judge, cutoff, usual), quadratic)
        return kept.changed(centres=np.where(kept.counts[:, None], kept.centres, classical.centres))

    def adjusted(self, estimate: Estimate) -> Estimate:
        if not self.epsilon:
            return estimate
        scatters = regular_estimate(estimate).scatters
        return estimate.changed(scatters=tuple(_sharpened(s, self.epsilon) for s in scatters))


def _varying(estimate: Estimate) -> Mask:
    return varying_columns(estimate.pooled.variances, estimate.centres)


def _near(judge: Estimate, cutoff: float, block: Block) -> Floats:
    return (own_distances(judge, block.values, block.labels) <= cutoff).astype(float)


def _near_or_rare(judge: Estimate, cutoff: float, usual: Floats, block: Block) -> Floats:
    """Also keep the rows without which a column would be left with its `usual` value alone."""
    rare = (np.abs(block.values - usual[block.labels]) > 0).any(axis=1)
    return np.maximum(_near(judge, cutoff, block), rare)


def _sharpened(scatter: Scatter, epsilon: float) -> Scatter:
    """(S^-1 + epsilon I)^-1, as (I + epsilon S)^-1 S."""
    matrix = scatter.dense() + np.diag(scatter.ridge)
    matrix = np.linalg.solve(np.eye(len(matrix)) + epsilon * matrix, matrix)
    return DenseScatter((matrix + matrix.T) / 2)
