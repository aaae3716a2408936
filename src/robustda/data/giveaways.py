"""Training rows that could be worked out from a model's means and covariances.

If one row alone has some level, the covariance of that level with any column is the row's own
deviation in that column. The covariance of a class of two rows gives both of them.
"""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.classes import class_sums, heaviest_rows
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter, LowRankScatter, Scatter, combine
from robustda.data.schema import Schema

# Rows of this much weight count as one, since a second of little weight would hide nothing.
ONE_ROW = 1.5
ROUNDING = 1e-6


def without_giveaways(estimate: Estimate, rows: Block, schema: Schema) -> Estimate:
    """The estimate less the covariances that would give a row away, and rest on that row alone.

    The rows are those that it was made from, with their weights, or a sample of them.
    """
    scatters, g = estimate.scatters, len(estimate.centres)
    # If one row at most is off its class's usual value, that value is the median of any three.
    usual = np.sort(rows.values[heaviest_rows(rows.labels, rows.weights, g, 3)], axis=1)[:, 1]
    off = (rows.values != usual[rows.labels]) * (
        1.0 if rows.weights is None else rows.weights[:, None]
    )
    lone = _by_scatter(estimate, class_sums(off, rows.labels, g)) <= ONE_ROW
    if lone.any():
        held = rows_off(estimate, usual)
        lone &= (held > 0) & (held <= ONE_ROW)
    if estimate.quadratic and not schema.numeric:
        lone = _whole_features(schema, lone) | lone_levels(estimate, schema, ONE_ROW)
    if lone.any():
        scatters = _uncorrelated(scatters, lone, schema.owners)
    tiny = estimate.class_freedom <= ONE_ROW
    if estimate.quadratic and not tiny.all() and (estimate.class_freedom[tiny] > 0).any():
        scatters = _borrowed(scatters, estimate.class_freedom * ~tiny)
    return estimate if scatters is estimate.scatters else estimate.changed(scatters=scatters)


def without_same_giveaways(
    scatters: tuple[Scatter, ...], pooled: Scatter, owners: Ints, columns: Ints
) -> tuple[Scatter, ...]:
    """Other scatters of some columns, less the covariances that were taken from the pooled one."""
    owners = owners[columns]
    lone = ~(pooled.marginal(columns).dense() * (owners != owners[:, None])).any(axis=1)
    if not lone.any():
        return scatters
    bare = _uncorrelated(scatters, np.tile(lone, (len(scatters), 1)), owners)
    return tuple(new.with_ridge(old.ridge) for new, old in zip(bare, scatters, strict=True))


def _by_scatter(estimate: Estimate, by_class: Floats) -> Floats:
    return by_class if estimate.quadratic else by_class.sum(axis=0, keepdims=True)


def rows_off(estimate: Estimate, usual: Floats) -> Floats:
    """(scatters, columns): the rows off their class's usual value, were they all equally far."""
    gaps, counts = estimate.centres - usual, estimate.counts[:, None]
    freedom = _by_scatter(estimate, estimate.class_freedom[:, None])
    squares = freedom * np.array([scatter.variances for scatter in estimate.scatters])
    squares += _by_scatter(estimate, counts * gaps**2)
    return _by_scatter(estimate, counts * np.abs(gaps)) ** 2 / np.maximum(squares, 1e-300)


def lone_levels(estimate: Estimate, schema: Schema, most: float) -> Mask:
    """(scatters, columns): the categories of which some level, the first too, has a single row."""
    held = _by_scatter(estimate, estimate.counts[:, None] * estimate.centres)
    total = _by_scatter(estimate, estimate.counts[:, None])
    first = total - np.array([np.bincount(schema.owners, row) for row in held])[:, schema.owners]
    lone = ((held > ROUNDING) & (held <= most)) | ((first > ROUNDING) & (first <= most))
    lone[:, schema.number_columns] = False
    return _whole_features(schema, lone) if estimate.quadratic else lone


def _whole_features(schema: Schema, columns: Mask) -> Mask:
    return np.array([np.bincount(schema.owners, row)[schema.owners] > 0 for row in columns])


def _uncorrelated(scatters: tuple[Scatter, ...], lone: Mask, owners: Ints) -> tuple[Scatter, ...]:
    """Each scatter with no covariance between its lone columns and the others."""
    low_rank = [scatter for scatter in scatters if isinstance(scatter, LowRankScatter)]
    if not low_rank:
        apart = [np.where(columns, owners, -1) for columns in lone]
        pairs = zip(scatters, apart, strict=True)
        return tuple(DenseScatter(s.dense() * (kind == kind[:, None])) for s, kind in pairs)
    factor = low_rank[0].factor.copy()
    for scatter, columns in zip(low_rank, lone, strict=True):
        factor[np.ix_(scatter.loads > 0, columns)] = 0.0
    return tuple(
        LowRankScatter(factor, s.loads, np.where(columns, s.variances, s.diagonal))
        for s, columns in zip(low_rank, lone, strict=True)
    )


def _borrowed(scatters: tuple[Scatter, ...], freedom: Floats) -> tuple[Scatter, ...]:
    """The classes with no freedom take the pooled scatter of the others."""
    pooled = combine(scatters, freedom / freedom.sum())
    scatters = tuple(s if rows else pooled for s, rows in zip(scatters, freedom, strict=True))
    if not isinstance(pooled, LowRankScatter):
        return scatters
    factor = pooled.factor * (pooled.loads > 0)[:, None]
    return tuple(
        LowRankScatter(factor, s.loads, s.diagonal)
        for s in scatters
        if isinstance(s, LowRankScatter)
    )
