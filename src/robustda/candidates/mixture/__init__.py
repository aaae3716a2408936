"""The mixture: a blend of heavy-tailed shapes with subgroups."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robustda.candidates.base import Candidate, Scorer, Tuned
from robustda.candidates.mixture.levels import LevelPoints
from robustda.candidates.mixture.scorer import MixtureScorer
from robustda.candidates.mixture.search import Found, ShapeSearch
from robustda.candidates.source import Shape
from robustda.candidates.training import Training
from robustda.cleaning.screen import Reading
from robustda.core.arrays import Floats
from robustda.core.mixtures.blend import Blend, Member
from robustda.core.rows import NARROW
from robustda.data.giveaways import without_same_giveaways


@dataclass(frozen=True, eq=False)
class Mixture(Candidate):
    found: Found | None = None

    scorer = MixtureScorer
    readings = (Reading.CLUMPS,)

    def suits(self, shape: Shape) -> bool:
        """The ensemble holds it, so alone it is only fitted when it is asked for."""
        return False

    def obstacle(self, shape: Shape, asked: bool) -> str | None:
        if len(shape.shaping) > max(shape.data.rows.n_rows, NARROW):
            return "there are more columns than rows"
        return shape.too_many_shapes(len(shape.shaping))

    def rough(self, data: Training) -> Floats:
        return _search(data).plain_scores()

    def held_out(self, data: Training) -> Floats:
        return self.tuned(data).log_densities

    def tuned(self, data: Training) -> Tuned:
        found = _search(data).blended(data.chooses_transforms)
        return Tuned(replace(self, found=found), found.log_densities)

    def fit(self, data: Training) -> Scorer:
        assert self.found is not None
        found, fit, columns = self.found, data.summary.fit, data.screen.columns
        rows, unknown = data.more.rows, data.more.unknown
        if data.table is not None and not data.folds.grouped:
            rows = rows.weighted(np.full(len(rows), data.more.folds.worth))
        own, gaps = rows.columns(columns), unknown[:, columns]
        members = []
        for place, (weight, shapes) in enumerate(found.members):
            if weight or not place:
                components = (
                    shapes.components() if data.table is None else shapes.refitted(own, gaps)
                )
                scatters = without_same_giveaways(
                    components.scatters, fit.moments.pooled, data.schema.owners, columns
                )
                components = replace(components, scatters=scatters)
                members.append(Member(weight, components, shapes.view.ranks is not None))
        ranks, points = found.members[-1][1].view.ranks, None
        if found.levels:
            levels = LevelPoints(data.schema, columns, rows, unknown, data.folds.worth)
            points = found.levels * levels.points()
        ranks = ranks if any(member.ranked for member in members) else None
        return MixtureScorer(fit, Blend(columns, tuple(members), ranks, points=points))

    def distances(self, data: Training, scorer: Scorer) -> Floats:
        """As a new row's would be: on all the cells that it has, repaired or not."""
        assert self.found is not None
        distances, rows = self.found.members[0][1].distances.copy(), data.verdict.gapped
        if len(rows):
            given, blind = data.given.values[rows], data.rows.values[rows]
            blind[:, data.screen.columns] = data.screen.blind(data.verdict)[rows]
            unseen = np.maximum(distances[:, rows] - scorer.distances(blind), 0)
            distances[:, rows] = scorer.finite_distances(given, np.isnan(given)) + unseen
        return distances


def _search(data: Training) -> ShapeSearch:
    return data.once(ShapeSearch, partial(ShapeSearch, data))
