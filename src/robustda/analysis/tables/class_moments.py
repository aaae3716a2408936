"""What the statistical tables are computed from: a fit's moments, before any regularising."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete, unseen_products
from robustda.core.blocks import Block, reduce_block
from robustda.core.canonical import canonical
from robustda.core.estimate import Estimate
from robustda.core.moments import block_moments
from robustda.core.rank import COLLINEAR, regular_estimate, varying_columns
from robustda.core.scatter import DenseScatter
from robustda.model.model import Model

# Past these sizes only variances are kept: the matrices would cost seconds, or gigabytes.
MOST_COLUMNS = 1000
MOST_CLASS_CELLS = 2**24
# Up to this many classes, the distance between every two is listed.
MOST_PAIRED = 200


@dataclass(frozen=True, eq=False)
class ClassMoments:
    """A model's pooled covariance and, where they are known, those of its classes.

    Attributes
    ----------
    covariance
        None for a wide table.
    class_counts
        The rows behind `class_covariances`.
    signs, faced
        The signs turn the model's canonical axes to face the way of that other fit's.
    """

    model: Model
    variances: Floats
    covariance: Floats | None
    class_variances: Floats | None = None
    class_covariances: Floats | None = None
    class_counts: Floats | None = None
    signs: Floats | float = 1.0
    faced: ClassMoments | None = None

    @cached_property
    def scalings(self) -> Floats:
        return self.model.canonical.scalings * self.signs

    @cached_property
    def centroids(self) -> Floats:
        return (self.model.moments.centres - self.model.canonical.origin) @ self.scalings

    def facing(self, other: ClassMoments) -> ClassMoments:
        agreement = (self.centroids * other.centroids).sum(axis=0)
        return replace(self, signs=np.where(agreement < 0, -1.0, 1.0), faced=other)

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """Every pair of classes or, if those are too many, each class and its nearest."""
        g = len(self.model.classes)
        if g <= MOST_PAIRED:
            first, second = np.triu_indices(g, 1)
            return first, second
        if self.faced is not None:
            return self.faced.pairs
        apart = self.model.separations.copy()
        np.fill_diagonal(apart, np.inf)
        return np.arange(g), apart.argmin(axis=1)

    @cached_property
    def varying(self) -> Mask:
        """The columns that vary within some class."""
        return varying_columns(self.variances, self.model.moments.centres)

    @cached_property
    def basis(self) -> Floats | None:
        """(p, rank): combinations of the columns that are uncorrelated with unit pooled variance.

        None if the rows are too few to measure every direction.
        """
        if self.covariance is None or self.model.moments.freedom < self.varying.sum():
            return None
        scale = np.where(self.varying, self.variances, np.inf)[:, None] ** -0.5
        lengths, axes = np.linalg.eigh(self.covariance * scale * scale.T)
        real = lengths * COLLINEAR > 1
        return scale * axes[:, real] / np.sqrt(lengths[real])

    @cached_property
    def eigenvalues(self) -> Floats:
        """Those of the plain covariance where it can be inverted, and else the rule's."""
        if self.covariance is None or self.basis is None:
            return self.model.canonical.eigenvalues
        plain = self.model.moments.changed(scatters=(DenseScatter(self.covariance),))
        return canonical(regular_estimate(plain)).eigenvalues

    def with_rows(self, block: Block, unused: Mask) -> ClassMoments:
        """With each class's own spread, from weighted rows less their `unused` cells."""
        estimate, (g, p) = self.model.scorer.normal, self.model.moments.centres.shape
        weights = np.ones(len(block)) if block.weights is None else block.weights
        counts = np.bincount(block.labels, weights, g).astype(float)
        members = [np.flatnonzero((block.labels == k) & (weights > 0)) for k in range(g)]
        parts = [(block.values[rows], unused[rows], weights[rows]) for rows in members]
        variances = np.array([_variances(*part) for part in parts])
        covariances = None
        if self.basis is not None and g * p * p <= MOST_CLASS_CELLS:
            covariances = np.array([_covariance(estimate, k, *parts[k]) for k in range(g)])
        return replace(
            self, class_variances=variances, class_covariances=covariances, class_counts=counts
        )


def model_moments(model: Model, matrices: bool = True) -> ClassMoments:
    """The model's variances and, if asked for and small enough, its covariances."""
    moments, p = model.moments, model.n_columns
    measured = np.where(moments.class_freedom > 0, 1.0, np.nan)[:, None]
    own = measured * [s.variances for s in moments.scatters] if moments.quadratic else None
    found = ClassMoments(model, moments.pooled.variances.clip(0), None, own)
    small = p <= MOST_COLUMNS and len(moments.scatters) * p * p <= MOST_CLASS_CELLS
    if not (matrices and small and isinstance(moments.pooled, DenseScatter)):
        return found
    found = replace(found, covariance=moments.pooled.dense(), class_counts=moments.counts)
    if not moments.quadratic:
        return found
    return replace(
        found, class_covariances=measured[:, None] * [s.dense() for s in moments.scatters]
    )


def _variances(values: Floats, unused: Mask, weights: Floats) -> Floats:
    """Each column's variance over the cells that it has."""
    counts = weights @ ~unused
    values = np.where(unused, 0.0, values)
    values -= weights @ values / counts
    values[unused] = 0.0
    return weights @ np.square(values, out=values) / np.where(counts > 1, counts - 1, np.nan)


def _covariance(
    estimate: Estimate, k: int, values: Floats, unused: Mask, weights: Floats
) -> Floats:
    """One class's covariance, with unused cells at their expectations as in an EM step."""
    p, scatter = values.shape[1], estimate.scatter_of(k)
    if weights.sum() <= 1:
        return np.full((p, p), np.nan)
    residuals, gaps = values - estimate.centres[k], unused.any(axis=1)
    residuals[gaps] = complete(scatter, residuals[gaps], unused[gaps]).residuals
    rows = Block(residuals, np.zeros(len(residuals), dtype=np.intp), weights)
    products = reduce_block(lambda block: block_moments(block, 1), rows).products[0]
    return (products + unseen_products(scatter, unused[gaps], weights[gaps])) / (weights.sum() - 1)
