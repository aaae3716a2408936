"""Class scores that are a weighted sum of a few mixtures' log densities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.expression import Cells, Expression, lifted
from robustda.core.mixtures.components import Components
from robustda.core.mixtures.normal_scores import NormalScores
from robustda.core.mixtures.splines import Splines


class Member(NamedTuple):
    """One mixture, of the columns or of their normal scores, and its weight in the blend."""

    weight: float
    components: Components
    ranked: bool


@dataclass(frozen=True, eq=False)
class Blend:
    """A change of scale moves every class's density alike, so members on any scales can be added.

    Attributes
    ----------
    columns
        Those of a row that the members, the normal scores and the splines are of.
    points
        (classes, all columns): what each of the other columns adds to the scores, for each unit.
    """

    columns: Ints
    members: tuple[Member, ...]
    ranks: NormalScores | None = None
    splines: Splines | None = None
    points: Floats | None = None

    def own(self, cells: np.ndarray) -> np.ndarray:
        return cells if len(self.columns) == cells.shape[1] else cells.take(self.columns, axis=1)

    def scores(self, given: Floats, gaps: Mask | None) -> Floats:
        """(classes, rows), from the cells that are not gaps."""
        values, blank = self.own(given), None if gaps is None else self.own(gaps)
        scores = values if self.ranks is None else self.ranks.forward(values)
        total = np.zeros((len(self.members[0].components.slices), len(values)))
        for weight, components, ranked in self.members:
            if weight:
                total += weight * components.log_densities(scores if ranked else values, blank)
        if self.splines is not None:
            total += self.splines.scores(scores, blank)
        if self.points is not None:
            total += self.points @ (given if gaps is None else np.where(gaps, 0.0, given)).T
        return total

    def expressed(self, cells: Cells) -> Expression:
        run = cells.run(self.columns)
        scores = (
            run if self.ranks is None else run._replace(values=self.ranks.expressed(run.values))
        )
        terms = [
            components.expressed(scores if ranked else run) * weight
            for weight, components, ranked in self.members
            if weight
        ]
        if self.splines is not None:
            terms.append(self.splines.expressed(scores))
        if self.points is not None:
            terms.append(self.points @ cells.in_use(cells.values))
        return sum(terms, lifted(np.zeros(len(self.members[0].components.slices))))
