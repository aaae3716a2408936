"""Weighted class means and cross-products, in a form that merges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.classes import FEW_CLASSES, class_sums, heaviest_rows, memberships
from robustda.core.estimate import Estimate, Recorded
from robustda.core.rows import Rows
from robustda.core.scatter import (
    DenseScatter,
    LowRankScatter,
    Scatter,
    principal_axes,
    squared_norms,
)


@dataclass(frozen=True, eq=False)
class Moments:
    """Each class's weight and mean, and the cross-products about the means.

    `products` is (1, p, p) when pooled and (g, p, p) when kept by class.
    """

    counts: Floats
    means: Floats
    products: Floats

    def __add__(self, other: Moments) -> Moments:
        # Chan, Golub and LeVeque's update, which never subtracts two large sums.
        counts = self.counts + other.counts
        share = other.counts / np.maximum(counts, 1e-300)
        gaps = other.means - self.means
        between = gaps * np.sqrt(self.counts * share)[:, None]
        products = self.products + other.products + _outer(between, len(self.products))
        return Moments(counts, self.means + gaps * share[:, None], products)

    def estimate(self) -> Estimate:
        sums = [DenseScatter(products) for products in self.products]
        return _unbiased(self.counts, self.means, sums)


def _outer(vectors: Floats, count: int) -> Floats:
    """Each class's vector times itself, summed if the classes are pooled."""
    return (vectors.T @ vectors)[None] if count == 1 else vectors[:, :, None] * vectors[:, None]


def _unbiased(counts: Floats, means: Floats, sums: Sequence[Scatter]) -> Estimate:
    freedom = [np.maximum(counts - 1, 0).sum()] if len(sums) == 1 else counts - 1
    scatters = [s.scaled(1 / f if f > 0 else 0.0) for s, f in zip(sums, freedom, strict=True)]
    return Estimate(means, tuple(scatters), counts)


def _about_a_row(block: Block, n_classes: int) -> tuple[Block, Floats, Floats, Floats]:
    """The rows that count less one row of their class; that row; the counts; the mean offsets.

    Taking a row as the origin costs no pass, and leaves a constant column exactly zero.
    """
    if block.weights is not None and not block.weights.all():
        block = block.take(block.weights > 0)
    labels, weights = block.labels, block.weights
    if not len(labels):
        nothing = np.zeros((n_classes, block.values.shape[1]))
        return block, nothing, np.zeros(n_classes), nothing
    if n_classes <= FEW_CLASSES:
        members = memberships(labels, n_classes).astype(float)
        if weights is not None:
            members *= weights
        counts, heaviest = members.sum(axis=1), members.argmax(axis=1)
    else:
        counts = np.bincount(labels, weights, n_classes).astype(float)
        heaviest = heaviest_rows(labels, weights, n_classes, 1)[:, 0]
    origins = np.where(counts[:, None] > 0, block.values[heaviest], 0.0)
    shifted = origins.take(labels, axis=0)
    np.subtract(block.values, shifted, out=shifted)
    if n_classes <= FEW_CLASSES:
        sums = np.dot(members, shifted)
    else:
        sums = class_sums(
            shifted if weights is None else shifted * weights[:, None], labels, n_classes
        )
    offsets = sums / np.maximum(counts, 1e-300)[:, None]
    return Block(shifted, labels, weights), origins, counts, offsets


def _parts(rows: Floats, labels: Ints, n_classes: int, by_class: bool) -> list[Floats]:
    return [rows.compress(labels == k, axis=0) for k in range(n_classes)] if by_class else [rows]


def block_moments(block: Block, n_classes: int, by_class: bool = False) -> Moments:
    """The moments of one block. A row of weight 0 may hold anything."""
    shifted, origins, counts, offsets = _about_a_row(block, n_classes)
    roots = shifted.values
    if shifted.weights is not None:
        partial_rows = np.flatnonzero(shifted.weights != 1)
        roots[partial_rows] *= np.sqrt(shifted.weights[partial_rows])[:, None]
    parts = _parts(roots, shifted.labels, n_classes, by_class)
    # Unlike `@`, np.dot lets other threads run while it makes a small result.
    products = np.array([np.dot(part.T, part) for part in parts])
    products -= _outer(offsets * np.sqrt(counts)[:, None], len(parts))
    return Moments(counts, origins + offsets, products)


def block_estimate(
    block: Block, n_classes: int, by_class: bool, wide: bool, lost: Floats | None = None
) -> Estimate:
    """Weighted means and unbiased covariances of one block; low-rank ones if it is wide.

    `lost` is added to dense cross-products, for the variance that filled cells lack.
    """
    if not wide:
        moments = block_moments(block, n_classes, by_class)
        if lost is not None:
            moments = Moments(moments.counts, moments.means, moments.products + lost)
        return moments.estimate()
    shifted, origins, counts, offsets = _about_a_row(block, n_classes)
    roots = shifted.values - offsets[shifted.labels]
    if shifted.weights is not None:
        roots *= np.sqrt(shifted.weights)[:, None]
    parts = _parts(roots, shifted.labels, n_classes, by_class)
    if np.isfinite(sizes := np.sqrt(squared_norms(roots.T)) + 1e-300).all():
        # The factor is saved. Rotated, it depends on the covariance alone and shows no row.
        parts = [principal_axes(part / sizes) @ part for part in parts]
    factor = np.concatenate(parts)
    loads = np.repeat(np.eye(len(parts)), [len(part) for part in parts], axis=1)
    return _unbiased(counts, origins + offsets, [LowRankScatter(factor, own) for own in loads])


@dataclass(frozen=True, eq=False)
class Weighed:
    """The moments of weighed rows and, for a table in memory, the weights."""

    moments: Moments
    weights: list[Floats]

    def __add__(self, other: Weighed) -> Weighed:
        return Weighed(self.moments + other.moments, self.weights + other.weights)

    def estimate(self, weigh: Callable[[Block], Floats]) -> Estimate:
        recorded = Recorded(np.concatenate(self.weights)) if self.weights else weigh
        return self.moments.estimate().changed(weigh=recorded)


def weighted_estimate(
    rows: Rows, weigh: Callable[[Block], Floats] | None = None, by_class: bool = False
) -> Estimate:
    """Means and unbiased covariances in one pass, each row counting as `weigh` says.

    Parameters
    ----------
    rows : Rows
    weigh : callable, optional
        Gives each row of a `Block` a weight from 0 to 1. By default all count in full.
    by_class : bool
        Whether each class gets its own covariance, in place of one pooled covariance.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from robustda.core.rows import ArrayRows
    >>> values = np.array([[0.0], [2.0], [99.0], [4.0], [6.0]])
    >>> rows = ArrayRows(values, np.array([0, 0, 0, 1, 1]), 2)
    >>> estimate = weighted_estimate(rows, lambda block: 1.0 * (block.values[:, 0] < 50))
    >>> estimate.centres.tolist(), estimate.pooled.variances.round(6).tolist()
    ([[1.0], [5.0]], [2.0])
    """
    g = rows.n_classes
    if weigh is None:
        if rows.wide:
            return block_estimate(rows.collect(), g, by_class, wide=True)
        return rows.reduce(partial(block_moments, n_classes=g, by_class=by_class)).estimate()
    if rows.wide:
        block = rows.collect()
        weights = weigh(block)
        estimate = block_estimate(block.weighted(weights), g, by_class, wide=True)
        return estimate.changed(weigh=Recorded(weights) if rows.in_memory else weigh)
    return rows.reduce(partial(_weighed, weigh, g, by_class, rows.in_memory)).estimate(weigh)


def _weighed(
    weigh: Callable[[Block], Floats], n_classes: int, by_class: bool, record: bool, block: Block
) -> Weighed:
    weights = weigh(block)
    moments = block_moments(block.weighted(weights), n_classes, by_class)
    return Weighed(moments, [weights] if record else [])
