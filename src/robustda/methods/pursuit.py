"""Projection pursuit: Fisher's ratio with robust univariate estimates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.columns.spread import middle
from robustda.core.estimate import Estimate
from robustda.core.high_breakdown.standardise import Standardised
from robustda.core.rows import Rows
from robustda.methods.auto import Auto
from robustda.methods.base import Method
from robustda.methods.shared.correlations import Correlations
from robustda.methods.shared.options import check_number
from robustda.methods.shared.regularise import regularise
from robustda.methods.shared.search_sample import SEARCH_REACH
from robustda.methods.shared.smooth_weights import bisquare_weights, m_scales, rejection_point

# The direction comes from this many rows of each class at most.
CLASS_ROWS = 5000
TURNS = 20
# A cell that the default method has repaired is moved in to this many deviations.
SOUND_REACH = 5.0
# The angles, in radians, tried along the gradient. Staying put comes first, and wins a tie.
ANGLES = np.r_[0, np.geomspace(0.004, 0.5, 8)][:, None]
LOCATION_STEPS = 8


@dataclass(frozen=True)
class Pursuit(Method):
    """The direction on which two classes' robust centres are furthest apart for their spread.

    The univariate centres and spreads are bisquare S-estimates. The search climbs from the default
    method's direction, and the rule is the default method's on the scores.

    Parameters
    ----------
    breakdown : float, default=0.25
        That of the univariate estimates.

    References
    ----------
    A. M. Pires and J. A. Branco (2010). Projection-pursuit approach to robust linear discriminant
    analysis.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(Pursuit()).fit(X[50:], y[50:]).score(X[50:], y[50:]) > 0.9
    True
    """

    breakdown: float = 0.25

    name = "pursuit"
    finds_direction = True
    default_shrinkage = "auto"
    gist = "the direction on which two classes' robust centres are furthest apart"
    references = (
        *Auto.references,
        "Pires, A. M. and Branco, J. A. (2010). Projection-pursuit approach to robust linear "
        "discriminant analysis. Journal of Multivariate Analysis 101, 2464-2485.",
    )

    def describe(self) -> str:
        return (
            f"{Auto().describe()} The rule was confined to one direction, found from that fit's by "
            "projection pursuit (Pires and Branco, 2010) with bisquare S-estimates of breakdown "
            f"point {self.breakdown:g}."
        )

    def __post_init__(self) -> None:
        check_number(self, "breakdown", 0.01, 0.5)

    def estimate(self, rows: Rows, quadratic: bool) -> Estimate:
        found, sample = Auto().estimate(rows, False), rows.sample(CLASS_ROWS)
        centres, reach = found.centres[sample.labels], SOUND_REACH * found.pooled.deviations
        near = sample.values.clip(centres - reach, centres + reach)
        weighed = sample.weighted(found.weigh(sample), near)
        shrinkage = Correlations(found, weighed).least_shrinkage(found.freedom)
        scatter = regularise(found, shrinkage, 1.0).estimate.pooled
        standard = Standardised(sample, 2)
        residuals = np.clip(standard.residuals, -SEARCH_REACH, SEARCH_REACH) * standard.scales
        whitened = scatter.whiten(residuals)
        start = scatter.whiten(np.diff(found.centres, axis=0))[0]
        if not start.any():  # The centres coincide, so no direction is better than another.
            return found
        # With few rows per column, or ties, some direction makes most rows coincide. This much
        # variance is added on every direction, where the default method finds a variance of 1.
        ridge = rows.n_columns / len(sample) + (standard.slack * residuals.any(axis=0)).max()
        gap = scatter.whiten(np.diff(standard.spread.medians, axis=0))[0]
        index = _Index([whitened[part] for part in standard.slices], gap, ridge, self.breakdown)
        return found.changed(axes=scatter.coefficients(_climb(index, _unit(start))[None]))


@dataclass(frozen=True, eq=False)
class _Index:
    """Fisher's ratio, for two classes' rows about origins that are `gap` apart."""

    classes: list[Floats]
    gap: Floats
    ridge: float
    breakdown: float

    def __call__(self, directions: Floats) -> tuple[Floats, Floats]:
        """The ratio on each unit direction, and its gradient."""
        first, second = (_s_estimates(rows, directions, self.breakdown) for rows in self.classes)
        share = len(self.classes[0]) / sum(map(len, self.classes))
        apart = directions @ self.gap + second[0] - first[0]
        variance = share * first[1] + (1 - share) * second[1] + self.ridge
        widening = share * first[3] + (1 - share) * second[3]
        slope = self.gap + second[2] - first[2] - (apart / (2 * variance))[:, None] * widening
        return apart / np.sqrt(variance), slope


def _climb(index: _Index, direction: Floats) -> Floats:
    slope = index(direction[None])[1][0]
    for _ in range(TURNS):
        slope = slope - direction * (slope @ direction)
        if np.linalg.norm(slope) < 1e-6:
            break
        tried = np.cos(ANGLES) * direction + np.sin(ANGLES) * _unit(slope)
        ratios, slopes = index(tried)
        best = (ratios >= ratios.max() - 1e-9).argmax()
        if not best:
            break
        direction, slope = tried[best], slopes[best]
    return direction


def _s_estimates(rows: Floats, directions: Floats, breakdown: float) -> list[Floats]:
    """The centre and variance of the rows on each direction, and the gradients of both.

    The gradients come from differentiating the two estimating equations.
    """
    scores, shares = directions @ rows.T, np.full(len(rows), 1 / len(rows))
    centres = middle(np.sort(scores))
    for _ in range(LOCATION_STEPS):
        gaps = scores - centres[:, None]
        points = m_scales(gaps**2, breakdown, shares)
        squares = gaps**2 / points[:, None]
        weights = bisquare_weights(squares)
        centres = centres + np.vecdot(weights, gaps) / weights.sum(axis=1)
    pulls, bends = weights * gaps, np.maximum(1 - squares, 0) * (1 - 5 * squares)
    growth = pulls @ rows / np.maximum(np.vecdot(pulls, gaps), 1e-12)[:, None]
    drift = bends @ rows - np.vecdot(bends, gaps)[:, None] * growth
    drift /= np.maximum(bends.sum(axis=1), 0.1 * weights.sum(axis=1))[:, None]
    variances = points / rejection_point(breakdown, 1)
    return [centres, variances, drift, 2 * variances[:, None] * growth]


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)
