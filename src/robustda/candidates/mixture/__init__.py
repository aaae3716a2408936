"""The mixture: a blend of heavy-tailed shapes with subgroups, and splines for what they miss."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robustda.candidates.base import Candidate, Scorer, Tuned
from robustda.candidates.mixture.levels import LevelPoints
from robustda.candidates.mixture.scorer import MixtureScorer
from robustda.candidates.mixture.search import Found, ShapeSearch
from robustda.candidates.mixture.splines import Ranked
from robustda.candidates.source import Shape
from robustda.candidates.training import Training
from robustda.cleaning.screen import Reading
from robustda.core.arrays import Floats, Mask
from robustda.core.blocks import Block
from robustda.core.mixtures.blend import Blend, Member
from robustda.core.rows import NARROW
from robustda.data.copies import copies
from robustda.data.giveaways import without_same_giveaways

# In a table that is larger than its sample, the components are estimated from up to this many rows
# and cells, with at least this many rows of a class.
FITTED_ROWS, FITTED_CELLS, CLASS_ROWS = 40_000, 600_000, 100


@dataclass(frozen=True, eq=False)
class Mixture(Candidate):
    found: Found | None = None

    scorer = MixtureScorer
    readings = (Reading.CLUMPS,)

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
        rows, unknown = (data.rows, data.unknown) if data.table is None else _more_rows(data)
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
        ranks, splines, points = found.members[-1][1].view.ranks, None, None
        if found.splines is not None and ranks is not None and found.smooth.any():
            more = None
            if data.table is not None:
                more = Ranked(ranks.forward(own.values), gaps, own.labels, own.weights_or_ones)
            splines = found.splines.splines(found.smooth, more)
        if found.levels:
            levels = LevelPoints(data.schema, columns, rows, unknown, data.folds.worth)
            points = found.levels * levels.points()
        ranked = splines is not None or any(member.ranked for member in members)
        return MixtureScorer(
            fit, Blend(columns, tuple(members), ranks if ranked else None, splines, points)
        )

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


def _more_rows(data: Training) -> tuple[Block, Mask]:
    """A larger sample of the whole table, cleaned, and its cells that were filled in."""
    assert data.table is not None
    (table, cleaner), shares = data.table, data.counts / data.counts.sum()
    wanted = min(
        FITTED_ROWS, FITTED_CELLS / len(data.screen.columns), 20 * FITTED_CELLS / table.n_columns
    )
    least = min(CLASS_ROWS, max(FITTED_ROWS // len(shares), 10))
    given = table.sample(np.maximum(wanted * shares, least))
    verdict, weights = cleaner.judged(given)
    weights = np.where((np.bincount(given.labels, weights) > 0)[given.labels], weights, 1.0)
    if (sets := copies(given)) is not None:
        weights *= (sets.max() + 1) / len(sets)
    unknown = np.zeros(given.values.shape, dtype=bool)
    unknown[verdict.gapped] = verdict.gaps
    return cleaner.cleaned(given, verdict, weights), unknown
