"""Which columns differ between the classes, each taken alone. Only ranks are used."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from robustda.analysis.validation.shuffling import shuffled
from robustda.core import chi2
from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.columns.ranks import column_ranks
from robustda.data.schema import Schema
from robustda.heldout.splits import held_out, row_units

if TYPE_CHECKING:
    import pandas as pd

#: A column with a q-value up to this is a finding.
LEVEL = 0.05
# More shuffles and resamples steady the third decimal, and take longer.
SHUFFLES, RESAMPLES = 400, 100
# Stability is about as many leading columns as there are findings, within these numbers. In a table
# of few columns, the least is a tenth of them.
FEWEST_LEADING, MOST_LEADING = 10, 30
# With this many rows in every class the chi-square distribution does as well as shuffles.
AMPLE_ROWS = 1000
# Bounds the memory of the shuffles that are worked out together.
BATCH_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Ranking:
    """The columns, best first. `stability` is the chance of being among the best `leading`.

    `highest` is the position of the class with the highest mean rank, or -1 for categories.
    """

    columns: tuple[str, ...]
    importance: Floats
    stability: Floats
    q_values: Floats
    highest: Ints
    leading: int

    @property
    def findings(self) -> int:
        return int(np.count_nonzero(self.q_values <= LEVEL))

    def listed(self) -> dict[str, list[Any]]:
        return {
            "column": list(self.columns),
            "importance": self.importance.tolist(),
            "stability": self.stability.tolist(),
            "q_value": self.q_values.tolist(),
        }

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.listed()).set_index("column")


class _Tests:
    """Kruskal and Wallis's H for each number column, and Pearson's chi-square for categories."""

    def __init__(self, schema: Schema, values: Floats, n_classes: int) -> None:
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
        self.cells[blank] = 0.0
        self.seen = 1.0 - (blank if blank.any() else blank[:, :1])
        self.first_mark = len(numbers)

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
        counts, sums = self.sums(labels, weights)
        size, mean = counts.sum(axis=1), sums.sum(axis=1) / counts.sum(axis=1)
        between = ((sums - counts * mean[:, None]) ** 2 / counts).sum(axis=1)
        total = weights @ self.squares - size * mean**2
        parts = between * np.maximum(size - 1, 0) / np.where(total > 1e-9, total, np.inf)
        found = np.zeros((len(parts), len(self.schema.features)))
        found[:, self.owners[: self.first_mark]] = parts[:, : self.first_mark]
        for j in self.categories:
            own, freedom = self.owners == j, self.n_classes - 1
            pearson = (parts[:, own] * (1 - mean[:, own])).sum(axis=1)
            found[:, j] = chi2.equivalent(pearson, (own.sum() - 1) * freedom, freedom)
        return found

    def batches(self, count: int) -> Iterator[range]:
        step = max(BATCH_CELLS // (self.n_classes * max(self.cells.shape)), 1)
        return (range(start, min(start + step, count)) for start in range(0, count, step))


def rank(schema: Schema, block: Block, groups: Ints | None = None, seed: int = 0) -> Ranking:
    """Rank the features. A group's rows, or a row's copies, are shuffled and resampled as one."""
    rng, units = np.random.default_rng(seed), row_units(block, groups)
    weights = block.weights_or_ones / block.weights_or_ones.mean()
    tests = _Tests(schema, np.asarray(block.values, dtype=float), int(block.labels.max()) + 1)
    observed = tests.statistics(block.labels[None], weights[None])[0]
    order = np.argsort(-observed, kind="stable")
    q_values = _q_values(tests, observed[order], block.labels, weights, units, rng)
    least = min(FEWEST_LEADING, -(-len(order) // 10))
    leading = int(np.clip(np.count_nonzero(q_values <= LEVEL), least, MOST_LEADING))
    stability = _stability(tests, leading, block.labels, weights, units, rng)
    counts, sums = tests.sums(block.labels[None], weights[None])
    highest = np.full(len(order), -1)
    highest[tests.owners[: tests.first_mark]] = (sums / counts)[0].argmax(axis=0)[
        : tests.first_mark
    ]
    importance = np.minimum(observed[order] / (len(block) - 1), 1)
    names = tuple(schema.names[j] for j in order)
    return Ranking(names, importance, stability[order], q_values, highest[order], leading)


def _q_values(
    tests: _Tests,
    falling: Floats,
    labels: Ints,
    weights: Floats,
    units: Ints | None,
    rng: np.random.Generator,
) -> Floats:
    """The columns that reach each statistic by chance, over those that do reach it.

    Chance is measured by shuffling, which holds for ties, blanks, weights, groups and few rows.
    """
    from scipy.special import chdtrc

    by_chance = len(falling) * chdtrc(tests.n_classes - 1, falling)
    independent = units is None and (weights == 1).all()
    if not independent or np.bincount(labels).min() < AMPLE_ROWS:
        reached = np.zeros(len(falling))
        for batch in tests.batches(SHUFFLES):
            dealt = np.array([shuffled(labels, units, rng) for _ in batch])
            null = np.sort(tests.statistics(dealt, weights[None]), axis=None)
            reached += len(null) - null.searchsorted(falling * (1 - 1e-9))
        counted = (reached + 1) / (SHUFFLES + 1)
        # Past every shuffle, only the chi-square distribution can say how far past.
        beyond = independent & (reached == 0)
        by_chance = np.where(beyond, np.minimum(counted, by_chance), counted)
    rates = np.minimum(by_chance / np.arange(1, len(falling) + 1), 1)
    return np.minimum.accumulate(rates[::-1])[::-1]


def _stability(
    tests: _Tests,
    leading: int,
    labels: Ints,
    weights: Floats,
    units: Ints | None,
    rng: np.random.Generator,
) -> Floats:
    """The share of random halves of the rows in which each feature is among the leading ones."""
    times = np.zeros(len(tests.schema.features))
    for batch in tests.batches(RESAMPLES):
        halves = np.tile(weights, (len(batch), 1))
        for half in halves:
            half[held_out(labels, 0.5, rng, units)] = 0.0
        found = tests.statistics(labels[None], halves)
        least = np.partition(found, -leading, axis=1)[:, -leading, None]
        times += ((found >= least) & (found > 1e-9)).sum(axis=0)
    return times / RESAMPLES
