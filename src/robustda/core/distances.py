"""Squared Mahalanobis distances of rows from the classes: plain, and leaving each row out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete, mostly_blank
from robustda.core.estimate import Estimate
from robustda.core.rows import Block
from robustda.core.scatter import Scatter, squared_norms

# A row that alone spans a direction is infinitely far from the others; this keeps it finite.
LEAST_REMAINDER = 1e-9


def _distances(scatter: Scatter, residuals: Floats, blank: Mask | None) -> Floats:
    if blank is not None and blank.any():
        residuals = complete(scatter, residuals, blank).residuals
    return scatter.distances(residuals)


def class_distances(estimate: Estimate, values: Floats, blank: Mask | None = None) -> Floats:
    """(classes, rows): the distance of each row from each class, on the cells not blank."""
    if blank is not None and (sparse := mostly_blank(blank)):
        distances, rest = np.empty((len(estimate.centres), len(values))), np.ones(len(values), bool)
        for own, seen in sparse:
            scatters = tuple(scatter.marginal(seen) for scatter in estimate.scatters)
            narrow = Estimate(estimate.centres[:, seen], scatters, estimate.counts)
            distances[:, own], rest[own] = class_distances(narrow, values[np.ix_(own, seen)]), False
        distances[:, rest] = class_distances(estimate, values[rest], blank[rest])
        return distances
    if estimate.quadratic or (blank is not None and blank.any()):
        pairs = enumerate(estimate.centres)
        return np.array([_distances(estimate.scatter_of(k), values - c, blank) for k, c in pairs])
    origin = estimate.middle
    rows, centres = (estimate.pooled.whiten(v - origin) for v in (values, estimate.centres))
    distances = squared_norms(rows) + (squared_norms(centres)[:, None] - 2 * centres @ rows.T)
    return np.maximum(distances, 0)


def own_distances(
    estimate: Estimate, values: Floats, labels: Ints, blank: Mask | None = None
) -> Floats:
    """The distance of each row from the class that its label names."""
    residuals = estimate.centres.take(labels, axis=0)
    np.subtract(values, residuals, out=residuals)
    if not estimate.quadratic:
        return _distances(estimate.pooled, residuals, blank)
    distances = np.empty(len(labels))
    for k, scatter in enumerate(estimate.scatters):
        rows = np.flatnonzero(labels == k)
        distances[rows] = _distances(
            scatter, residuals[rows], None if blank is None else blank[rows]
        )
    return distances


class LeftOut(NamedTuple):
    """(classes, rows): what each class would look like from a row that took no part in the fit."""

    distances: Floats
    log_determinants: Floats | float  # 0 where all classes share one

    @property
    def log_densities(self) -> Floats:
        return -0.5 * (self.distances + self.log_determinants)

    def scores(self, log_priors: Floats) -> Floats:
        return log_priors[:, None] + self.log_densities


def leave_one_out(estimate: Estimate, block: Block, influence: Floats | None = None) -> LeftOut:
    """Closed-form leave-one-out distances of training rows, by a rank-one downdate.

    The block's weights are those that its rows had in the fit; one copy of a heavier row is left
    out. `influence[j, k]` is the coefficient of class k's cross-products in scatter j. By default
    that is one over the degrees of freedom of a pooled scatter, and then the result is exact.
    The only row of a class keeps its distance of zero from it.
    """
    labels, centres, g = block.labels, estimate.centres, len(estimate.centres)
    weights = np.ones(len(block)) if block.weights is None else np.minimum(block.weights, 1)
    if influence is None:
        influence = np.full((1, g), 1 / estimate.freedom)
    counts = estimate.counts[labels]
    stretch = counts / np.maximum(counts - weights, 1e-9 * counts + 1e-300)
    alone = stretch > 1e8
    stretch[alone], weights[alone] = 1.0, 0.0
    residuals = block.values - centres.take(labels, axis=0)

    def under(scatter: Scatter, rates: Floats, classes: slice) -> tuple[Floats, Floats]:
        # With r the residual and e = r + delta the gap to a class, Sherman and Morrison give
        # e'(S - a r r')^-1 e = e'S^-1 e + a (r'S^-1 e)^2 / (1 - a r'S^-1 r).
        rows, places = scatter.whiten(residuals), scatter.whiten(centres - estimate.middle)
        near, lengths = squared_norms(rows), squared_norms(places)
        towards = np.vecdot(rows, places.take(labels, axis=0)) - places[classes] @ rows.T
        apart = lengths[classes, None] + lengths - 2 * places[classes] @ places.T
        same = np.arange(g)[classes, None] == np.arange(g)
        apart[same] = 0.0
        apart, same = apart.take(labels, axis=1), same.take(labels, axis=1)
        lost = rates[labels] * weights
        remainder = np.maximum(1 - lost * stretch * near, LEAST_REMAINDER)
        found = near + 2 * towards + apart + (near + towards) ** 2 * (lost * stretch / remainder)
        found *= np.where(same, stretch**2, 1.0)
        rescale = np.maximum(1 - lost, 0.5)  # the divisor loses the row too
        return found * rescale, np.log(remainder) - centres.shape[1] * np.log(rescale)

    if not estimate.quadratic:
        return LeftOut(under(estimate.pooled, influence[0], slice(None))[0], 0.0)
    parts = [under(s, influence[j], slice(j, j + 1)) for j, s in enumerate(estimate.scatters)]
    volumes = [
        part[1] + s.log_determinant for part, s in zip(parts, estimate.scatters, strict=True)
    ]
    return LeftOut(np.concatenate([part[0] for part in parts]), np.array(volumes))
