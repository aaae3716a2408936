"""How far each column's highest class stands from the other classes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.analysis.markers.rank_tests import residuals
from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.columns.ranks import column_ranks
from robustda.data.amounts import STRAY_NEGATIVES


class Effects(NamedTuple):
    """By column: the class of highest mean rank, and that class against all the other rows.

    `fold_change` is the ratio of the geometric means, and NaN for a column that is no amount.
    """

    highest: Ints
    fold_change: Floats
    auc: Floats


@np.errstate(all="ignore")
def effects(block: Block, design: Floats | None) -> Effects:
    """With covariates, they are those of rows that are alike in the covariates."""
    values = np.where(np.isfinite(block.values), block.values, np.nan)
    floors = np.where(values > 0, values, np.inf).min(axis=0) / 2
    logs = np.log(np.where(values < 0, np.nan, np.maximum(values, floors)))
    logs[:, ((values < 0).mean(axis=0) > STRAY_NEGATIVES) | np.isinf(floors)] = np.nan
    ranks, members = column_ranks(values), np.eye(block.labels.max() + 1)[block.labels]
    if design is not None:
        ranks, logs = (_adjusted(own, members, design, block) for own in (ranks, logs))
        ranks = column_ranks(ranks.round(12))
    members *= block.weights_or_ones[:, None]
    own, rest = _means(ranks, members)
    best = np.nan_to_num(own).argmax(axis=0), np.arange(values.shape[1])
    # Mann and Whitney's U, from the mean ranks.
    auc = 0.5 + (own - rest)[best] * (1 + 1 / np.isfinite(ranks).sum(axis=0))
    own, rest = _means(logs, members)
    return Effects(best[0], np.exp((own - rest)[best]), auc.clip(0, 1))


def _means(cells: Floats, members: Floats) -> tuple[Floats, Floats]:
    """(classes, columns): of each class, and of the other rows."""
    sums, counts = members.T @ np.nan_to_num(cells), members.T @ np.isfinite(cells)
    return sums / counts, (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts)


def _adjusted(cells: Floats, members: Floats, design: Floats, block: Block) -> Floats:
    """Less what the covariates do within the classes."""
    weights = block.weights_or_ones
    gaps = np.nan_to_num(cells - members @ np.nan_to_num(_means(cells, members)[0]))
    slopes = np.linalg.pinv(residuals(design, members, weights).round(12), 1e-9) @ gaps
    return cells - (design - design.mean(axis=0)) @ slopes
