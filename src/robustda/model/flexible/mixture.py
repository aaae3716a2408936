"""A chosen blend as a model: its densities, limits, probabilities and row weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import Block
from robustda.core.columns.limits import DEVIATIONS, Limits
from robustda.core.columns.spread import class_slices
from robustda.core.distance_tail import tail_of
from robustda.core.estimate import Recorded, row_weights
from robustda.core.mixtures.components import Components
from robustda.core.mixtures.mixture import Member, MixtureDensities
from robustda.core.rows import ArrayRows, Rows
from robustda.core.softmax import softmax
from robustda.data.copies import copies
from robustda.heldout.calibration import Calibration
from robustda.model.disclosure import without_same_giveaways
from robustda.model.flexible.candidates import Candidate
from robustda.model.flexible.choosing import Mixture
from robustda.model.flexible.screening import taper
from robustda.model.flexible.search import Blend
from robustda.model.flexible.splines import Ranked
from robustda.model.flexible.subgroups import Memberships, Shapes, Subgroups
from robustda.model.model import Model
from robustda.model.posteriors import HeldOut, Posteriors
from robustda.model.scoring import unused_cells

# Rows outside the sample are weighed against this quantile of its distances.
CUTOFF_QUANTILE = 0.99


def as_mixture(
    linear: Model, chosen: Mixture, rows: Rows, sample: Block, more: Block | None
) -> Model:
    """The linear model with the blend in the place of its rule.

    The search saw the `sample`. If there are `more` rows, the blend's parts are fitted to those.
    """
    first = chosen.blend.candidates[0]
    densities, weights = (
        _densities(linear, chosen.blend),
        first.view.screened.weights * chosen.right,
    )
    assert linear.limits is not None
    limits = _widened(linear.limits, densities.main, first.view.screened.filled[weights >= 0.5])
    held_out = _held_out(densities, chosen, sample, weights)
    own = first.distances[sample.labels, np.arange(len(sample))]
    cutoff = max(float(np.quantile(own[weights >= 0.5 * weights.max()], CUTOFF_QUANTILE)), 1.0)
    weigher = Weigher(densities, limits, cutoff, chosen.noise, chosen.log_shares)
    if more is not None:
        values, unknown = weigher.cells(more.values)
        filled = densities.expected_cells(values, more.labels, unknown)
        more_weights = row_weights(weigher, ArrayRows(more.values, more.labels, rows.n_classes))
        if (sets := copies(more)) is not None:
            more_weights = more_weights * (sets.max() + 1) / len(sets)
        densities = _densities(
            linear, chosen.blend, Block(filled, more.labels, more_weights), unknown
        )

    nearest = chi2.equivalent(held_out.distances.min(axis=0), held_out.cells, rows.n_columns)
    weigh: Callable[[Block], Floats] = weigher
    if rows.in_memory and not rows.sampled:
        recorded = np.zeros(rows.n_rows)
        recorded[sample.index] = weights
        weigh = Recorded(recorded)
    elif rows.in_memory:
        weigh = Recorded(row_weights(weigher, rows))
    priors = linear.priors
    if linear.settings.recipe.priors is None:
        priors = rows.counts / rows.counts.sum()
    return replace(
        linear,
        densities=densities,
        posteriors=Posteriors(priors, chosen.sharpness, chosen.shifts),
        limits=limits,
        tail=tail_of(nearest, weights, np.zeros_like(limits.low)),
        weigh=weigh,
        held_out=held_out,
    )


def _densities(
    linear: Model, blend: Blend, rows: Block | None = None, unknown: Mask | None = None
) -> MixtureDensities:
    """As the search found them, or fitted anew to weighted rows whose unknown cells are filled."""
    shaped, smooth = np.split(blend.weights, [len(blend.candidates)])
    members, splines, ranks = [], None, blend.candidates[-1].view.ranks
    for place, (weight, candidate) in enumerate(
        zip(shaped.tolist(), blend.candidates, strict=True)
    ):
        if weight or not place:
            components = candidate.components()
            if rows is not None and unknown is not None:
                components = _refitted(candidate, components, rows, unknown.mean(axis=0))
            components = replace(
                components, scatters=without_same_giveaways(components.scatters, linear)
            )
            members.append(Member(weight, components, candidate.view.ranks is not None))
    if blend.splines is not None and ranks is not None and smooth.any():
        if rows is not None and unknown is not None and rows.weights is not None:
            scores = ranks.forward(rows.values)
            blend.splines.refit(Ranked(scores, unknown, rows.labels, rows.weights))
        splines = blend.splines.splines(smooth)
    ranked = splines is not None or any(member.ranked for member in members)
    return MixtureDensities(
        linear.densities.normal, tuple(members), ranks if ranked else None, splines
    )


def _widened(limits: Limits, main: Components, sound: Floats) -> Limits:
    """Limits within which every component lies, and every row that the search took as sound."""
    reach = DEVIATIONS * np.array([scatter.deviations for scatter in main.scatters])
    low, high = limits.low, limits.high
    beyond = (main.centres < low + reach / 2), (main.centres > high - reach / 2)
    low = np.where(beyond[0], main.centres - reach, low).min(axis=0)
    high = np.where(beyond[1], main.centres + reach, high).max(axis=0)
    return Limits(
        np.vstack([low, limits.low, sound]).min(axis=0),
        np.vstack([high, limits.high, sound]).max(axis=0),
    )


def _held_out(
    densities: MixtureDensities, chosen: Mixture, sample: Block, weights: Floats
) -> HeldOut:
    """Distances are those of a new row: on all the cells that it has, repaired or not."""
    first, blank = chosen.blend.candidates[0], np.isnan(sample.values)
    screened, distances = first.view.screened, first.distances.copy()
    if len(odd := np.flatnonzero(row_counts(screened.unknown))):
        given = densities.origin + densities.residuals(sample.values[odd], blank[odd])
        unseen = distances[:, odd] - densities.distances(screened.blind[odd])
        distances[:, odd] = densities.distances(given, blank[odd]) + np.maximum(unseen, 0)
    cells = blank.shape[1] - row_counts(blank)
    mended = row_counts(screened.unknown & ~blank) > 0
    return HeldOut(
        chosen.blend.log_densities, distances, sample.labels, weights, cells, sample.index, mended
    )


@dataclass(frozen=True, eq=False)
class Weigher:
    """Weighs any row of the table as the search weighed its sample: by distance, and by label."""

    densities: MixtureDensities
    limits: Limits
    cutoff: float
    noise: Calibration | None
    log_shares: Floats

    def cells(self, values: Floats) -> tuple[Floats, Mask]:
        """The values, moved in if they could overflow, and those that are blank or impossible."""
        if self.limits.inside(values).all():
            return values, np.zeros(values.shape, dtype=bool)
        unknown = unused_cells(self.limits, values)[0]
        return self.densities.origin + self.densities.residuals(values, unknown), unknown

    @np.errstate(all="ignore")
    def __call__(self, block: Block) -> Floats:
        (values, unknown), labels = self.cells(block.values), block.labels
        distances = np.empty(len(block))
        for k, own in enumerate(self.densities.main.by_class):
            if len(rows := np.flatnonzero(labels == k)):
                distances[rows] = own.measure(values[rows], unknown[rows])[0].min(axis=0)
        weights = taper(distances / self.cutoff) * (row_counts(unknown) < values.shape[1])
        if self.noise is None:
            return weights
        scores = self.densities.partial_log_densities(values, unknown)
        return (
            weights
            * self.noise.joint(scores, self.log_shares, labels)[labels, np.arange(len(labels))]
        )


def _refitted(candidate: Candidate, start: Components, rows: Block, lost: Floats) -> Components:
    """One EM step on many weighted rows, which are complete and sorted by class."""
    view = candidate.view
    shares: Memberships = []
    assert rows.weights is not None
    values = rows.values if view.ranks is None else view.ranks.forward(rows.values)
    slices = class_slices(rows.labels, len(start.slices))
    for own, part in zip(start.by_class, slices, strict=True):
        shares.append(softmax(own.measure(values[part])[1]) * rows.weights[part])
    groups = Subgroups.of((values - view.origin) / view.units, slices, shares, private=True)
    # The noise that shrinkage makes up for falls as the rows grow.
    shrinkage = candidate.shrinkage * (len(view.labels) / len(rows)) ** 0.5
    return candidate.components(Shapes(groups, shrinkage, lost, view.floor))
