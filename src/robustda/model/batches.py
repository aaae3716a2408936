"""The classical fit, batch by batch."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.blanks import not_finite
from robustda.core.blocks import Block, join
from robustda.core.estimate import Estimate
from robustda.core.moments import Moments, block_moments
from robustda.core.rows import SAMPLE_ROWS, ArrayRows
from robustda.core.threads import one_blas_thread
from robustda.data.dataset import Dataset
from robustda.data.transforms import Transforms
from robustda.model.model import Model
from robustda.model.named import finish
from robustda.model.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Batches:
    """The moments of all rows so far, and a bounded sample on which to calibrate distances.

    The sample's weights say how many rows each stands for.
    """

    moments: Moments
    sample: Block

    @staticmethod
    def behind(model: Model, rows: Block | None) -> Batches:
        """The batches that a classical model was fitted to, with their rows if those were kept."""
        estimate = model.moments
        products = estimate.freedom * estimate.pooled.dense()
        sample = _thinned(rows or _stand_ins(estimate), len(estimate.counts))
        return Batches(Moments(estimate.counts, estimate.centres, products[None]), sample)

    @staticmethod
    def of(data: Dataset, earlier: Batches | None = None) -> Batches:
        """These rows, after any earlier ones."""
        rows, block = data.rows, data.block
        with np.errstate(all="ignore"), one_blas_thread():
            moments = rows.reduce(partial(block_moments, n_classes=rows.n_classes))
        if not np.isfinite(moments.products).all():
            unseen = not_finite(block.values) | not_finite(moments.products[0].diagonal()[None])
            raise data.schema.blank_error(unseen, "classical")
        samples = [_thinned(block, rows.n_classes)]
        if earlier is not None:
            moments = earlier.moments + moments
            samples += [earlier.sample]
        return Batches(moments, _thinned(join(samples), rows.n_classes))

    def model(self, data: Dataset, recipe: Recipe) -> Model | None:
        """The model of all the batches, or None until each class has a row and some have two."""
        counts, sample = self.moments.counts, self.sample
        if not counts.all() or counts.sum() <= len(counts):
            return None
        rows = ArrayRows(sample.values, sample.labels, len(counts), sample.weights)
        rows.sample()  # drawn now, while the counts are still the sample's own
        rows.counts = counts
        with np.errstate(all="ignore"), one_blas_thread():
            whole = Dataset(data.schema, data.classes, rows)
            found = finish(whole, recipe, recipe.checked_method(), self.moments.estimate())
        return found.model(whole, recipe, Transforms())


def _thinned(block: Block, n_classes: int) -> Block:
    rows = ArrayRows(block.values, block.labels, n_classes, block.weights)
    sample = rows.sample()
    each: Floats = rows.counts / np.maximum(np.bincount(sample.labels, minlength=n_classes), 1)
    return sample.weighted(each[sample.labels])


def _stand_ins(estimate: Estimate) -> Block:
    """Normal rows with the estimate's centres and scatter, in place of the rows that are gone."""
    counts, deviations = estimate.counts, estimate.pooled.deviations
    sizes = np.ceil(counts * min(SAMPLE_ROWS / counts.sum(), 1)).astype(np.intp)
    labels, units = np.repeat(np.arange(len(sizes)), sizes), np.where(deviations > 0, deviations, 1)
    freedom = max(len(labels) - len(sizes), 1)
    with one_blas_thread():
        lengths, axes = np.linalg.eigh(estimate.pooled.dense() / np.outer(units, units))
        root = (axes * np.sqrt(freedom * lengths.clip(0))).T[-freedom:] * units
        noise = np.random.default_rng(0).normal(size=(len(labels), len(root)))
        noise -= (np.add.reduceat(noise, sizes.cumsum() - sizes) / sizes[:, None])[labels]
        values = estimate.centres[labels] + np.linalg.qr(noise)[0] @ root
    return Block(values, labels, (counts / sizes)[labels])
