"""Fitting splines to the labels by ridge regression, for what the densities miss.

This is flexible discriminant analysis (Hastie, Tibshirani and Buja, 1994).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.splines import Splines, stretches

# The ridge penalties, for terms whose squares add up to 2 in a usual row, and 1 for the products.
PENALTIES = (0.4, 4.0)
# The leading principal components of the stretches may interact. More gain nothing on real tables.
PATTERNS = 12
# Scores are scaled by this, to be about as sharp as log densities.
LOG_ODDS = 8.0


class SplineFit(NamedTuple):
    """Splines, and the leave-one-out scores (classes, rows) of the rows that they were fitted to."""

    splines: Splines
    log_densities: Floats


def fit_splines(
    normal_scores: Floats,
    unknown: Mask,
    labels: Ints,
    weights: Floats,
    copies: Floats | float = 1.0,
) -> list[SplineFit]:
    """A fit for each penalty. They share their means and patterns."""
    found, shares, seen = stretches(normal_scores), weights / weights.sum(), ~unknown.T
    means = (found * seen) @ shares / np.maximum(seen @ shares, 1e-9)
    lines = ((found - means[:, :, None]) * seen).reshape(means.size, -1)
    lengths, axes = np.linalg.eigh((lines * shares) @ lines.T)
    leading = np.flatnonzero(lengths > 1e-9 * lengths[-1])[-PATTERNS:]
    patterns = axes[:, leading].T / np.sqrt(lengths[leading].sum() + 1e-12)
    along, unit = patterns @ lines, np.sqrt(2 / (lengths.sum() + 1e-12))
    first, second = np.triu_indices(len(leading))
    twice = np.where(first == second, 1.0, np.sqrt(2))
    products = along[first] * along[second] * twice[:, None]
    usual = products @ shares
    design = np.concatenate([unit * lines, products - usual[:, None]])

    targets = 1.0 * (labels == np.arange(labels.max() + 1)[:, None])
    targets -= (targets @ shares)[:, None]
    gram, pulls, fits = (design * weights) @ design.T, (LOG_ODDS * targets * weights) @ design.T, []
    for penalty in PENALTIES:
        inverse = np.linalg.inv(gram + penalty * np.eye(len(gram)))
        leverage = np.einsum("ji,ji->i", inverse @ design, design) + 1 / weights.sum()
        leverage = np.minimum(leverage * weights * copies, 0.95)
        coefficients = pulls @ inverse
        left_out = (coefficients @ design - leverage * LOG_ODDS * targets) / (1 - leverage)
        slopes, paired = np.split(coefficients, [len(lines)], axis=1)
        matrices = np.zeros((len(targets), len(leading), len(leading)))
        matrices[:, first, second] = paired * twice
        splines = Splines(means.ravel(), -paired @ usual, unit * slopes, patterns, matrices)
        fits.append(SplineFit(splines, left_out))
    return fits


def summed(fits: list[SplineFit], weights: Floats) -> Splines:
    """The weighted sum of the fits from one call."""
    parts = [fit.splines for fit in fits]
    constants, slopes, products = (
        np.tensordot(weights, [getattr(part, name) for part in parts], 1)
        for name in ("constants", "slopes", "products")
    )
    return Splines(parts[0].means, constants, slopes, parts[0].patterns, products)
