"""Training rows that could be worked out from a model's means and covariances.

If one row alone has some level, the covariance of that level with any column is the row's own
deviation in that column. The covariance of a class of two rows gives both of them.
"""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blocks import Block
from robustda.core.classes import class_sums, heaviest_rows
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter, LowRankScatter, Scatter, combine
from robustda.data.schema import Schema
from robustda.model.model import Model
from robustda.text.words import quoted

# Rows of this much weight count as one, since a second of little weight would hide nothing.
ONE_ROW = 1.5
ROUNDING = 1e-6

Fitted = TypeVar("Fitted", bound=Estimate)


def without_giveaways(estimate: Fitted, rows: Block, schema: Schema) -> Fitted:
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
        held = _rows_off(estimate, usual)
        lone &= (held > 0) & (held <= ONE_ROW)
    if estimate.quadratic and not schema.numeric:
        lone = _whole_features(schema, lone) | _lone_levels(estimate, schema, ONE_ROW)
    if lone.any():
        scatters = uncorrelated(scatters, lone, schema)
    tiny = estimate.class_freedom <= ONE_ROW
    if estimate.quadratic and not tiny.all() and (estimate.class_freedom[tiny] > 0).any():
        scatters = _borrowed(scatters, estimate.class_freedom * ~tiny)
    return estimate if scatters is estimate.scatters else estimate.changed(scatters=scatters)


def without_same_giveaways(scatters: tuple[Scatter, ...], model: Model) -> tuple[Scatter, ...]:
    """Other scatters of a model's columns, less the covariances that were taken from its own."""
    matrix, owners = model.moments.pooled.dense(), model.schema.owners
    lone = ~(matrix * (owners != owners[:, None])).any(axis=1)
    if not lone.any():
        return scatters
    bare = uncorrelated(scatters, np.tile(lone, (len(scatters), 1)), model.schema)
    return tuple(new.with_ridge(old.ridge) for new, old in zip(bare, scatters, strict=True))


def disclosures(model: Model) -> list[str]:
    """What the user should know before sharing the model's file."""
    moments, schema, found = model.moments, model.schema, []
    if (alone := (moments.counts > 0) & (moments.counts <= 1 + ROUNDING)).any():
        found.append(f"the only row that counts in class {quoted(model.classes[alone].tolist())}")
    pairs = (moments.class_freedom > ROUNDING) & (moments.class_freedom <= 1 + ROUNDING)
    # A default fit gives such a class the others' covariance, if there is one to give.
    shown = (
        model.settings.declared.blanks != "handled" or not (moments.class_freedom > ONE_ROW).any()
    )
    if pairs.any() and ((moments.quadratic and shown) or moments.freedom <= 1 + ROUNDING):
        found.append(f"the two rows of class {quoted(model.classes[pairs].tolist())}")
    lone = np.abs(_rows_off(moments, moments.centres.round()) - 1) < ROUNDING
    if not schema.numeric:
        lone |= _lone_levels(moments, schema, 1 + ROUNDING)
    features: set[int] = set()
    for scatter, columns in zip(moments.scatters, lone, strict=True):
        features |= {
            schema.owners[j] for j in np.flatnonzero(columns).tolist() if _tells(scatter, j, schema)
        }
    if features:
        names = quoted(schema.names[j] for j in sorted(features))
        found.append(f"a row that is alone with its value of {names}")
    return [
        f"The model file gives away {what}: it can be worked out from the means and covariances. "
        "Share the file only as you would the data."
        for what in found
    ]


def _by_scatter(estimate: Estimate, by_class: Floats) -> Floats:
    return by_class if estimate.quadratic else by_class.sum(axis=0, keepdims=True)


def _rows_off(estimate: Estimate, usual: Floats) -> Floats:
    """(scatters, columns): the rows off their class's usual value, were they all equally far."""
    gaps, counts = estimate.centres - usual, estimate.counts[:, None]
    freedom = _by_scatter(estimate, estimate.class_freedom[:, None])
    squares = freedom * np.array([scatter.variances for scatter in estimate.scatters])
    squares += _by_scatter(estimate, counts * gaps**2)
    return _by_scatter(estimate, counts * np.abs(gaps)) ** 2 / np.maximum(squares, 1e-300)


def _lone_levels(estimate: Estimate, schema: Schema, most: float) -> Mask:
    """(scatters, columns): the categories of which some level, the first too, has a single row."""
    held = _by_scatter(estimate, estimate.counts[:, None] * estimate.centres)
    total = _by_scatter(estimate, estimate.counts[:, None])
    first = total - np.array([np.bincount(schema.owners, row) for row in held])[:, schema.owners]
    lone = ((held > ROUNDING) & (held <= most)) | ((first > ROUNDING) & (first <= most))
    lone[:, schema.number_columns] = False
    return _whole_features(schema, lone) if estimate.quadratic else lone


def _whole_features(schema: Schema, columns: Mask) -> Mask:
    return np.array([np.bincount(schema.owners, row)[schema.owners] > 0 for row in columns])


def _tells(scatter: Scatter, column: int, schema: Schema) -> bool:
    """Whether a column has a covariance with another feature."""
    unit = (np.arange(len(schema.owners)) == column)[None].astype(float)
    return bool(scatter.times(unit)[0, schema.owners != schema.owners[column]].any())


def uncorrelated(scatters: tuple[Scatter, ...], lone: Mask, schema: Schema) -> tuple[Scatter, ...]:
    """Each scatter with no covariance between its lone columns and the others."""
    low_rank = [scatter for scatter in scatters if isinstance(scatter, LowRankScatter)]
    if not low_rank:
        apart = [np.where(columns, schema.owners, -1) for columns in lone]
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
