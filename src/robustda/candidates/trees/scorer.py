"""Fitted trees: how they read a row, their scores, and their fields in the model file."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np

from robustda.candidates.base import Scorer
from robustda.candidates.clouds import NormalFit
from robustda.candidates.mixture.scorer import normal_scores_from
from robustda.core.arrays import Floats, Mask
from robustda.core.expression import Cells, Expression
from robustda.core.forest import Forest, TreeInputs
from robustda.data.fields import Fields
from robustda.errors import InputError

# A leaf's shares are whole numbers of this part.
SHARE_PARTS = 100


class Voting(NamedTuple):
    """A class's score is the log of its votes over its share, plus the floor."""

    inputs: TreeInputs
    forest: Forest
    shares: Floats
    floor: float


class TreesScorer(Scorer):
    kind = form = "trees"
    gist = "the votes of extremely randomised trees"

    def __init__(self, fit: NormalFit, voting: Voting) -> None:
        super().__init__(fit)
        self.voting = voting
        self.width += voting.forest.trees

    def log_densities(self, values: Floats) -> Floats:
        return self.partial_log_densities(values, np.isnan(values))

    def partial_log_densities(self, values: Floats, blank: Mask) -> Floats:
        inputs, forest, shares, floor = self.voting
        return np.log(forest.votes(inputs.of(values, blank)) / shares[:, None] + floor)

    def expressed(self, cells: Cells) -> Expression:
        inputs, forest, shares, floor = self.voting
        return (forest.expressed(inputs.expressed(cells)) / shares + floor).log()

    def methods(self) -> list[str]:
        return [
            f"The {self.voting.forest.trees} trees were extremely randomised ones (Geurts, Ernst "
            "and Wehenkel, 2006) on the variables' normal scores, each grown on three quarters of "
            "the observations, with at least two in a leaf."
        ]

    def saved(self) -> dict[str, Any]:
        inputs, forest, shares, floor = self.voting
        parts = np.rint(forest.shares * SHARE_PARTS).astype(int).ravel()
        held = np.flatnonzero(parts)
        return {
            "columns": inputs.columns,
            "normal_scores": vars(inputs.ranks),
            "blanks": inputs.blanks,
            "trees": forest.trees,
            "features": forest.features,
            "thresholds": forest.thresholds.astype(int),
            # Most of a leaf's shares are 0, so only the others are listed, with the gaps between.
            "gaps": np.diff(held, prepend=0),
            "parts": parts[held],
            "shares": shares,
            "floor": floor,
        }

    @classmethod
    def restored(cls, fields: Fields, fit: NormalFit) -> Self:
        g, p = fit.rule.centres.shape
        columns, blanks = fields.positions("columns", p), fields.positions("blanks", p)
        ranks = normal_scores_from(fields.section("normal_scores"), len(columns))
        trees, features = fields.value("trees", int), fields.array("features", -1, least=-1)
        splits = np.flatnonzero(features >= 0)
        whole = trees > 0 and len(features) == trees + 2 * len(splits)
        if not whole or features.max() >= len(columns) + len(blanks):
            raise InputError("'features' are not those of whole trees")
        if (splits >= trees + 2 * np.arange(len(splits))).any():
            raise InputError("a split in 'features' leads back")
        shares = np.zeros((len(features) - len(splits), g))
        held = fields.positions("gaps", shares.size).cumsum()
        if not len(held) or held[-1] >= shares.size:
            raise InputError("'gaps' point past the leaves")
        shares.flat[held] = fields.array("parts", len(held), least=0) / SHARE_PARTS
        thresholds = fields.array("thresholds", len(splits))
        forest = Forest(trees, features.astype(np.intp), thresholds, shares)
        rest = fields.array("shares", g, least=1e-300), fields.number("floor", 1e-300)
        return cls(fit, Voting(TreeInputs(columns, ranks, blanks), forest, *rest))
