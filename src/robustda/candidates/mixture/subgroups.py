"""Dividing each class into subgroups, and the subgroups' moments and regularised shapes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.mixtures.components import log_kernel
from robustda.core.scatter import squared_norms
from robustda.core.softmax import softmax

# A subgroup is split only if both halves could have this many rows. Fewer follow finer shapes,
# and come nearer to storing the rows themselves.
LEAST_ROWS = 12
EM_STEPS = 2
# While rows are being shared out, a subgroup borrows the pooled shape with this many rows for
# each column, and has a t's tails.
BORROWED, FREEDOM = 2.0, 6.0
# The variance that every standardised column keeps.
RIDGE = 1e-6
# A class of up to this many cells has all its subgroups summed at once.
FEW_CELLS = 4000
# A subgroup is halved along a column, not its main axis, if the column's kurtosis less its squared
# skewness is clearly under this. That is 3 for a normal, 1.8 for an even spread, 1 for two points.
TWO_HUMPS = 2.0
# One row makes a column vary if it has this share of the column's sum of squares.
LONE_SHARE = 0.8

#: For each class, (subgroups, rows): the share of each of its rows that is in each subgroup.
Memberships = list[Floats]


class Subgroups(NamedTuple):
    """Each subgroup's class, weight, mean, and cross-products about the mean."""

    owners: Ints
    counts: Floats
    centres: Floats
    products: Floats

    @staticmethod
    def of(
        values: Floats, slices: Sequence[slice], weights: Memberships, private: bool = False
    ) -> Subgroups:
        """If `private`, a column that one row makes vary is taken to be unrelated to the others.

        Its cross-products would else be that row, times a number. Those of two rows would give
        both away, and are dropped.
        """
        parts = []
        for rows, own in zip(slices, weights, strict=True):
            if values[rows].size > FEW_CELLS:
                # Most rows have next to no share in most subgroups.
                used = own > 1e-6
                parts += [
                    _moments(values[rows][some], w[None, some], private)
                    for w, some in zip(own, used, strict=True)
                ]
            else:
                parts.append(_moments(values[rows], own, private))
        owners = np.repeat(np.arange(len(slices)), [len(own) for own in weights])
        return Subgroups(owners, *map(np.concatenate, zip(*parts, strict=True)))

    @property
    def freedom(self) -> float:
        return max(float(self.counts.sum()) - len(self.counts), 1.0)

    @property
    def shares(self) -> Floats:
        return self.counts / np.bincount(self.owners, self.counts)[self.owners]


def _moments(values: Floats, weights: Floats, private: bool) -> tuple[Floats, Floats, Floats]:
    counts = weights.sum(axis=1) + 1e-9
    centres = weights @ values / counts[:, None]
    roots = values - centres[:, None]
    roots *= np.sqrt(weights)[:, :, None]
    products = roots.swapaxes(1, 2) @ roots
    if private:
        squares = np.square(roots, out=roots)
        shared = squares.max(axis=1, initial=0) <= LONE_SHARE * squares.sum(axis=1)
        products *= shared[:, None] & shared[:, :, None] | np.eye(values.shape[1], dtype=bool)
        products[counts < 2.5] = 0.0
    return counts, centres, products


class Shapes:
    """The subgroups' covariances, between their own and the pooled one.

    In coordinates where the pooled covariance is the identity, every blend of a subgroup's own
    shape with it has the same axes. So one decomposition serves all degrees of pooling.

    Parameters
    ----------
    shrinkage
        Of the correlations, towards none.
    lost
        For each column, the share of its cells that were filled in, and so lack their variance.
    floor
        Variance that each subgroup's own shape is given, where ties could leave it none.
    """

    def __init__(self, groups: Subgroups, shrinkage: float, lost: Floats, floor: Floats) -> None:
        self.groups, self.shrinkage = groups, shrinkage
        pooled, p = groups.products.sum(axis=0) / groups.freedom, len(floor)
        self._variances = (
            pooled.diagonal() + RIDGE + 0.02 * (len(groups.owners) > groups.owners[-1] + 1)
        )
        self.pooled = (1 - shrinkage) * pooled + np.diag(shrinkage * self._variances + RIDGE)
        self._floor = floor
        if lost.any():
            unseen = lost / (1.01 - lost) / np.linalg.inv(self.pooled).diagonal()
            self.pooled.flat[:: p + 1] += unseen
            self._floor = floor + unseen
        self._root = np.linalg.cholesky(self.pooled)
        self.whitener = np.linalg.inv(self._root).T

    @cached_property
    def spectra(self) -> tuple[Floats, Floats]:
        """The eigenvalues and axes of each subgroup's shrunk cross-products, once whitened."""
        white, counts = self.whitener, self.groups.counts[:, None, None]
        own = white.T @ self.groups.products @ white
        sizes = own.trace(axis1=1, axis2=2)[:, None, None] / len(white)
        own *= 1 - self.shrinkage
        own += self.shrinkage * sizes * ((white.T * self._variances) @ white)
        own += counts * ((white.T * self._floor) @ white)
        lengths, axes = np.linalg.eigh(own)
        return np.maximum(lengths, 0), axes

    def variances(self, borrowed: Floats) -> tuple[Floats, Floats]:
        """(subgroups, levels, p): the variances along those axes; and (subgroups, levels) divisors.

        Each level borrows that many rows for each column, of the pooled shape at the subgroup's
        own size.
        """
        lengths, freedom = self.spectra[0], np.maximum(self.groups.counts - 1, 0)[:, None]
        rows = borrowed * (lengths.shape[1] + 2)
        sizes = (lengths.mean(axis=1, keepdims=True) + 5) / (freedom + 5)
        divisors = freedom + rows
        return (lengths[:, None] + (rows * sizes)[:, :, None]) / divisors[:, :, None], divisors

    def covariances(self, borrowed: float) -> Floats:
        roots = self._root @ self.spectra[1] * np.sqrt(self.variances(np.array([borrowed]))[0])
        return roots @ roots.swapaxes(1, 2)


def split(
    values: Floats,
    slices: Sequence[slice],
    weights: Floats,
    members: Memberships,
    continuous: Mask,
) -> Memberships | None:
    """Halve each subgroup that is large enough, then let the rows settle. None if none is."""
    groups = Subgroups.of(values, slices, weighted(members, slices, weights))
    large = groups.counts >= 2.5 * LEAST_ROWS
    if not large.any():
        return None
    axes = np.zeros_like(groups.centres)
    axes[large] = np.linalg.eigh(groups.products[large])[1][:, :, -1]
    halved = []
    for k, (rows, own) in enumerate(zip(slices, members, strict=True)):
        parts = []
        for share, j in zip(own, np.flatnonzero(groups.owners == k), strict=True):
            if not large[j]:
                parts.append(share)
                continue
            residuals = values[rows] - groups.centres[j]
            side = _side(residuals, share * weights[rows], axes[j], continuous)
            parts += [share * side, share * (1 - side)]
        halved.append(np.array(parts))
    for _ in range(EM_STEPS):
        halved = settled(values, slices, weights, halved)
    return halved if sum(map(len, halved)) > len(large) else None


def _side(residuals: Floats, weights: Floats, axis: Floats, continuous: Mask) -> Floats:
    """From 0 to 1: which half of a subgroup each row starts in."""
    options, shares = (
        np.column_stack([residuals @ axis, residuals[:, continuous]]),
        weights / weights.sum(),
    )
    squares = options * options
    variances = shares @ squares + 1e-12
    kurtosis, skewness = (
        shares @ squares**2 / variances**2,
        shares @ (squares * options) / variances**1.5,
    )
    humps = np.where(variances > RIDGE, kurtosis - skewness**2, np.inf)
    best = int(humps.round(9).argmin())
    if humps[best] > min(TWO_HUMPS, humps[0]) - 3 / weights.sum() ** 0.5:
        best = 0
    return 0.5 + 0.5 * np.tanh(8 * options[:, best] / np.sqrt(variances[best]))


def weighted(members: Memberships, slices: Sequence[slice], weights: Floats) -> Memberships:
    return [own * weights[rows] for own, rows in zip(members, slices, strict=True)]


def settled(
    values: Floats, slices: Sequence[slice], weights: Floats, members: Memberships
) -> Memberships:
    """One EM step. A subgroup that has become too small gives its rows to the others."""
    groups, p = Subgroups.of(values, slices, weighted(members, slices, weights)), values.shape[1]
    pooled = groups.products.sum(axis=0) / groups.freedom
    pooled = 0.9 * pooled + np.diag(0.1 * pooled.diagonal() + 1e-3)
    rows_borrowed = BORROWED * (p + 2)
    blends = groups.products + rows_borrowed * pooled
    blends /= (groups.counts + rows_borrowed)[:, None, None]
    whiteners = np.linalg.inv(np.linalg.cholesky(blends)).swapaxes(1, 2)
    constants = np.log(groups.counts) + np.log(whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
    shared = []
    for k, rows in enumerate(slices):
        kept = np.flatnonzero((groups.owners == k) & (groups.counts >= 0.7 * LEAST_ROWS))
        if len(kept) < 2:
            shared.append(np.ones((1, rows.stop - rows.start)))
            continue
        distances = squared_norms((values[rows] - groups.centres[kept, None]) @ whiteners[kept])
        shared.append(softmax(constants[kept, None] + log_kernel(distances, FREEDOM, p)))
    return shared
