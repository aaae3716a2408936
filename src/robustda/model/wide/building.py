"""From the search's choice to a model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.columns.limits import Limits, cell_limits
from robustda.core.columns.spread import LARGEST, spread
from robustda.core.densities import LinearDensities
from robustda.core.distance_tail import tail_of
from robustda.core.distances import leave_one_out
from robustda.core.estimate import Estimate, Recorded, full_weight
from robustda.core.rows import NARROW
from robustda.core.scatter import DenseScatter, LowRankScatter, Scatter, principal_axes
from robustda.data.copies import fingerprints
from robustda.data.dataset import Dataset
from robustda.data.transforms import Transforms
from robustda.model.disclosure import without_giveaways
from robustda.model.model import Model
from robustda.model.posteriors import HeldOut, Posteriors
from robustda.model.recipe import Recipe
from robustda.model.settings import Settings
from robustda.model.wide.search import Tuned, View, search

# No column's emphasis is less than this share of an even one, so that its variance stays finite.
LEAST_EMPHASIS = 1e-4
# Few rows show little of a column's tail, and among thousands of cells some always lie past it. So
# the range of possible cells grows by this share of its width on each side.
EXTRA_ROOM = 0.5
# A column is taken to keep at least this share of its variance when a row is left out.
LEAST_VARIANCE = 0.2


class _Distinct(NamedTuple):
    """Rows sorted by class with copies merged, since a row is not held out while its copy stays.

    Attributes
    ----------
    block
        Its weights average 1, and `unit` is the sample weight that this stands for.
    places
        Where each of the given rows went, or -1 if it has no weight.
    """

    block: Block
    unit: float
    places: Ints

    @staticmethod
    def of(given: Block) -> _Distinct:
        sets, places = np.unique_inverse(fingerprints(given))[1], np.full(len(given), -1)
        weights = given.weights_or_ones
        rows = np.flatnonzero(weights > 0)
        keys = given.labels[rows] * np.intp(len(given)) + sets[rows]
        _, first, places[rows] = np.unique(keys, return_index=True, return_inverse=True)
        block, totals = given.take(rows[first]), np.bincount(places[rows], weights[rows])
        merged = Block(block.values, block.labels, totals / totals.mean(), block.positions)
        return _Distinct(merged, float(totals.mean()), places)


def fit_linear(data: Dataset, recipe: Recipe, fixed: Transforms | None) -> Model:
    """The linear rule on those transforms of the columns, or on the best ones if None."""
    rows, names = data.rows, data.classes.tolist()
    priors, costs = recipe.prior_vector(names), recipe.cost_matrix(names)
    block, unit, places = _Distinct.of(data.block if rows.in_memory else rows.sample())
    tuned, calibration = search(data.schema, block, fixed)
    view = tuned.view
    evidence = Block(view.values * view.scales + view.origin, block.labels, view.weights)
    moments = without_giveaways(moments_of(view), evidence, data.schema)
    rule, shrinkage = _regularised(moments, tuned)
    # The search's scores are for sums of squares, and the rule's for a covariance.
    divisor = _freedom(moments) / (1 - shrinkage)
    given = view.transforms.forward(block.values)
    given = np.where(np.abs(given) <= LARGEST, given, np.nan)
    limits, further = _limits(moments, Block(given, block.labels)), _as_new_rows(tuned, given)
    del given  # The rule's factors need the room.
    distances = leave_one_out(rule, evidence, np.full((1, len(names)), 1 / divisor)).distances
    distances = np.maximum(distances, 0) * further
    kept = view.weights / block.weights_or_ones
    held_out = HeldOut(
        log_densities=(tuned.scores - tuned.shifts[:, None]) * divisor,
        distances=distances,
        labels=block.labels,
        weights=kept,
        cells=np.full(len(block), rows.n_columns),
        positions=block.index,
    )
    shifts = calibration.shifts + calibration.sharpness * tuned.shifts
    shares = rows.counts / rows.counts.sum()
    counts = moments.counts * unit
    half = np.sort(tuned.emphasis)[::-1].cumsum().searchsorted(0.5) + 1
    options = {"search": "wide", "half_of_emphasis": int(half)}
    return Model(
        schema=data.schema,
        classes=data.classes,
        counts=rows.counts,
        settings=Settings(recipe, "auto", options, shrinkage, 1.0),
        transforms=view.transforms,
        densities=LinearDensities(rule.changed(counts=counts)),
        posteriors=Posteriors(
            shares if priors is None else priors,
            calibration.sharpness / divisor,
            shifts - shifts.mean(),
        ),
        costs=costs,
        moments=moments.changed(counts=counts),
        limits=limits,
        tail=tail_of(distances.min(axis=0), kept, np.zeros(rows.n_columns)),
        weigh=Recorded(np.append(kept, 1.0)[places]) if rows.in_memory else full_weight,
        held_out=held_out,
    )


def _freedom(moments: Estimate) -> float:
    return max(moments.freedom, 1.0)


def moments_of(view: View) -> Estimate:
    """The centres and the pooled scatter, in the preprocessed columns' own units."""
    counts = view.members.sum(axis=1)
    centres = view.members @ view.values / counts[:, None]
    moments = Estimate(centres * view.scales + view.origin, (), counts)
    residuals = view.values - centres[view.labels]
    residuals *= np.sqrt(view.weights / _freedom(moments))[:, None]
    scatter: Scatter
    if residuals.shape[1] <= max(len(residuals), NARROW):
        scatter = DenseScatter(residuals.T @ residuals * np.outer(view.scales, view.scales))
    else:
        # Turned to their principal axes, the residuals no longer give away any row.
        factor = principal_axes(residuals) @ residuals
        factor *= view.scales
        scatter = LowRankScatter(factor)
    return moments.changed(scatters=(scatter,))


def _regularised(moments: Estimate, tuned: Tuned) -> tuple[Estimate, float]:
    """The rule's estimate, and the shrinkage that its ridge is for a column of even emphasis."""
    view, level = tuned.view, tuned.level / _freedom(moments)
    even = 1 / max(int(np.count_nonzero(view.scales)), 1)
    shrinkage = level / (level + even)
    diagonal = level / np.maximum(tuned.emphasis, LEAST_EMPHASIS * even) * view.scales**2
    scatter = moments.pooled.scaled(1 - shrinkage, (1 - shrinkage) * diagonal)
    ridge = np.where(view.scales > 0, 0.0, np.maximum(view.origin**2, 1.0))
    return moments.changed(scatters=(scatter.with_ridge(ridge),)), shrinkage


def _as_new_rows(tuned: Tuned, given: Floats) -> Floats:
    """How much further each row would be, had it not been cleaned, nor helped to set the ridge.

    A rank-one downdate leaves the columns' scales and emphases as they are, and the wider the
    table, the more the distances lean on those.
    """
    view, (n, p) = tuned.view, given.shape
    centres = view.members @ view.values / view.members.sum(axis=1)[:, None]
    shares, factors = view.counted / view.counted.sum(), np.empty(n)
    folds = view.folds if len(tuned.mix) > 1 else [(np.arange(n), view.even[None])]
    for rows, emphases in folds:
        cells, own, share = view.values[rows], centres[view.labels[rows]], shares[rows, None]
        raw = (given[rows] - view.origin) / np.where(view.scales > 0, view.scales, np.inf)
        raw = np.where(np.isnan(raw), cells, raw.clip(-1e50, 1e50))
        variances = np.maximum(1 - share * cells**2, LEAST_VARIANCE) / (1 - share)
        new = (raw - own) ** 2 / variances @ (tuned.mix @ emphases)
        factors[rows] = (new + 1e-12) / ((cells - own) ** 2 @ tuned.emphasis + 1e-12)
    return factors ** min(p / n, 1)


def _limits(moments: Estimate, rows: Block) -> Limits:
    """By the columns' own variances: the rule's scatter is wide in those that it plays down."""
    variances = moments.pooled.variances
    apart = LowRankScatter(np.zeros((1, len(variances))), diagonal=variances + 1e-300)
    found = cell_limits(
        moments.changed(scatters=(apart,)), rows, spread(rows, len(moments.centres))
    )
    room = EXTRA_ROOM * (found.high - found.low)
    return Limits(found.low - room, found.high + room)
