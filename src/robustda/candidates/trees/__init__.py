"""Extremely randomised trees, for the interactions that shapes and curves miss.

They are a member of the ensemble, and no form of their own.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robustda.candidates.base import Candidate, Scorer
from robustda.candidates.training import Training
from robustda.candidates.trees.growing import grown
from robustda.candidates.trees.scorer import TreesScorer, Voting
from robustda.core.arrays import Floats, Ints
from robustda.core.forest import Forest, TreeInputs
from robustda.core.mixtures.normal_scores import NormalScores

# The trees for a table of up to this many rows. A larger one has fewer, and never under a quarter.
TREES, FULL_ROWS = 96, 2000
# A leaf has at least a row for each so many that the tree is grown from, and for each so many in
# the table. Larger leaves keep the model file small, and a large table quick to score.
ROWS_PER_LEAF_ROW, TABLE_ROWS_PER_LEAF_ROW = 4000, 40_000
# No class is less likely than this, against its share, for want of a vote.
FLOOR = 0.01


@dataclass(frozen=True)
class Trees(Candidate):
    """`blanks` are the columns whose being blank counts as evidence, unless none may."""

    blanks: tuple[int, ...] = ()
    random_blanks: bool = False
    scorer = TreesScorer

    def held_out(self, data: Training) -> Floats:
        return self._found(data)[1]

    def fit(self, data: Training) -> Scorer:
        return TreesScorer(data.summary.fit, self._found(data.more)[0])

    def _found(self, data: Training) -> tuple[Voting, Floats]:
        return data.once(self, partial(self._grown, data))

    def _grown(self, data: Training) -> tuple[Voting, Floats]:
        inputs, n, table = _inputs(data, self.blanks), len(data.labels), data.counts.sum()
        features = inputs.of(data.given.values, data.unknown)
        if self.random_blanks:
            _fill_at_random(features, data.unknown[:, inputs.columns], data.folds.turns)
        trees = int(TREES * np.clip((FULL_ROWS / n) ** 0.5, 0.25, 1))
        leaf = max(2, n // ROWS_PER_LEAF_ROW, min(int(table // TABLE_ROWS_PER_LEAF_ROW), n // 1000))
        forest, votes = grown(features, data, trees, leaf)
        shares = np.bincount(data.labels, data.worths) / data.worths.sum()
        voting = Voting(*_without_idle_columns(inputs, forest), shares, FLOOR)
        return voting, np.log(votes / shares[:, None] + FLOOR)


def _inputs(data: Training, blanks: tuple[int, ...]) -> TreeInputs:
    """In an order and a direction that their cells alone decide, so that the trees do too."""
    values = np.where(data.unknown, np.nan, data.given.values)
    ranks, marks = NormalScores.of(values), np.cos(data.folds.turns)
    keys = marks @ np.nan_to_num(ranks.forward(values))
    columns = np.argsort(-np.abs(keys).astype(np.float32), kind="stable")
    ranks = NormalScores(ranks.knots[columns], (ranks.scores.T * np.sign(keys)).T[columns])
    gapped = np.array(blanks, dtype=np.intp)
    order = np.argsort(marks @ np.isnan(data.given.values[:, gapped]), kind="stable")
    return TreeInputs(columns, ranks, gapped[order])


def _fill_at_random(features: Floats, unknown: np.ndarray, turns: Ints) -> None:
    """Give unknown cells the values of other rows, so that no split can single them out."""
    order, rng = np.argsort(turns, kind="stable"), np.random.RandomState(0)
    for j in np.flatnonzero(unknown.any(axis=0) & ~unknown.all(axis=0)):
        gaps = unknown[order, j]
        features[order[gaps], j] = rng.choice(features[order[~gaps], j], np.count_nonzero(gaps))


def _without_idle_columns(inputs: TreeInputs, forest: Forest) -> tuple[TreeInputs, Forest]:
    used = np.zeros(len(inputs.columns) + len(inputs.blanks), dtype=bool)
    used[0] = used[forest.features[forest.features >= 0]] = True
    kept, blanks = np.split(used, [len(inputs.columns)])
    ranks = NormalScores(inputs.ranks.knots[kept], inputs.ranks.scores[kept])
    features = np.where(forest.features >= 0, used.cumsum()[forest.features] - 1, -1)
    inputs = TreeInputs(inputs.columns[kept], ranks, inputs.blanks[blanks])
    return inputs, replace(forest, features=features)
