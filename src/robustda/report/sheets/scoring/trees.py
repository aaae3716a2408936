"""Trees as formulas: a Working column for each step of the way down each tree."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robustda.candidates.base import Voting
from robustda.core.forest import SCORE_STEPS
from robustda.report.sheets.scoring.grid import Grid, at, span
from robustda.report.sheets.scoring.steps import BOUNDLESS


def voted(grid: Grid, voting: Voting, ranks: list[int], labels: Sequence[object]) -> list[str]:
    """Each class's log density, from the Working columns of the normal scores."""
    forest, trees = voting.forest, range(1, voting.forest.trees + 1)
    features, thresholds, children = forest.steps
    # A row that is scored has no blank, so it takes the first branch of a split on one.
    on_blank = features >= len(ranks)
    thresholds = np.where(on_blank, np.inf, (thresholds + 0.5) / SCORE_STEPS).clip(max=BOUNDLESS)
    grid.reserve(3 * len(features) + forest.shares.size, len(labels))
    splits = np.c_[np.where(on_blank, 0, features) + 1, thresholds, children + 1]
    nodes = grid.keep_matrix("each node's column, threshold and first branch", splits)
    numbers = grid.keep_matrix("each node's leaf", forest.leaf_numbers[:, None] + 1.0)
    shares, ends = grid.keep_matrix("each leaf's shares", forest.shares), []
    for tree in trees:
        node, level = str(tree), np.array([tree - 1])
        while len(level := level[forest.features[level] >= 0]):
            cell = f"INDEX({span(ranks)},1,INDEX({nodes},{node},1))"
            step = f"INDEX({nodes},{node},3)+IF({cell}>INDEX({nodes},{node},2),1,0)"
            node = grid.one(f"node in tree {tree}", step)
            level = np.r_[children[level], children[level] + 1]
        ends.append(node)
    leaves = grid.work("leaf in tree", trees, (f"INDEX({numbers},{node},1)" for node in ends))
    rest = grid.keep("the classes' shares, and the floor", [*voting.shares, voting.floor])
    found = []
    for k, label in enumerate(labels):
        formulas = (f"INDEX({shares},{at(leaf)},{k + 1})" for leaf in leaves)
        votes = span(grid.work(f"vote for {label} of tree", trees, formulas))
        found.append(f"LN(AVERAGE({votes})/{rest.at(k)}+{rest.at(len(labels))})")
    return found
