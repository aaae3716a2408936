"""Unknown cells of labelled rows, as their class and the rest of the row predict them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete, row_counts, unseen_products
from robustda.core.estimate import Estimate
from robustda.core.scatter import Scatter


def _incomplete(estimate: Estimate, labels: Ints, unknown: Mask) -> Iterator[tuple[int, Ints]]:
    """Each scatter's number, and its rows that have an unknown cell."""
    rows = np.flatnonzero(row_counts(unknown))
    for k in range(len(estimate.scatters)):
        members = rows[labels[rows] == k] if estimate.quadratic else rows
        if len(members):
            yield k, members


def expected_values(estimate: Estimate, values: Floats, labels: Ints, unknown: Mask) -> Floats:
    """A copy of the values, with the unknown cells at their conditional means."""
    filled = values.copy()
    for k, rows in _incomplete(estimate, labels, unknown):
        centres, known, gaps = (
            estimate.centres.take(labels[rows], axis=0),
            values[rows],
            unknown[rows],
        )
        residuals = complete(estimate.scatters[k], known - centres, gaps).residuals
        filled[rows] = np.where(gaps, centres + residuals, known)
    return filled


def lost_products(estimate: Estimate, labels: Ints, unknown: Mask, weights: Floats) -> Floats:
    """For each scatter, the cross-products that filled cells lack: EM's correction."""
    p = unknown.shape[1]
    products = np.zeros((len(estimate.scatters), p, p))
    for k, rows in _incomplete(estimate, labels, unknown):
        scatter, gaps = estimate.scatters[k], unknown[rows]
        products[k] = unseen_products(scatter, gaps, weights[rows])
        variances = products[k].diagonal() - weights[rows] @ gaps * scatter.ridge
        # What is left of a constant column's variance, once the ridge is taken off, is rounding.
        np.fill_diagonal(products[k], np.maximum(variances, 0) * (scatter.variances > 0))
    return products


def surprises(scatter: Scatter, residuals: Floats, unknown: Mask) -> tuple[Floats, Floats]:
    """The rows with unknown cells filled, and each cell's deviations from its conditional mean."""
    if unknown.any():
        residuals = complete(scatter, residuals, unknown).residuals
    found = scatter.solve(residuals)
    found /= np.sqrt(scatter.precisions)
    return residuals, found
