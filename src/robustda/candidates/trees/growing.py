"""Growing extremely randomised trees with scikit-learn, and copying them into a `Forest`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robustda.candidates.training import Training
from robustda.candidates.trees.scorer import SHARE_PARTS
from robustda.core.arrays import Floats, Ints
from robustda.core.forest import Forest

# The share of the units that a tree is grown on. The rest score it.
GROWN_ON = 0.75
# A split tries this share of the features, and at most this many times the root of their number.
TRIED_SHARE, TRIED_ROOTS = 0.5, 4.0
# A leaf has at least two rows and this weight of independent ones, so that it gives no row away.
LEAF_WEIGHT = 1.5


class Grown(NamedTuple):
    """A forest, and the (classes, rows) votes of the trees that were not grown on each row."""

    forest: Forest
    votes: Floats


def grown(features: Floats, data: Training, trees: int, leaf: int) -> Grown:
    """With at least `leaf` rows in a leaf. Every row counts in the shares of the leaf it is in."""
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    folds, labels, (n, p), g = data.folds, data.labels, features.shape, len(data.counts)
    weights = data.worths if folds.grouped else data.weights / folds.together
    cells, rng = features.astype(np.float32), np.random.RandomState(0)
    tried = max(round(min(TRIED_SHARE * p, TRIED_ROOTS * p**0.5)), 1)
    own = np.eye(g)[labels] * (weights * folds.together)[:, None] * (not folds.grouped)
    # One imagined tree votes as the classes' shares are, for a row that every tree has seen.
    votes, voters = np.tile(np.bincount(labels, weights, g) / weights.sum(), (n, 1)) / 5, 0.2
    # The squared error of the classes' indicators is Gini's index, without a classifier's checks.
    targets = np.eye(g)[labels, (g == 2) * 1 :]
    nodes, sums = [], []
    for _ in range(trees):
        inside = (rng.random_sample(folds.turns.max() + 1) < GROWN_ON)[folds.turns]
        if not (weights * inside).any():
            inside[:] = True
        least = min(LEAF_WEIGHT / (weights @ inside), 0.5)
        tree = ExtraTreeRegressor(
            max_features=tried,
            min_samples_leaf=leaf,
            min_weight_fraction_leaf=least,
            random_state=rng,
        )
        with config_context(skip_parameter_validation=True, assume_finite=True):
            tree.fit(cells, targets, weights * inside, check_input=False)
        places, size = tree.tree_.apply(cells), tree.tree_.node_count
        counted = np.bincount(places * g + labels, weights, size * g).reshape(size, g)
        others = counted
        if folds.grouped:
            others = np.bincount(places * g + labels, weights * inside, size * g).reshape(size, g)
        outside = np.flatnonzero(~inside)
        found = (others[places[outside]] - own[outside]).clip(0)
        votes[outside] += found / (found.sum(axis=1, keepdims=True) + 1e-300)
        voters = voters + ~inside
        nodes.append(tree.tree_)
        sums.append(counted)
    return Grown(_forest(nodes, np.concatenate(sums)), votes.T / voters)


def _forest(trees: list[Any], sums: Floats) -> Forest:
    """Renumbered level by level."""
    starts = np.cumsum([0] + [tree.node_count for tree in trees])
    features = np.concatenate([tree.feature for tree in trees])
    thresholds = np.concatenate([tree.threshold for tree in trees])
    children = np.concatenate(
        [np.c_[t.children_left, t.children_right] + s for t, s in zip(trees, starts, strict=False)]
    )
    levels: list[Ints] = [starts[:-1]]
    while len(level := levels[-1]):
        levels.append(children[level[features[level] >= 0]].ravel())
    order = np.concatenate(levels)
    splits, leaves = order[features[order] >= 0], sums[order[features[order] < 0]]
    shares = np.rint(SHARE_PARTS * leaves / leaves.sum(axis=1, keepdims=True)) / SHARE_PARTS
    return Forest(len(trees), features[order].clip(-1), np.floor(thresholds[splits]), shares)
