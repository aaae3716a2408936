"""Real tails: rows a little past the cut-off count for less the further they lie."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.columns.spread import lower_median
from robustda.core.scatter import squared_norms
from robustda.methods.auto.workspace import Trial, Workspace

# In multiples of the cut-off: where weights start to fall, as the inverse square of the squared
# distance, and where they end. Further out keeps more of real tails, and more dirt.
FULL = 2.0
END = 9.0
# A batch is at least this many rows, and this share of a class, that lie in one direction from it.
BATCH_ROWS = 4
BATCH_SHARE = 0.02
BATCH_COSINE = 0.85
# A batch's variance is within this factor of the kept rows'. A tail fans out further.
COMPACT = 4.0
# Real classes have small groups not far past the cut-off. So unless the batches' shares of their
# classes add up to this, one counts only if its median is past this multiple of the cut-off.
LARGE_BATCH = 0.15
APART = 3.2
# A class of this many rows is judged by its own width, once its median squared distance is this
# many times that of all the rows. Less lets the dirt in one class widen that class.
WIDTH_ROWS = 8
WIDER = 1.5
# No real class has more times the others' variance than this.
WIDEST = 1e4


class Taper(NamedTuple):
    cutoff: float
    end: float
    widths: Floats  # by which each class's squared distances are divided

    def weights(self, distances: Floats, labels: Ints) -> Floats:
        distances, full = distances / self.widths.take(labels), FULL * self.cutoff
        return np.where(distances <= self.end, (full / np.maximum(distances, full)) ** 2, 0.0)


def readmit_tails(space: Workspace, trial: Trial, cutoff: float) -> tuple[Trial, Taper]:
    """Taper the weights past the cut-off, stopping short of any batch of outliers."""
    widths = _widths(space, trial.distances)
    scaled = trial._replace(distances=trial.distances / widths[space.labels])
    end = max(cutoff, min(END * cutoff, _nearest_batch(space, scaled, cutoff)))
    taper = Taper(cutoff, end, widths)
    weights = np.maximum(trial.weights, taper.weights(trial.distances, space.labels))
    if (weights == trial.weights).all():
        return trial, taper
    return space.fit(weights, trial), taper


def _widths(space: Workspace, distances: Floats) -> Floats:
    if space.ignored is not None:
        distances = np.where(space.ignored, 0.0, distances)
    own = np.array([lower_median(distances[rows]) for rows in space.standard.slices])
    usual = max(lower_median(distances), chi2.quantile(0.5, space.n_columns))
    return np.where(space.sizes >= WIDTH_ROWS, np.clip(own / usual / WIDER, 1, WIDEST), 1.0)


def batches(space: Workspace, trial: Trial, beyond: Mask) -> Iterator[tuple[int, Ints]]:
    """Each class that has many of those rows in one direction from it, and the rows."""
    estimate, least = trial.estimate, np.maximum(BATCH_ROWS, BATCH_SHARE * space.sizes)
    for k in np.flatnonzero(np.bincount(space.labels, beyond) >= least).tolist():
        rows = np.flatnonzero(beyond & (space.labels == k))
        ways = estimate.scatter_of(k).whiten(trial.values[rows] - estimate.centres[k])
        ways /= np.sqrt(squared_norms(ways))[:, None]
        usual = np.median(ways, axis=0)
        rows = rows[ways @ usual > BATCH_COSINE * np.linalg.norm(usual)]
        if len(rows) >= least[k]:
            yield k, rows


def relative_spread(trial: Trial, k: int, rows: Ints, cutoff: float) -> float:
    """The variance of a batch of class k about its own centre, over that of the kept rows."""
    distances = trial.estimate.scatter_of(k).distances(
        trial.values[rows] - np.median(trial.values[rows], axis=0)
    )
    usual = lower_median(np.append(trial.distances[trial.distances <= cutoff], cutoff))
    return lower_median(distances) * len(rows) / (len(rows) - 1) / (usual + 1e-9)


def _nearest_batch(space: Workspace, trial: Trial, cutoff: float) -> float:
    """The distance just short of the nearest batch. A tail spreads out; a batch lies one way."""
    distances = trial.distances
    beyond = (trial.weights == 0) & (distances > cutoff) & (distances <= 2 * END * cutoff)
    beyond &= trial.left_out.nearest(cutoff) > cutoff  # Wrong labels are weighed later.
    # The tail of a wide class also lies one way, but fans out.
    found = [
        (k, rows)
        for k, rows in batches(space, trial, beyond)
        if relative_spread(trial, k, rows, cutoff) <= COMPACT
    ]
    large = sum(len(rows) / space.sizes[k] for k, rows in found) >= LARGE_BATCH
    bad = [rows for _, rows in found if large or np.median(distances[rows]) > APART * cutoff]
    return 0.99 * min((distances[rows].min() for rows in bad), default=np.inf)
