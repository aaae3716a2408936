"""Which columns differ between the classes, each taken alone. Only ranks are used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustda.analysis.markers.effect_sizes import effects
from robustda.analysis.markers.rank_tests import RankTests, covariate_design
from robustda.analysis.validation.shuffling import shuffled
from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.data.schema import Schema
from robustda.data.table import Label
from robustda.heldout.splits import held_out, row_units
from robustda.text.tables import Column, ResultTable, names

#: A column with a q-value up to this is a finding.
LEVEL = 0.05
# More shuffles and resamples steady the third decimal, and take longer.
SHUFFLES, RESAMPLES = 400, 100
# Stability is about as many leading columns as there are findings, within these numbers. In a table
# of few columns, the least is a tenth of them.
FEWEST_LEADING, MOST_LEADING = 10, 30
# With this many rows in every class the chi-square distribution does as well as shuffles.
AMPLE_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Ranking:
    """The columns, best first. `stability` is the chance of being among the best `leading`.

    `highest` is the position of the class with the highest mean rank, or -1 for categories. The
    `fold_change` and `auc` are of that class against the other rows.
    """

    columns: tuple[str, ...]
    importance: Floats
    stability: Floats
    p_values: Floats
    q_values: Floats
    highest: Ints
    fold_change: Floats
    auc: Floats
    leading: int

    @property
    def findings(self) -> int:
        return int(np.count_nonzero(self.q_values <= LEVEL))

    def listed(self, classes: Sequence[Label]) -> dict[str, list[Any]]:
        return {
            "column": list(self.columns),
            "importance": self.importance.tolist(),
            "stability": self.stability.tolist(),
            "q_value": self.q_values.tolist(),
            "p_value": self.p_values.tolist(),
            "direction": [None if k < 0 else classes[k] for k in self.highest.tolist()],
            "fold_change": self.fold_change.tolist(),
            "auc": self.auc.tolist(),
        }

    def table(self, classes: Sequence[Label], most: int) -> ResultTable:
        highest = ("" if k < 0 else classes[k] for k in self.highest[:most].tolist())
        columns = (
            names("highest in", highest),
            Column("fold change", self.fold_change[:most], "error"),
            Column("AUC", self.auc[:most], "share"),
            Column("q-value", self.q_values[:most], "p"),
            Column("stability", self.stability[:most], "share"),
        )
        note = (
            "The fold change and AUC set the highest class against the rest. The q-value is the "
            "false discovery rate of the list down to it. Stability is the share of random halves "
            f"of the rows in which it is among the best {self.leading:,}."
        )
        return ResultTable("Biomarkers", (names("column", self.columns[:most]),), columns, note)


def rank(schema: Schema, block: Block, groups: Ints | None = None, seed: int = 0) -> Ranking:
    """Rank the features that are not covariates, with the tests adjusted for those that are.

    A group's rows, or a row's copies, are shuffled and resampled as one.
    """
    rng, units = np.random.default_rng(seed), row_units(block, groups)
    weights = block.weights_or_ones / block.weights_or_ones.mean()
    block = block.with_values(np.asarray(block.values, dtype=float))
    if (design := covariate_design(schema, block.values)) is not None:
        schema, columns = schema.select(
            [j for j, f in enumerate(schema.features) if not f.covariate]
        )
        block = block.columns(columns)
    tests = RankTests(schema, block.values, int(block.labels.max()) + 1, design)
    observed = tests.statistics(block.labels[None], weights[None])[0]
    order = np.argsort(-observed, kind="stable")
    p_values, q_values = _p_and_q_values(tests, observed[order], block.labels, weights, units, rng)
    least = min(FEWEST_LEADING, -(-len(order) // 10))
    leading = int(np.clip(np.count_nonzero(q_values <= LEVEL), least, MOST_LEADING))
    firsts = schema.owners.searchsorted(order)
    highest, fold_change, auc = (own[firsts] for own in effects(block, design))
    numbers = np.isin(firsts, schema.number_columns)
    return Ranking(
        columns=tuple(schema.names[j] for j in order),
        importance=np.minimum(observed[order] / (len(block) - 1), 1),
        stability=_stability(tests, leading, block.labels, weights, units, rng)[order],
        p_values=p_values,
        q_values=q_values,
        highest=np.where(numbers, highest, -1),
        fold_change=np.where(numbers, fold_change, np.nan),
        auc=np.where(numbers, auc, np.nan),
        leading=leading,
    )


def _p_and_q_values(
    tests: RankTests,
    falling: Floats,
    labels: Ints,
    weights: Floats,
    units: Ints | None,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """A q-value sets the columns that reach a statistic by chance against those that do reach it.

    Chance is measured by shuffling, which holds for ties, blanks, weights, groups and few rows.
    """
    from scipy.special import chdtrc

    p_values = chdtrc(tests.n_classes - 1, falling)
    by_chance = len(falling) * p_values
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
    if not independent:
        p_values = np.minimum(by_chance / len(falling), 1)
    rates = np.minimum(by_chance / np.arange(1, len(falling) + 1), 1)
    return p_values, np.minimum.accumulate(rates[::-1])[::-1]


def _stability(
    tests: RankTests,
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
