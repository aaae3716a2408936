"""Deterministic starts for a high-breakdown search (after Hubert, Rousseeuw and Verdonck, 2012)."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.columns.spread import NORMAL_MAD
from robustda.core.scatter import squared_norms

# No axis counts as narrower than this, in standardised units: tied rows would make it zero.
NARROWEST = 0.03


def starting_distances(residuals: Floats) -> Floats:
    """(3, rows): the rows' norms, and their distances along the axes of two bounded scatters."""
    norms = squared_norms(residuals)
    signs = residuals / np.sqrt(np.maximum(norms, 1e-12))[:, None]
    return np.array(
        [norms, _along_axes(signs, residuals), _along_axes(np.tanh(residuals), residuals)]
    )


def _along_axes(bounded: Floats, residuals: Floats) -> Floats:
    lengths, axes = np.linalg.eigh(bounded.T @ bounded)
    squares, middle = (axes.T @ residuals.T) ** 2, len(residuals) // 2
    variances = np.partition(squares, middle)[:, middle] / NORMAL_MAD**2 + NARROWEST**2
    # Axes of no length are an arbitrary basis of their space, so they must all count alike.
    variances[lengths <= 1e-9 * lengths[-1]] = 1.0
    return 1 / variances @ squares
