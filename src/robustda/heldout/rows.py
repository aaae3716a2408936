"""A fit's sample, with each row scored by a rule that had not seen it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.deferred import Deferred
from robustda.heldout.calibration import Evidence
from robustda.heldout.labels import LabelNoise
from robustda.heldout.listing import Listing


class HeldOut(NamedTuple):
    """Everything that a model learns of new rows and of its own comes from this.

    Attributes
    ----------
    sample
        The rows before any transform, sorted by class. A heavy row may be there more than once.
    log_densities, distances
        (classes, rows), from the cells that a row has. Distances are squared, and log densities
        leave out a constant for each row.
    weights, mended
        How much each row counted in the fit, from 0 to 1, and whether a cell of it was repaired.
    cells
        The number of shaping cells that each row has. Its distances count them all, as a new row's
        would, even those that the fit repaired.
    worth
        The independent rows that each row is worth.
    evidence, noise
        The rows on which scores are judged; and the wrong labels, if any are suspected.
    listing
        How to check labels.
    """

    sample: Block
    log_densities: Floats
    distances: Floats
    weights: Floats
    mended: Mask
    cells: Ints
    worth: Floats
    evidence: Evidence
    noise: Callable[[], LabelNoise | None]
    listing: Callable[[], Listing]

    @property
    def labels(self) -> Ints:
        return self.sample.labels

    def with_certain_labels(self) -> HeldOut:
        listing = Deferred(partial(_doubting_none, self.listing))
        return self._replace(noise=Deferred.of(None), listing=listing)


def _doubting_none(listing: Callable[[], Listing]) -> Listing:
    found = listing()
    return found._replace(transition=np.eye(len(found.transition)) + 1e-300, doubt=0.0)
