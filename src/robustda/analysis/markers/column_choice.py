"""The centres and scatter on which the columns of a sparse rule are chosen."""

from __future__ import annotations

import numpy as np

from robustda.cleaning.moments import Cleaner
from robustda.cleaning.screen import Reading, Screen
from robustda.core.columns.ranks import column_ranks
from robustda.core.estimate import Estimate
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.data.spectra import spectrum_of

# A spectrum's classes differ in small contrasts between points, which more shrinkage would hide.
SPECTRAL_SHRINKAGE = 1e-5


def choosing_estimate(data: Dataset) -> Estimate:
    """Of normal scores, on which skew and gross cells have no hold, or of a spectrum as it is.

    The more columns there are for each row, the more the correlations are shrunk, since a column
    that seems to correct the chosen ones is then likely to do so by chance.
    """
    from scipy.special import ndtri

    rows = data.rows
    block = rows.sample() if rows.larger_than_sample or not rows.in_memory else rows.collect()
    spectrum = spectrum_of(data.schema, block.values)
    values, shrinkage = block.values, SPECTRAL_SHRINKAGE
    if spectrum is None:
        values = ndtri(column_ranks(values))
        shrinkage = rows.n_columns / (rows.n_columns + len(block))
    table = ArrayRows(values, block.labels, rows.n_classes, block.weights)
    every, run = np.arange(rows.n_columns), spectrum and spectrum.columns
    screen = Screen.of(table.sample(), rows.n_classes, every, diagonal=True, spectrum=run)[0]
    moments = Cleaner(screen, Reading.TAILS).estimate(table, False)
    scatter = moments.pooled.scaled(1 - shrinkage, shrinkage * moments.pooled.variances)
    return moments.changed(scatters=(scatter,))
