"""How much the columns' correlations must be shrunk at least, for their sampling error."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from robustda.core.blocks import Block
from robustda.core.estimate import Estimate

# Up to this many rows for each column, the least eigenvalue is no guide.
FEW_ROWS = 3
LEAST_SHRINKAGE = 1e-6


class Correlations:
    """Of weighted rows about their classes' centres, in the columns that vary.

    Eigenvalues up to `blur` are those of exact relations between the columns.
    """

    def __init__(self, estimate: Estimate, rows: Block, blur: float = 0.0) -> None:
        self._blur = blur + 1e-9
        rows = rows.take(rows.weights_or_ones > 0)
        self._shares = rows.weights_or_ones / rows.weights_or_ones.sum()
        residuals = rows.values - estimate.centres.take(rows.labels, axis=0)
        if not (varying := estimate.pooled.variances > 0).all():
            residuals = residuals[:, varying]
        residuals *= np.sqrt(self._shares)[:, None]
        residuals /= np.sqrt(np.maximum(np.einsum("ij,ij->j", residuals, residuals), 1e-300))
        tall = residuals.shape[1] <= len(residuals)
        self._gram = residuals.T @ residuals if tall else residuals @ residuals.T
        self._columns, squares = residuals.shape[1], np.square(residuals, out=residuals)
        self._fourth = squares.sum(axis=1) ** 2 - np.einsum("ij,ij->i", squares, squares)

    @cached_property
    def least_eigenvalue(self) -> float:
        eigenvalues = np.linalg.eigvalsh(self._gram)
        return float(eigenvalues[eigenvalues > self._blur].min(initial=1.0))

    def least_shrinkage(self, freedom: float) -> float:
        """Half the level at which Ledoit and Wolf would shrink them, or less.

        With rows to spare it stays within five sampling errors of the least eigenvalue, since
        classes often differ in just the direction in which the columns are nearly collinear.
        """
        p, n = self._columns, max(freedom, 1)
        if p < 2:
            return 0.0
        correlation = max(float(np.vdot(self._gram, self._gram)) - p, 1e-12)
        level = 0.5 * min(((self._fourth / self._shares).sum() - correlation) / n / correlation, 1)
        if n > FEW_ROWS * p:
            level = min(level, 5 * self.least_eigenvalue * p / n)
        return max(float(level), LEAST_SHRINKAGE)
