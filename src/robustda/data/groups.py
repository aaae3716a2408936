"""Rows that come in groups, such as one subject's, and how much each of them counts.

The m rows that a group has in a class are worth m / (1 + (m - 1) r) independent ones, where r is
the intraclass correlation (Kish, 1965).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.classes import class_sums, memberships, places_in_class
from robustda.core.high_breakdown.standardise import Standardised
from robustda.core.rows import ArrayRows, MappedRows, Rows

# In a sample, no group has more than this many times the rows of the median group of its class.
# Medians count rows, so one subject could otherwise make outliers of all the others.
LARGEST_GROUP = 3
# Of more columns than this, an even share shows how alike a group's rows are.
MOST_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class Design:
    """A table's groups. The arrays have an entry for each of its rows.

    Attributes
    ----------
    likeness, purity
        The intraclass correlation of the columns within classes, and that of the labels.
    thinned
        The table without the surplus rows of its largest groups, from which to draw samples.
    balance
        Factors, averaging 1, that keep a group of many rows from outweighing the others.
    counts
        Each class's rows, so balanced.
    """

    groups: Ints
    likeness: float
    purity: float
    thinned: Rows
    balance: Floats
    counts: Floats

    @staticmethod
    def of(rows: Rows, groups: Ints | None) -> Design | None:
        """None unless some group has two rows. A row of group -1 is a group of its own."""
        if groups is None:
            return None
        groups = np.unique_inverse(np.where(groups < 0, -1 - np.arange(len(groups)), groups))[1]
        if groups.max() + 1 == len(groups):
            return None
        labels, weights = (np.concatenate(part) for part in zip(*rows.reduce(_listed), strict=True))
        cells, g = _cells(groups, labels), rows.n_classes
        thinned = _thinned(rows, cells, labels, weights)
        sample = thinned.sample()
        some = sample.with_values(sample.values[:, :: rows.n_columns // MOST_COLUMNS + 1])
        bounded = np.nan_to_num(np.tanh(Standardised(some, g).residuals / 2))
        likeness = _intraclass(bounded, cells[sample.index], g)
        purity = _intraclass(memberships(sample.labels, g).T * 1.0, groups[sample.index], 1)
        balance = _worth(np.bincount(cells, weights)[cells], max(likeness, purity))
        balance *= weights.sum() / (balance @ weights)
        counts = np.bincount(labels, balance * weights, g).astype(float)
        return Design(groups, likeness, purity, thinned, balance, counts)

    def weights(self, groups: Ints, labels: Ints) -> tuple[Floats, float]:
        """The balance of some rows, and the independent rows that an average one is worth."""
        cells = _cells(groups, labels)
        sizes = np.bincount(cells)[cells]
        balance = _worth(sizes, max(self.likeness, self.purity))
        return balance / balance.mean(), float(_worth(sizes, self.likeness).mean())


def _listed(block: Block) -> list[tuple[Ints, Floats]]:
    return [(block.labels, block.weights_or_ones)]


def _cells(groups: Ints, labels: Ints) -> Ints:
    """A number for the rows that share both a group and a class."""
    return np.unique_inverse(groups * np.intp(labels.max() + 1) + labels)[1]


def _worth(sizes: Floats | Ints, correlation: float) -> Floats:
    return 1 / (1 + np.maximum(sizes - 1, 0) * correlation)


def _intraclass(values: Floats, groups: Ints, fitted_means: int) -> float:
    """By the analysis of variance, with the sums of squares of all columns added."""
    groups = np.unique_inverse(groups)[1]
    sizes, n = np.bincount(groups), len(groups)
    if len(sizes) in (n, fitted_means):
        return 1.0
    values = values - values.mean(axis=0)
    between = float((class_sums(values, groups, len(sizes)) ** 2).sum(axis=1) @ (1 / sizes))
    within = (float(np.vdot(values, values)) - between) / (n - len(sizes))
    between /= max(len(sizes) - fitted_means, 1)
    usual = (n - sizes @ sizes / n) / max(len(sizes) - 1, 1)
    return float(np.clip((between - within) / (between + (usual - 1) * within + 1e-300), 0, 1))


def _thinned(rows: Rows, cells: Ints, labels: Ints, weights: Floats) -> Rows:
    sizes, classes = np.bincount(cells), np.empty(cells.max() + 1, dtype=np.intp)
    classes[cells] = labels
    order, per_class = np.lexsort((sizes, classes)), np.bincount(classes, minlength=rows.n_classes)
    medians = sizes[order].take(per_class.cumsum() - per_class + (per_class - 1) // 2)
    wanted = np.minimum(sizes, LARGEST_GROUP * medians[classes])[cells]
    kept = places_in_class(cells) * wanted % sizes[cells] < wanted
    if kept.all():
        return rows
    if isinstance(rows, ArrayRows):
        thinned: Rows = ArrayRows(rows.block.values, labels, rows.n_classes, kept * weights)
    else:
        thinned = MappedRows(rows, partial(_weighted, kept), rows.n_columns)
    thinned.sizes = np.bincount(labels[kept], minlength=rows.n_classes)
    thinned.counts = np.bincount(labels, kept * weights, rows.n_classes).astype(float)
    return thinned


def _weighted(factors: np.ndarray, block: Block) -> Block:
    return block.weighted(factors[block.index] * 1.0)
