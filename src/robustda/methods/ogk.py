"""The orthogonalised Gnanadesikan-Kettenring estimator."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats
from robustda.core.blocks import BLOCK_CELLS
from robustda.core.columns.spread import middle
from robustda.core.high_breakdown.concentration import nearest
from robustda.core.scatter import squared_norms
from robustda.methods.shared.options import check_number
from robustda.methods.shared.pooled_rows import Fit, PooledRows
from robustda.methods.shared.rejection import rejecting
from robustda.methods.shared.search import Search, Weighting
from robustda.methods.shared.search_sample import CENTRAL, SearchSample
from robustda.progress import track

# Maronna and Zamar's constants for the tau location and scale, in median absolute deviations.
LOCATION_REACH = 4.5
SCALE_REACH = 3.0
# The square of that scale at the normal.
NORMAL_TAU = 0.9247


@dataclass(frozen=True)
class OGK(Search):
    """Build a scatter from robust variances of the columns' sums and differences, then reweight.

    It needs no search, but turning the columns changes its answer.

    Parameters
    ----------
    iterations : int, default=2
        How often the rows are turned to the axes of the pairwise covariances.
    quantile : float, default=0.9
        The share of normal rows that reweighting keeps.

    References
    ----------
    R. A. Maronna and R. H. Zamar (2002). Robust estimates of location and dispersion for
    high-dimensional datasets.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(OGK()).fit(X, y).score(X, y) > 0.9
    True
    """

    iterations: int = 2
    quantile: float = 0.9

    name = "ogk"
    gist = "the orthogonalised Gnanadesikan-Kettenring estimator"
    references = (
        "Maronna, R. A. and Zamar, R. H. (2002). Robust estimates of location and dispersion for "
        "high-dimensional datasets. Technometrics 44, 307-317.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated by the orthogonalised "
            "Gnanadesikan-Kettenring estimator (Maronna and Zamar, 2002), iterated to depth "
            f"{self.iterations} and reweighted once by rejection at the {self.quantile:g} quantile "
            "of the distances."
        )

    def __post_init__(self) -> None:
        check_number(self, "iterations", 1, 100, whole=True)
        check_number(self, "quantile", 0.5, 1)

    def search(self, sample: SearchSample) -> Fit:
        columns, ridge = np.array(sample.residuals.T, order="C"), np.diag(sample.search_ridge)
        for _ in range(self.iterations):
            scales = np.sqrt(_tau(columns)[1] + ridge.diagonal())
            columns /= scales[:, None]
            axes = np.linalg.eigh(_pairwise(columns))[1]
            columns, ridge = axes.T @ columns, axes.T @ (ridge / scales / scales[:, None]) @ axes
        centres, variances = _tau(columns)
        distances = squared_norms((columns.T - centres) / np.sqrt(variances + ridge.diagonal()))
        if sample.crowded:  # The axes are then fitted to the rows, so only the order is of use.
            central = nearest(distances[None], sample.slices, sample.sizes(CENTRAL))[0]
            return sample.fit(central.astype(float))
        return Fit(np.ones(len(distances)), distances, 0.0)

    def refine(self, pool: PooledRows, fit: Fit) -> Weighting:
        scale = max(pool.median_scale(fit.distances), float(pool.tied))
        cutoff = scale * chi2.quantile(self.quantile, pool.dimension)
        return rejecting(pool, fit.distances, cutoff, self.quantile)


def _pairwise(columns: Floats) -> Floats:
    """Correlations of standardised columns, by cov(x, y) = (var(x + y) - var(x - y)) / 4."""
    p, n = columns.shape
    columns = columns.astype(np.float32)  # They only choose axes, and sort twice as fast.
    matrix, (first, second) = np.eye(p), np.tril_indices(p, -1)
    step = max(BLOCK_CELLS // (2 * n), 1)
    for start in track(range(0, len(first), step), "Pairing columns"):
        i, j = first[start : start + step], second[start : start + step]
        x, y = columns[i], columns[j]
        matrix[i, j] = matrix[j, i] = (_tau(x + y)[1] - _tau(x - y)[1]) / 4
    return matrix


def _tau(columns: Floats) -> tuple[Floats, Floats]:
    """Yohai and Zamar's tau location and variance of each of these vectors."""
    gaps = np.sort(columns)
    medians = middle(gaps)
    gaps -= medians[:, None]
    deviations = np.maximum(_median_size(gaps), 1e-9)
    gaps *= 1 / (LOCATION_REACH * deviations[:, None])
    weights = np.clip(gaps, -1, 1)
    np.subtract(1, np.square(weights, out=weights), out=weights)
    np.square(weights, out=weights)
    shifts = np.vecdot(weights, gaps) / weights.sum(axis=1)
    gaps -= shifts[:, None]
    np.clip(gaps, -SCALE_REACH / LOCATION_REACH, SCALE_REACH / LOCATION_REACH, out=gaps)
    units = LOCATION_REACH * deviations
    return medians + shifts * units, np.vecdot(gaps, gaps) * units**2 / (NORMAL_TAU * gaps.shape[1])


def _median_size(ordered: Floats) -> Floats:
    """The median absolute value of each sorted vector, without sorting again.

    The k smallest in size are neighbours, so the k-th is the least reach of a run of k.
    """
    n = ordered.shape[1]
    runs = {(n + 1) // 2, n // 2 + 1}
    reaches = [np.maximum(-ordered[:, : n - k + 1], ordered[:, k - 1 :]).min(axis=1) for k in runs]
    return (reaches[0] + reaches[-1]) / 2
