"""Squared Mahalanobis distances of rows from the classes: plain, and leaving each row out."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete, marginal_gains, mostly_blank, row_counts
from robustda.core.blocks import Block, block_slices
from robustda.core.classes import FEW_CLASSES
from robustda.core.estimate import Estimate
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
        distances: Floats = np.empty((len(estimate.centres), len(values)))
        rest = np.ones(len(values), bool)
        for own, seen in sparse:
            scatters = tuple(scatter.marginal(seen) for scatter in estimate.scatters)
            narrow = Estimate(estimate.centres[:, seen], scatters, estimate.counts)
            distances[:, own], rest[own] = class_distances(narrow, values[np.ix_(own, seen)]), False
        distances[:, rest] = class_distances(estimate, values[rest], blank[rest])
        return distances
    gaps = blank is not None and blank.any()
    if (
        blank is not None
        and gaps
        and not estimate.quadratic
        and len(estimate.centres) > FEW_CLASSES
    ):
        origin, scatter = estimate.middle, estimate.pooled
        filled, pulls = np.where(blank, origin, values), scatter.solve(estimate.centres - origin)
        distances = class_distances(estimate, filled)
        for rows in block_slices(len(values), len(pulls) * int(row_counts(blank).max())):
            distances[:, rows] -= marginal_gains(scatter, filled[rows] - origin, blank[rows], pulls)
        return np.maximum(distances, 0, out=distances)
    if estimate.quadratic or gaps:
        pairs = enumerate(estimate.centres)
        return np.array([_distances(estimate.scatter_of(k), values - c, blank) for k, c in pairs])
    if len(blocks := block_slices(len(values), sum(estimate.centres.shape))) > 1:
        return np.hstack([class_distances(estimate, values[rows]) for rows in blocks])
    origin = estimate.middle
    points, centres = (estimate.pooled.whiten(v - origin) for v in (values, estimate.centres))
    distances = squared_norms(points) + (squared_norms(centres)[:, None] - 2 * centres @ points.T)
    return np.maximum(distances, 0)


def own_distances(
    estimate: Estimate, values: Floats, labels: Ints, blank: Mask | None = None
) -> Floats:
    """The squared Mahalanobis distance of each row from the class that its label names.

    Parameters
    ----------
    estimate : Estimate
        Its scatters must be invertible, as those from `regular_estimate` are.
    values : ndarray of shape (n, p)
    labels : ndarray of shape (n,)
    blank : boolean ndarray of shape (n, p), optional
        The cells to leave out.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> from robustda.methods import DenseScatter
    >>> scatters = (DenseScatter(np.array([[4.0]])),)
    >>> estimate = Estimate(np.array([[0.0], [10.0]]), scatters, np.array([5, 5]))
    >>> own_distances(estimate, np.array([[2.0], [4.0]]), np.array([0, 1])).tolist()
    [1.0, 9.0]
    """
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
        found = self.distances + self.log_determinants
        found *= -0.5
        return found

    def scores(self, log_priors: Floats) -> Floats:
        return log_priors[:, None] + self.log_densities


class LeavingOut:
    """Closed-form leave-one-out distances of training rows, by a rank-one downdate.

    The block's weights are those that its rows had in the fit; one copy of a heavier row is left
    out, or as many as are `together`.

    `influence[j, k]` is the coefficient of class k's cross-products in scatter j. By default
    that is one over the degrees of freedom of a pooled scatter, and then the result is exact.
    The only row of a class keeps its distance of zero from it. Nothing is computed until needed.
    """

    def __init__(
        self,
        estimate: Estimate,
        block: Block,
        influence: Floats | None = None,
        together: Floats | float = 1.0,
    ) -> None:
        self._estimate, self._labels = estimate, block.labels
        weights = np.minimum(block.weights_or_ones, 1) * together
        if influence is None:
            influence = np.full((1, len(estimate.centres)), 1 / max(estimate.freedom, 1))
        counts = estimate.counts.take(block.labels)
        stretch = counts / np.maximum(counts - weights, 1e-9 * counts + 1e-300)
        alone = stretch > 1e8
        stretch[alone], weights[alone] = 1.0, 0.0
        self._influence, self._weights, self._stretch = influence, weights, stretch
        self._values = block.values

    @cached_property
    def own(self) -> Floats:
        """Each row's distance from its own class."""
        labels, stretch = self._labels, self._stretch
        near = own_distances(self._estimate, self._values, labels)
        rates = self._influence.diagonal() if self._estimate.quadratic else self._influence[0]
        lost = rates.take(labels) * self._weights
        remainder = np.maximum(1 - lost * stretch * near, LEAST_REMAINDER)
        found = near + near**2 * (lost * stretch / remainder)
        return found * stretch**2 * np.maximum(1 - lost, 0.5)

    def nearest(self, enough: float) -> Floats:
        """Each row's distance from its nearest class, or from its own if that is near enough."""
        distances, far = self.own.copy(), np.flatnonzero(~(self.own <= enough))
        for part in self._blocks(far) if len(far) else ():
            distances[part] = self._of(part).distances.min(axis=0)
        return distances

    def of(self, rows: slice | Ints = slice(None)) -> LeftOut:
        """Those rows against every class."""
        at, g = np.arange(len(self._labels))[rows], len(self._estimate.centres)
        if len(blocks := self._blocks(at)) == 1:
            return self._of(rows)
        distances, done = np.empty((g, len(at))), 0
        volumes = np.empty_like(distances) if self._estimate.quadratic else 0.0
        for part in blocks:
            found, places = self._of(part), slice(done, done + len(part))
            distances[:, places], done = found.distances, places.stop
            if not isinstance(volumes, float):
                volumes[:, places] = found.log_determinants
        return LeftOut(distances, volumes)

    def _blocks(self, rows: Ints) -> list[Ints]:
        return [rows[at] for at in block_slices(len(rows), sum(self._estimate.centres.shape))]

    def _of(self, rows: slice | Ints) -> LeftOut:
        estimate = self._estimate
        residuals = self._values[rows] - estimate.centres.take(self._labels[rows], axis=0)
        parts = [self._under(j, rows, residuals) for j in range(len(estimate.scatters))]
        if not estimate.quadratic:
            return LeftOut(parts[0][0], 0.0)
        pairs = zip(parts, estimate.scatters, strict=True)
        volumes = np.array([part[1] + scatter.log_determinant for part, scatter in pairs])
        return LeftOut(np.concatenate([part[0] for part in parts]), volumes)

    def _under(self, j: int, at: slice | Ints, residuals: Floats) -> tuple[Floats, Floats]:
        """Distances from the classes that have scatter j, and the change in its log determinant.

        With r the residual and e = r + delta the gap to a class, Sherman and Morrison give
        e'(S - a r r')^-1 e = e'S^-1 e + a (r'S^-1 e)^2 / (1 - a r'S^-1 r).
        """
        estimate, labels, stretch = self._estimate, self._labels[at], self._stretch[at]
        scatter, centres = estimate.scatters[j], estimate.centres
        classes = slice(j, j + 1) if estimate.quadratic else slice(None)
        rows, places = scatter.whiten(residuals), scatter.whiten(centres - estimate.middle)
        near, lengths, homes = (
            squared_norms(rows),
            squared_norms(places),
            places.take(labels, axis=0),
        )
        along = -places[classes] @ rows.T
        along += near + np.einsum("ij,ij->i", rows, homes)
        found = (-2 * places[classes]) @ homes.T
        found += lengths[classes, None]
        found += lengths.take(labels) - near
        # For a row's own class delta is zero, which these sums would only come close to.
        members = np.flatnonzero(labels == j) if estimate.quadratic else np.arange(len(labels))
        own = members if estimate.quadratic else labels * np.intp(len(labels)) + members
        along.ravel()[own], found.ravel()[own] = near.take(members), -near.take(members)
        lost = self._influence[j].take(labels) * self._weights[at]
        remainder = np.maximum(1 - lost * stretch * near, LEAST_REMAINDER)
        found += along * (2 + along * (lost * stretch / remainder))
        found.ravel()[own] *= stretch.take(members) ** 2
        rescale = np.maximum(1 - lost, 0.5)  # the divisor loses the row too
        found *= rescale
        if not estimate.quadratic:
            return found, np.zeros(0)
        return found, np.log(remainder) - centres.shape[1] * np.log(rescale)


def leave_one_out(estimate: Estimate, block: Block, influence: Floats | None = None) -> LeftOut:
    """Every row of the block against every class: see `LeavingOut`."""
    return LeavingOut(estimate, block, influence).of()
