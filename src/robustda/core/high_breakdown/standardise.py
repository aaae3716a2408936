"""A sample in units of its own robust spread, which is where high-breakdown searches work."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blocks import Block
from robustda.core.columns.spread import NORMAL_MAD, class_slices, spread

# Cells are cut back to this many deviations: far enough to be outliers by any measure, and near
# enough that their squares leave digits for the other rows.
CLIPPED_DEVIATIONS = 1e6


class Standardised:
    """A sample sorted by class, less its class medians, over its pooled robust deviations.

    Attributes
    ----------
    residuals
        (rows, p), with NaN for a blank.
    offsets
        (classes, p): the class medians in the same units, from the first class's.
    slack
        Variance that keeps the ordinary levels of tied columns from looking far.
    """

    def __init__(self, sample: Block, n_classes: int, ignored: Mask | None = None) -> None:
        self.labels = sample.labels
        self.slices = class_slices(sample.labels, n_classes)
        self.spread = spread(sample if ignored is None else sample.take(~ignored), n_classes)
        self.scales = self.spread.steps / NORMAL_MAD
        self.offsets = (self.spread.medians - self.spread.medians[0]) / self.scales
        self.slack = self.spread.slack / self.scales / self.scales
        self.residuals = self.residuals_of(sample)

    def residuals_of(self, block: Block) -> Floats:
        residuals = self.spread.medians.take(block.labels, axis=0)
        np.subtract(block.values, residuals, out=residuals)
        residuals /= self.scales
        return np.clip(residuals, -CLIPPED_DEVIATIONS, CLIPPED_DEVIATIONS, out=residuals)


def own_span(rows: Floats) -> Floats:
    """Coordinates, no more of them than rows, in which the rows keep their lengths and angles.

    A search whose only regulariser is a multiple of the identity gives the same answer in them.
    """
    lengths, axes = np.linalg.eigh(rows @ rows.T)
    return axes * np.sqrt(np.maximum(lengths, 0))
