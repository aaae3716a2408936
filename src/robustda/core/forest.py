"""Decision trees as plain arrays, and the mean of their leaves for any rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import block_slices
from robustda.core.expression import Cells, Expression, joined, lifted
from robustda.core.mixtures.normal_scores import NormalScores

# Rows that have reached a leaf are taken out of the walk after this many steps.
STRIDE = 4
# The steps to a normal score. Whole thresholds are short in a file, and exact in any language.
SCORE_STEPS = 50


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees, level by level. So the k-th split leads to nodes `trees` + 2k and
    the next, of which a row takes the second if its cell is over the threshold.

    Attributes
    ----------
    features
        For each node, the feature that it splits on, or -1 for a leaf.
    thresholds
        For each split.
    shares
        (leaves, classes)
    """

    trees: int
    features: Ints
    thresholds: Floats
    shares: Floats

    @cached_property
    def steps(self) -> tuple[Ints, Floats, Ints]:
        """For every node: a feature, a threshold and a first child. A leaf leads to itself."""
        split = self.features >= 0
        thresholds, children = np.full(len(split), np.inf), np.arange(len(split))
        thresholds[split] = self.thresholds
        children[split] = self.trees + 2 * np.arange(len(self.thresholds))
        return np.maximum(self.features, 0), thresholds, children

    @cached_property
    def leaf_numbers(self) -> Ints:
        """For each node, its row of `shares` if it is a leaf."""
        return np.cumsum(self.features < 0) - 1

    def leaves(self, rows: Floats) -> Ints:
        """(trees, rows): the leaf that each complete row reaches."""
        (features, thresholds, children), (n, p) = self.steps, rows.shape
        cells, starts = rows.ravel(), np.tile(np.arange(n) * p, self.trees)
        nodes: Ints = np.repeat(np.arange(self.trees), n)
        reached = nodes.copy()
        walking = np.arange(len(nodes))
        while len(walking):
            for _ in range(STRIDE):
                places = features.take(nodes)
                places += starts
                further = cells.take(places) > thresholds.take(nodes)
                nodes = children.take(nodes)
                nodes += further
            reached[walking] = nodes
            left = np.flatnonzero(self.features.take(nodes) >= 0)
            walking, nodes, starts = walking.take(left), nodes.take(left), starts.take(left)
        return self.leaf_numbers.take(reached).reshape(self.trees, n)

    def votes(self, rows: Floats) -> Floats:
        """(classes, rows): the mean over the trees."""
        votes = np.empty((len(rows), self.shares.shape[1]))
        for at in block_slices(len(rows), self.trees * max(self.shares.shape[1], 4)):
            votes[at] = self.shares.take(self.leaves(rows[at]), axis=0).mean(axis=0)
        return votes.T

    def expressed(self, features: Expression) -> Expression:
        """`votes` of one row, whose features are not yet rounded to whole numbers."""
        columns, thresholds, children = map(lifted, self.steps)
        depths, owners, level = (
            np.zeros(self.trees, dtype=int),
            np.arange(self.trees),
            np.arange(self.trees),
        )
        while (split := self.features[level] >= 0).any():
            level, owners = (
                np.add.outer(self.steps[2][level[split]], [0, 1]).ravel(),
                owners[split].repeat(2),
            )
            depths[owners] += 1
        # The deepest trees come first, so that those which have ended can be left behind.
        nodes, ended = lifted(np.argsort(-depths, kind="stable")), list[Expression]()
        for depth in range(depths.max()):
            if (count := int(np.count_nonzero(depths > depth))) < nodes.size:
                nodes, ended = nodes[:count], [nodes[count:], *ended]
            further = features.at(columns.at(nodes)) > thresholds.at(nodes) + 0.5
            nodes = (children.at(nodes) + further).named("node of a tree")
        leaves = lifted(self.leaf_numbers).at(joined([nodes, *ended])).named("leaf")
        return joined([lifted(own).at(leaves).sum() for own in self.shares.T]) / self.trees


@dataclass(frozen=True, eq=False)
class TreeInputs:
    """The features that trees split on: some `columns`' normal scores, in whole steps, and then
    whether each of the `blanks` is blank. An unused cell stands at the median.
    """

    columns: Ints
    ranks: NormalScores
    blanks: Ints

    def of(self, values: Floats, unused: Mask) -> Floats:
        features = np.empty((len(values), len(self.columns) + len(self.blanks)))
        scores, blanks = np.split(features, [len(self.columns)], axis=1)
        np.rint(SCORE_STEPS * self.ranks.forward(values.take(self.columns, axis=1)), out=scores)
        if unused.any():
            np.copyto(scores, self._middles, where=unused.take(self.columns, axis=1))
        blanks[:] = np.isnan(values.take(self.blanks, axis=1))
        return features

    @property
    def _middles(self) -> Floats:
        return np.rint(SCORE_STEPS * self.ranks.scores[:, self.ranks.scores.shape[1] // 2])

    def expressed(self, cells: Cells) -> Expression:
        run = cells.run(self.columns)
        scores = run.in_use(self.ranks.expressed(run.values) * SCORE_STEPS, self._middles)
        return joined([scores, cells.blank[self.blanks]]) if len(self.blanks) else scores
