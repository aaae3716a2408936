"""What the statistical tables are computed from: a fit's moments, before any regularising."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blanks import complete, unseen_products
from robustda.core.estimate import Estimate
from robustda.core.moments import block_moments
from robustda.core.rank import COLLINEAR, regular_estimate, varying_columns
from robustda.core.rows import Block, reduce_block
from robustda.core.rule import canonical
from robustda.core.scatter import DenseScatter
from robustda.methods.shared.regularise import diagonal_target
from robustda.model.model import Model

# Past these sizes only variances are kept: the matrices would cost seconds, or gigabytes.
MOST_COLUMNS = 1000
MOST_CLASS_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class ClassMoments:
    """A model's pooled covariance and, where they are known, those of its classes.

    Attributes
    ----------
    covariance
        None for a wide table, and where full shrinkage has erased the correlations.
    class_counts
        The rows behind `class_covariances`.
    signs
        Turn the model's canonical axes to face the way of another fit's.
    """

    model: Model
    variances: Floats
    covariance: Floats | None
    class_variances: Floats | None = None
    class_covariances: Floats | None = None
    class_counts: Floats | None = None
    signs: Floats | float = 1.0

    @cached_property
    def scalings(self) -> Floats:
        return self.model.canonical.scalings * self.signs

    @cached_property
    def centroids(self) -> Floats:
        return (self.model.estimate.centres - self.model.canonical.origin) @ self.scalings

    def facing(self, other: ClassMoments) -> ClassMoments:
        agreement = (self.centroids * other.centroids).sum(axis=0)
        return replace(self, signs=np.where(agreement < 0, -1.0, 1.0))

    @cached_property
    def varying(self) -> Mask:
        """The columns that vary within some class."""
        return varying_columns(self.variances, self.model.estimate.centres)

    @cached_property
    def basis(self) -> Floats | None:
        """(p, rank): combinations of the columns that are uncorrelated with unit pooled variance.

        None if the rows are too few to measure every direction.
        """
        if self.covariance is None or self.model.estimate.freedom < self.varying.sum():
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
        plain = self.model.estimate.changed(scatters=(DenseScatter(self.covariance),))
        return canonical(regular_estimate(plain)).eigenvalues

    def with_rows(self, block: Block, unused: Mask) -> ClassMoments:
        """With each class's own spread, from weighted rows less their `unused` cells."""
        estimate, (g, p) = self.model.estimate, self.model.estimate.centres.shape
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


def _blended_variances(model: Model) -> Floats:
    """Each scatter's variances before the penalty and the shrinkage."""
    estimate, settings = model.estimate, model.settings
    blends = np.array([scatter.variances for scatter in estimate.scatters])
    if settings.recipe.penalty is not None:
        blends -= np.diagonal(settings.recipe.penalty)
    if not estimate.quadratic or settings.shrinkage == 1:
        return blends
    # Shrinkage leaves the pooled variances, and each class's overall size, as they were.
    pooled = _unpooled(blends, estimate, settings.pooling)[0]
    targets = np.array([diagonal_target(blend, pooled) for blend in blends])
    return (blends - settings.shrinkage * targets) / (1 - settings.shrinkage)


def model_variances(model: Model) -> ClassMoments:
    """The variances alone."""
    pooled, own = _unpooled(_blended_variances(model), model.estimate, model.settings.pooling)
    return ClassMoments(model, pooled.clip(0), None, None if own is None else own.clip(0))


def model_moments(model: Model) -> ClassMoments:
    """Undo the penalty, the shrinkage and the pooling, as far as they can be undone."""
    estimate, settings, moments = model.estimate, model.settings, model_variances(model)
    p, shrinkage = len(moments.variances), settings.shrinkage
    if p > MOST_COLUMNS or len(estimate.scatters) * p * p > MOST_CLASS_CELLS or shrinkage == 1:
        return moments
    blends = np.array([scatter.dense() for scatter in estimate.scatters])
    if settings.recipe.penalty is not None:
        blends -= np.asarray(settings.recipe.penalty)
    blends /= 1 - shrinkage
    blends[:, np.eye(p, dtype=bool)] = _blended_variances(model)
    pooled, own = _unpooled(blends, estimate, settings.pooling)
    return replace(moments, covariance=pooled, class_covariances=own, class_counts=estimate.counts)


def _unpooled(blends: Floats, estimate: Estimate, pooling: float) -> tuple[Floats, Floats | None]:
    """The pooled and the classes' own spreads, from Friedman's blends of them.

    With cross-products W_k that sum to W, blend k is ((1 - pooling) W_k + pooling W) / d_k.
    """
    if not estimate.quadratic:
        return blends[0], None
    freedom = estimate.class_freedom.reshape(-1, *[1] * (blends.ndim - 1))
    sums = blends * ((1 - pooling) * freedom + pooling * freedom.sum())
    measured = estimate.class_freedom > 0
    total = sums[measured].sum(axis=0) / (1 + pooling * (measured.sum() - 1))
    if pooling == 1:
        return total / freedom.sum(), None
    own = (sums - pooling * total) / (1 - pooling)
    return total / freedom.sum(), own / np.where(freedom > 0, freedom, np.nan)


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
