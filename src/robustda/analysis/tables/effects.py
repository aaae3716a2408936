"""How much each column, and each pair of classes, is set apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.analysis.tables.class_moments import ClassMoments, model_moments
from robustda.core.arrays import Floats, Ints
from robustda.model.model import Model


def closest_pair(separations: Floats) -> tuple[int, int]:
    above = np.where(np.tri(len(separations), dtype=bool), np.inf, separations)
    first, second = divmod(int(above.argmin()), len(above))
    return (first, second) if first < second else (0, 1)


def between_squares(moments: ClassMoments) -> Floats:
    """Each column's sum of squares between the classes."""
    estimate = moments.model.moments
    return estimate.counts @ (estimate.centres - moments.model.canonical.origin) ** 2


def anova_ratios(moments: ClassMoments) -> Floats:
    """Each column's between over within sum of squares: NaN for a constant column."""
    estimate = moments.model.moments
    ratios = between_squares(moments) / (moments.variances * estimate.freedom)
    differs = ~np.isclose(estimate.centres, estimate.centres[0], 1e-12, 0).all(axis=0)
    return np.where(moments.varying, ratios, np.where(differs, np.inf, np.nan))


class VarianceShares(NamedTuple):
    """The share of each column's variance that lies between the classes, and their ranking."""

    alone: Floats
    added: Floats  # once the other columns are allowed for
    order: Ints


def column_shares(model: Model) -> VarianceShares:
    """One less each column's own Wilks' lambda, and one less its partial one.

    The latter is (T^-1)_jj / (W^-1)_jj, and T^-1 = W^-1 - A diag(e / (1 + e)) A' on Fisher's axes.
    """
    with np.errstate(all="ignore"):
        alone = np.nan_to_num(1 - 1 / (1 + anova_ratios(model_moments(model, matrices=False))))
    fisher = model.canonical
    explained = fisher.scalings**2 @ (fisher.eigenvalues / (1 + fisher.eigenvalues))
    added = (explained / model.scorer.normal.pooled.precisions).clip(0, 1)
    return VarianceShares(alone, added, np.argsort(-(alone + added), kind="stable"))
