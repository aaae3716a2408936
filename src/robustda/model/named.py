"""The fit of a named method, which keeps its textbook numbers."""

from __future__ import annotations

from functools import partial

import numpy as np

from robustda.candidates.clouds import Clouds
from robustda.candidates.normal import normal_scorer
from robustda.candidates.tuning import Tuning
from robustda.cleaning.fading import with_ends
from robustda.core.arrays import Floats, Mask
from robustda.core.blanks import not_finite, row_counts
from robustda.core.blocks import Block
from robustda.core.classes import expansion, scored_rows
from robustda.core.columns.limits import cell_limits
from robustda.core.columns.spread import LARGEST, spread
from robustda.core.deferred import Deferred
from robustda.core.estimate import Estimate, full_weight
from robustda.core.impute import expected_values
from robustda.core.moments import block_estimate
from robustda.core.rank import regular_estimate
from robustda.core.rows import ArrayRows, Rows
from robustda.core.scatter import LowRankScatter
from robustda.data.dataset import Dataset
from robustda.data.groups import Design
from robustda.data.transforms import Transforms
from robustda.errors import InputError, warn
from robustda.heldout.calibration import Evidence, calibrate
from robustda.heldout.folds import Folds
from robustda.heldout.labels import LabelNoise, label_noise
from robustda.heldout.listing import listing_of
from robustda.heldout.posteriors import Posteriors, calibrated
from robustda.heldout.rows import HeldOut
from robustda.methods import Method, as_method
from robustda.model.found import Found
from robustda.model.recipe import Recipe


def fit_by_method(data: Dataset, recipe: Recipe, method: Method) -> Found:
    rows = _filled(data.rows) if method.blanks == "filled" else data.rows
    estimate = method.estimate(rows, recipe.quadratic)
    return finish(data.with_rows(rows), recipe, method, estimate)


def finish(data: Dataset, recipe: Recipe, method: Method, estimate: Estimate) -> Found:
    """Regularise a method's estimate, set its cell limits, and score its sample out of fold."""
    rows, g = data.rows, len(data.classes)
    penalty = recipe.penalty_matrix(rows.n_columns)
    check_estimate(data, recipe, method, estimate)
    whole = rows.sample()
    # Two rows of a class are the fewest that say what its new rows will be like.
    scored = scored_rows(whole.labels, g, least=2)
    sample = whole if isinstance(scored, slice) else whole.take(scored)
    weights = np.ones(len(sample)) if estimate.weigh is full_weight else estimate.weigh(sample)
    if not weights.any():
        raise InputError(f"Method {method.name!r} sets nearly every row aside. Check the data.")

    used, folds = sample.weighted(weights), Folds.of(sample, Design.of(rows, data.groups))
    refit = partial(_refitted, estimate, used)
    clouds = Clouds(estimate, sample.values, used, folds, None, refit, method.adjusted)
    shrinkage = method.default_shrinkage if recipe.shrinkage is None else recipe.shrinkage
    rule = Tuning(clouds, shrinkage, recipe.pooling, penalty).best
    fit, scores, distances = rule.fit, rule.log_densities, rule.distances()
    limits, every = None, np.arange(rows.n_columns)
    if method.guards_cells:
        limits = cell_limits(fit.rule, whole, columns := spread(whole, g))
        limits = with_ends(limits, columns, every, sample.values[weights > 0], Transforms())

    # A row that the method set aside counts as evidence if it lies as near a class as those kept.
    nearest, worth = distances.min(axis=0), folds.worth * folds.balance
    counted = (nearest <= nearest[weights >= weights.max() / 2].max()) * folds.testable * worth
    evidence = Evidence.of(sample.labels, counted * expansion(sample.labels, rows.counts, worth), g)
    posteriors = Posteriors(rows.counts / rows.counts.sum())
    if method.calibrated:
        (sound,) = calibrate([scores], evidence)
        posteriors = calibrated(scores, evidence, evidence, sound, None, posteriors.priors)
    noise = Deferred(partial(_noise, scores, evidence, fit.rule, sample.values))
    cells, mended = row_counts(sample.values == sample.values), np.zeros(len(sample), dtype=bool)
    listing = Deferred(
        partial(listing_of, scores, evidence, rows.counts, sample.values, folds.units)
    )
    held_out = HeldOut(
        sample, scores, distances, weights, mended, cells, worth, evidence, noise, listing
    )
    parts = normal_scorer(fit), posteriors, limits, every, estimate.weigh
    return Found(Transforms(), *parts, held_out)


def _refitted(estimate: Estimate, used: Block, kept: Floats) -> Estimate:
    """The moments of the rows that a fold keeps, with the method's weights and on its scale."""
    wide = isinstance(estimate.scatters[0], LowRankScatter)
    whole, found = (
        block_estimate(rows, len(estimate.centres), estimate.quadratic, wide)
        for rows in (used, used.weighted(kept))
    )
    ratios = estimate.pooled.variances / whole.pooled.variances
    factor = float(np.median(ratios[np.isfinite(ratios)])) if np.isfinite(ratios).any() else 1.0
    centres = np.where(found.counts[:, None] > 0, found.centres, estimate.centres)
    scatters = tuple(scatter.scaled(factor) for scatter in found.scatters)
    return Estimate(centres, scatters, found.counts, axes=estimate.axes)


def _noise(scores: Floats, evidence: Evidence, rule: Estimate, values: Floats) -> LabelNoise | None:
    (sound,) = calibrate([scores], evidence)
    return label_noise(scores, evidence, sound, partial(rule.pooled.whiten, values))


def check_estimate(data: Dataset, recipe: Recipe, method: Method, estimate: Estimate) -> None:
    g, p = data.rows.n_classes, data.rows.n_columns
    if estimate.centres.shape != (g, p) or len(estimate.scatters) != (g if recipe.quadratic else 1):
        raise InputError(
            f"Method {method.name!r} must give {g} x {p} centres, and one scatter per class if "
            "asked for a quadratic rule, else one."
        )
    if estimate.unusable_columns().any() or estimate.freedom <= 0:
        raise _no_estimate(data, method, estimate)
    size = np.abs(estimate.centres).max(axis=0)
    for j in np.flatnonzero((size < 1 / LARGEST) & (size > 0) & (estimate.pooled.variances == 0)):
        name = data.schema.encoded_names[j]
        raise InputError(f"Column {name!r} has values too small to square. Rescale it.")
    for k in np.flatnonzero(estimate.counts == 0):
        warn(
            f"Every row of class {data.classes.tolist()[k]!r} was set aside, so its centre is "
            "that of all its rows (the classical mean, or the medians).",
            stacklevel=5,
        )


def _no_estimate(data: Dataset, method: Method, estimate: Estimate) -> ValueError:
    unseen, huge = data.rows.reduce(_not_finite), data.rows.reduce(_huge)
    if unseen.any() and method.blanks == "refused":
        return data.schema.blank_error(unseen, method.name)
    columns = huge if huge.any() else estimate.unusable_columns()
    if columns.any():
        return InputError(
            f"Column {data.schema.encoded_names[columns.argmax()]!r} has values too large for "
            f"method {method.name!r} to square. Correct or rescale them; method auto sets a few "
            "such cells aside."
        )
    return InputError(
        f"Method {method.name!r} kept no class with two rows, so nothing shows how rows vary. "
        "Add rows."
    )


def _huge(block: Block) -> Mask:
    return np.asarray((np.abs(block.values) > LARGEST).any(axis=0))


def _not_finite(block: Block) -> Mask:
    values = block.values if block.weights is None else block.values[block.weights > 0]
    return not_finite(values)


def _filled(rows: Rows) -> Rows:
    """The rows with each blank replaced by its expected value under the default fit."""
    if not rows.reduce(_not_finite).any():
        return rows
    estimate = regular_estimate(as_method("auto").estimate(rows, False))
    values = np.concatenate(rows.reduce(partial(_fill, estimate)))
    block = rows.collect()
    return ArrayRows(values, block.labels, rows.n_classes, block.weights)


def _fill(estimate: Estimate, block: Block) -> list[Floats]:
    blank, centres = ~np.isfinite(block.values), estimate.centres[block.labels]
    # A gross cell must not spread to the blanks beside it.
    reach = 5 * estimate.pooled.deviations
    near = np.clip(block.values, centres - reach, centres + reach)
    return [np.where(blank, expected_values(estimate, near, block.labels, blank), block.values)]
