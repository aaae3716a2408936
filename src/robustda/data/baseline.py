"""How a training table's cells were spread in each class, in counts that hold no row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block, block_slices
from robustda.core.classes import MANY_CLASSES
from robustda.core.columns.spread import LARGEST
from robustda.data.fields import Fields
from robustda.data.schema import Schema
from robustda.text.digits import rounded

# A column of numbers is cut into bands of at least so many rows, within these numbers of bands.
BAND_ROWS, BANDS = 20, (4, 10)


@dataclass(frozen=True, eq=False)
class Baseline:
    """Counts of rows by trait. The first traits are each feature's not being blank.

    Each of the others is that one of the `features` lies under its mark in `marks` or, for
    categories, that it has the level of that number.

    Attributes
    ----------
    counts, sizes
        (classes, traits) and (classes,). With very many classes, they are all one.
    shares, worth
        The classes' shares of the whole table, and the independent rows that a row counts for.
    ranges
        (2, encoded columns): those of the cells that the rule uses, rounded outwards.
    """

    schema: Schema
    features: Ints
    marks: Floats
    counts: Floats
    sizes: Floats
    shares: Floats
    worth: float
    ranges: Floats

    @staticmethod
    def of(
        schema: Schema, sample: Block, class_counts: Floats, worth: float, used: Floats
    ) -> Baseline:
        """`used` has the sample's cells as they were given, less those that the rule leaves out."""
        cells, labels = _by_feature(schema, sample.values), sample.labels
        if len(class_counts) > MANY_CLASSES:
            labels, class_counts = 0 * labels, np.ones(1)
        features, marks = _marks(schema, cells)
        g, shares = len(class_counts), class_counts / class_counts.sum()
        counts = np.array([_tally(schema, features, marks, cells[labels == k]) for k in range(g)])
        sizes = np.bincount(labels, minlength=g).astype(float)
        return Baseline(
            schema, features, marks, counts, sizes, shares, round(worth, 4), _ranges(used)
        )

    def tally(self, values: Floats) -> Floats:
        """How many of those encoded rows have each trait."""
        return _tally(self.schema, self.features, self.marks, _by_feature(self.schema, values))

    def saved(self) -> dict[str, Any]:
        whole = {name: getattr(self, name).astype(int) for name in ("features", "counts", "sizes")}
        return whole | {
            "marks": self.marks,
            "shares": self.shares,
            "worth": self.worth,
            "ranges": self.ranges,
        }

    @staticmethod
    def restored(fields: Fields, schema: Schema) -> Baseline:
        features, sizes = (
            fields.positions("features", len(schema.features)),
            fields.array("sizes", -1, least=0),
        )
        return Baseline(
            schema,
            features,
            fields.array("marks", len(features)),
            fields.array("counts", len(sizes), len(schema.features) + len(features), least=0),
            sizes,
            fields.array("shares", len(sizes), least=0),
            fields.number("worth", 0),
            fields.array("ranges", 2, len(schema.owners)),
        )


def _by_feature(schema: Schema, values: Floats) -> Floats:
    """(rows, features), in which a level is its number."""
    if schema.numeric:
        return np.asarray(values, dtype=float)
    starts = schema.owners.searchsorted(np.arange(len(schema.features)))
    numbers = np.arange(len(schema.owners)) - starts[schema.owners] + 1.0
    return np.add.reduceat(values * numbers, starts, axis=1)


def _ranges(cells: Floats) -> Floats:
    low, high = np.nan_to_num([np.fmin.reduce(cells), np.fmax.reduce(cells)]).clip(
        -LARGEST, LARGEST
    )
    sizes = np.minimum(high - low, np.abs([low, high]))
    steps = 10 ** (np.floor(np.log10(np.where(sizes > 1e-100, sizes, 1))) - 2)
    return rounded(
        np.array([np.floor(low / steps[0] + 1e-9), np.ceil(high / steps[1] - 1e-9)]) * steps, 14
    )


def _has_levels(schema: Schema) -> np.ndarray:
    return np.array([bool(feature.levels) for feature in schema.features])


@np.errstate(all="ignore")
def _marks(schema: Schema, cells: Floats) -> tuple[Ints, Floats]:
    """Each lies in the gap above a quantile, so that it is no row's value and ties fall one way."""
    ordered = np.sort(np.where(np.isfinite(cells), cells, np.nan), axis=0)
    seen, each = np.isfinite(ordered).sum(axis=0), np.arange(cells.shape[1])
    bands, found = int(np.clip(len(cells) // BAND_ROWS, *BANDS)), []
    for band in range(1, bands):
        value = ordered[band * np.maximum(seen - 1, 0) // bands, each]
        # At a pile on the highest value, the gap below it serves.
        above = np.minimum(
            (ordered <= value).sum(axis=0), (ordered < ordered[seen - 1, each]).sum(axis=0)
        )
        low, high = ordered[above - 1, each], ordered[above, each]
        step = 10 ** np.floor(np.log10((high - low) / 2))
        found.append(np.where(above > 0, np.round((low / 2 + high / 2) / step) * step, np.nan))
    marks = np.transpose(found)
    kept = (
        np.isfinite(marks) & (np.diff(marks, prepend=np.nan) != 0) & ~_has_levels(schema)[:, None]
    )
    levels = [(j, k) for j, f in enumerate(schema.features) for k in range(len(f.levels or ()))]
    owners, numbers = np.array(levels, dtype=np.intp).reshape(-1, 2).T
    return np.r_[kept.nonzero()[0], owners], np.r_[rounded(marks[kept], 14), numbers]


def _tally(schema: Schema, features: Ints, marks: Floats, cells: Floats) -> Floats:
    counts, levels = np.zeros(len(features)), _has_levels(schema)[features]
    for rows in block_slices(len(cells), len(features) + 1):
        own = cells[rows].take(features, axis=1)
        counts += np.where(levels, own == marks, own < marks).sum(axis=0)
    return np.r_[(cells == cells).sum(axis=0), counts]
