"""Tests of whether each column differs between the classes, for many sets of labels at once."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints
from robustda.core.columns.ranks import column_ranks
from robustda.data.schema import Schema

# Bounds the memory of the shuffles that are worked out together.
BATCH_CELLS = 2**22
# A covariate of numbers gets a cubic in its ranks, if there are this many rows for each term.
ROWS_PER_TERM = 10


def covariate_design(schema: Schema, values: Floats) -> Floats | None:
    """(rows, terms), the first of them constant. A covariate's blanks have a term of their own."""
    columns = schema.covariate_columns
    if not len(columns):
        return None
    ranks = column_ranks(values[:, columns]) - 0.5
    powers = (1, 2, 3) if len(values) >= 3 * ROWS_PER_TERM * len(columns) else (1,)
    terms = [np.nan_to_num(ranks) ** power for power in powers]
    return np.column_stack([np.ones(len(values)), *terms, np.isnan(ranks)])


def residuals(cells: Floats, design: Floats, weights: Floats) -> Floats:
    """Of a weighted regression of each column on the design."""
    root = np.sqrt(weights)[:, None]
    return cells - design @ (np.linalg.pinv(root * design, 1e-9) @ (root * cells))


class RankTests:
    """Kruskal and Wallis's H for each number column, and Pearson's chi-square for categories.

    With a `design` of covariates, it is the analysis of covariance of the ranks.
    """

    def __init__(
        self, schema: Schema, values: Floats, n_classes: int, design: Floats | None
    ) -> None:
        self.schema, self.n_classes, numbers = schema, n_classes, schema.number_columns
        self.categories = [j for j, feature in enumerate(schema.features) if feature.levels]
        parts, owners = (
            [column_ranks(values if schema.numeric else values[:, numbers])],
            [schema.owners[numbers]],
        )
        for j in self.categories:
            marks = values[:, schema.owners == j]
            parts.append(np.c_[marks, 1 - marks.sum(axis=1)])
            owners.append(np.full(marks.shape[1] + 1, j))
        self.cells, self.owners = (
            np.hstack(parts) if self.categories else parts[0],
            np.concatenate(owners),
        )
        blank = np.isnan(self.cells)
        self.cells[blank], self.design = 0.0, design
        self.seen = 1.0 - (blank if blank.any() else blank[:, :1])
        self.first_mark = len(numbers)
        if design is not None:
            self.means = self.cells.sum(axis=0) / np.maximum((~blank).sum(axis=0), 1)
            self.cells = residuals(
                np.where(blank, 0, self.cells - self.means), design, np.ones(len(design))
            )

    @cached_property
    def squares(self) -> Floats:
        return self.cells**2

    def sums(self, labels: Ints, weights: Floats) -> tuple[Floats, Floats]:
        """(sets, classes, columns): the weight of the cells, and their sum."""
        members = (labels[:, None] == np.arange(self.n_classes)[:, None]) * weights[:, None]
        flat, shape = members.reshape(-1, members.shape[2]), (*members.shape[:2], -1)
        return (flat @ self.seen).reshape(shape) + 1e-300, (flat @ self.cells).reshape(shape)

    def statistics(self, labels: Ints, weights: Floats) -> Floats:
        """(sets, features), on g - 1 degrees of freedom, from (sets or 1, rows) of each."""
        sums = self._plain if self.design is None else self._adjusted
        between, total, freedom, mean = sums(labels, weights)
        parts = between * np.maximum(freedom, 0) / np.where(total > 1e-9, total, np.inf)
        found = np.zeros((len(parts), len(self.schema.features)))
        found[:, self.owners[: self.first_mark]] = parts[:, : self.first_mark]
        for j in self.categories:
            own, gaps = self.owners == j, self.n_classes - 1
            pearson = (parts[:, own] * (1 - mean[:, own])).sum(axis=1)
            found[:, j] = chi2.equivalent(pearson, (own.sum() - 1) * gaps, gaps)
        return found

    def _plain(self, labels: Ints, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The sums of squares between the classes and in all, their freedom, and the mean."""
        counts, sums = self.sums(labels, weights)
        size, mean = counts.sum(axis=1), sums.sum(axis=1) / counts.sum(axis=1)
        between = ((sums - counts * mean[:, None]) ** 2 / counts).sum(axis=1)
        return between, weights @ self.squares - size * mean**2, size - 1, mean

    def _adjusted(self, labels: Ints, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The same, of what the covariates leave of both the classes and the cells."""
        assert self.design is not None
        bases = []
        for own, weight in zip(*np.broadcast_arrays(labels, weights), strict=True):
            members = residuals(np.eye(self.n_classes)[own], self.design, weight)
            root = np.sqrt(weight)[:, None]
            basis, sizes, _ = np.linalg.svd(root * members, full_matrices=False)
            bases.append((root * basis * (sizes > 1e-6)).T)
        between = ((np.array(bases) @ self.cells) ** 2).sum(axis=1)
        freedom = weights.sum(axis=1, keepdims=True) - np.linalg.matrix_rank(self.design)
        return between, weights @ self.squares, freedom, self.means[None]

    def batches(self, count: int) -> Iterator[range]:
        step = max(BATCH_CELLS // (self.n_classes * max(self.cells.shape)), 1)
        return (range(start, min(start + step, count)) for start in range(0, count, step))
