"""Densities that are a weighted product of a few mixtures."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.densities import Densities
from robustda.core.estimate import Estimate
from robustda.core.mixtures.components import Components
from robustda.core.mixtures.normal_scores import NormalScores
from robustda.core.mixtures.splines import STRETCHES, Splines


class Member(NamedTuple):
    """One mixture, of the columns or of their normal scores, and its weight in the blend."""

    weight: float
    components: Components
    ranked: bool


class MixtureDensities(Densities):
    """A class's log density is the weighted sum of the members'.

    The first member is of the columns themselves, and gives distances and expected cells. A
    change of scale moves every class's density alike, so members on other scales can be added.
    """

    form = "mixture"

    def __init__(
        self,
        normal: Estimate,
        members: tuple[Member, ...],
        ranks: NormalScores | None,
        splines: Splines | None,
    ) -> None:
        super().__init__(normal)
        self.members, self.ranks, self.main = members, ranks, members[0].components
        self.splines = splines
        per_column = 3 if splines is None else 3 + STRETCHES
        self.width = per_column * normal.centres.shape[1] + max(
            len(m.components.owners) for m in members
        )

    def log_densities(self, values: Floats) -> Floats:
        return self._blended(values, None)

    def partial_log_densities(self, values: Floats, blank: Mask) -> Floats:
        return self._blended(self.origin + self.residuals(values, blank), blank)

    def _blended(self, values: Floats, blank: Mask | None) -> Floats:
        scores = values if self.ranks is None else self.ranks.forward(values)
        total = np.zeros((len(self.normal.centres), len(values)))
        for weight, components, ranked in self.members:
            if weight:
                total += weight * components.log_densities(scores if ranked else values, blank)
        if self.splines is not None:
            total += self.splines.scores(scores, blank)
        return total

    def distances(self, values: Floats, blank: Mask | None = None) -> Floats:
        """From the nearest component of each class."""
        found = self.main.measure(values, blank)[0]
        return np.minimum.reduceat(found, [own.start for own in self.main.slices])

    def expected_cells(self, values: Floats, labels: Ints, unknown: Mask) -> Floats:
        return self.main.expected(values, labels, unknown)

    def with_slack(self, slack: Floats) -> Densities:
        if not slack.any():
            return self
        first = self.members[0]._replace(components=self.main.with_slack(slack))
        return MixtureDensities(self.normal, (first, *self.members[1:]), self.ranks, self.splines)
