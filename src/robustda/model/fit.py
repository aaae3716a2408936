"""From a dataset and a recipe to a model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blanks import not_finite, row_counts
from robustda.core.blocks import Block, block_slices
from robustda.core.classes import scored_rows
from robustda.core.columns.limits import Limits, cell_limits
from robustda.core.columns.spread import LARGEST, spread, tie_slack
from robustda.core.densities import normal_densities
from robustda.core.distance_tail import distance_tail
from robustda.core.distances import LeavingOut, leave_one_out
from robustda.core.estimate import Estimate, Recorded, SearchedEstimate, full_weight
from robustda.core.held_out import as_new_rows
from robustda.core.impute import expected_values
from robustda.core.rank import regular_estimate
from robustda.core.rows import ArrayRows, Rows
from robustda.core.threads import one_blas_thread
from robustda.data.dataset import MAX_CLASSES, Dataset
from robustda.data.transforms import Transforms
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.errors import InputError, warn
from robustda.methods import Method, as_method
from robustda.methods.shared.tuning import tune
from robustda.model.codes import without_codes
from robustda.model.disclosure import without_giveaways
from robustda.model.flexible import fit_flexible
from robustda.model.judge.learning import with_judge
from robustda.model.model import Model
from robustda.model.posteriors import HeldOut, calibrated
from robustda.model.recipe import Recipe
from robustda.model.settings import Settings


def fit(data: Dataset, recipe: Recipe) -> Model:
    """Estimate the classes by the recipe's method, and build the model on that."""
    data = data.counted()
    rows = data.rows
    method = recipe.checked_method(rows.n_classes, rows.in_memory)
    check_classes(data)
    # Overflow and blanks show as columns without a finite estimate, which are named below.
    with one_blas_thread(rows.n_rows * rows.n_columns**2), np.errstate(all="ignore"):
        codes, data = without_codes(data, recipe)
        if recipe.flexible is not None:
            model = fit_flexible(data, recipe, _fit_plain)
        elif method.blanks == "refused" and codes is not None:
            return _fit_complete_rows(data, recipe, method, codes)
        elif method.blanks == "filled":
            model = _fit_plain(Dataset(data.schema, data.classes, _filled(data.rows)), recipe)
        else:
            model = _fit_plain(data, recipe)
        return with_judge(with_codes(model, codes), data.rows.sample(), fit)


def _fit_plain(data: Dataset, recipe: Recipe) -> Model:
    method = recipe.checked_method()
    return finish(data, recipe, method, method.estimate(data.rows, recipe.quadratic))


def with_codes(model: Model, codes: MissingCodes | None) -> Model:
    """A model that was fitted to the rows from `without_codes`, made to take the rows as given."""
    return model if codes is None else model.behind(Transforms((codes,)))


def _fit_complete_rows(data: Dataset, recipe: Recipe, method: Method, codes: MissingCodes) -> Model:
    """A method that refuses blanks leaves out the rows that hold a declared code."""
    complete = data.complete_rows()
    check_classes(complete)
    model = finish(complete, recipe, method, method.estimate(complete.rows, recipe.quadratic))
    weigh = model.weigh
    if isinstance(weigh, Recorded) and complete.rows.n_rows < data.rows.n_rows:
        weights = np.zeros(data.rows.n_rows)
        weights[data.block.complete] = weigh.weights
        weigh = Recorded(weights)
    model = with_codes(replace(model, weigh=partial(_weigh_complete, weigh)), codes)
    return with_judge(model, complete.rows.sample(), fit)


def _weigh_complete(weigh: Callable[[Block], Floats], block: Block) -> Floats:
    return np.where(block.complete, weigh(block), 0.0)


def finish(data: Dataset, recipe: Recipe, method: Method, estimate: Estimate) -> Model:
    """The steps that all methods share: regularising, priors, cell limits and calibration."""
    rows, labels = data.rows, data.classes.tolist()
    priors, costs = recipe.prior_vector(labels), recipe.cost_matrix(labels)
    penalty = recipe.penalty_matrix(rows.n_columns)
    _check_estimate(data, recipe, method, estimate)
    sample, found = rows.sample(), SearchedEstimate.of(estimate)
    evidence = found.evidence or _weighed(sample, found)
    if found.checks is not None:  # The other methods keep their textbook numbers.
        found = without_giveaways(found, evidence, data.schema)
    if evidence.weights is not None and not evidence.weights.any():
        raise InputError(f"Method {method.name!r} sets nearly every row aside. Check the data.")
    shrinkage = method.default_shrinkage if recipe.shrinkage is None else recipe.shrinkage
    adjusted = SearchedEstimate.of(method.adjusted(found))
    tuned = tune(adjusted, evidence, shrinkage, recipe.pooling, penalty)
    rule, limits = tuned.estimate.bare(), None
    if method.guards_cells:
        columns = found.spread or spread(sample, rows.n_classes)
        slack, limits = columns.slack, cell_limits(rule, sample, columns)
    else:
        slack = tie_slack(sample, rows.n_classes)
    # Two rows of a class are the fewest that say what its new rows will be like.
    if not isinstance(scored := scored_rows(sample.labels, rows.n_classes, least=2), slice):
        sample, evidence = sample.take(scored), evidence.take(scored)
        if found.checks is not None:
            found = found.changed(
                checks=found.checks._replace(ordinary=found.checks.ordinary[scored])
            )
    held_out, nearest = _held_out(rule, tuned.influence, sample, evidence, limits)
    if slack.any():
        nearest = LeavingOut(rule.with_slack(slack), evidence, tuned.influence).nearest(-np.inf)
    return Model(
        schema=data.schema,
        classes=data.classes,
        counts=rows.counts,
        settings=Settings.of(recipe, method, tuned.shrinkage, tuned.pooling),
        transforms=Transforms(),
        densities=normal_densities(rule),
        posteriors=calibrated(held_out, rows.counts, found, priors),
        costs=costs,
        moments=found.bare(),
        limits=limits,
        tail=distance_tail(rule, sample, evidence, nearest, slack),
        weigh=found.weigh,
        held_out=held_out,
    )


def _held_out(
    rule: Estimate, influence: Floats, sample: Block, evidence: Block, limits: Limits | None
) -> tuple[HeldOut, Floats]:
    """With the distance of each row of the evidence from its nearest class."""
    (g, p), n = rule.centres.shape, len(sample)
    log_densities, distances, nearest = np.empty((g, n)), np.empty((g, n)), np.empty(n)
    for at in block_slices(n, g + p):
        given, used = sample.take(at), evidence.take(at)
        if evidence.values is sample.values:
            used = replace(used, values=given.values)
        left_out = leave_one_out(rule, used, influence)
        nearest[at] = left_out.distances.min(axis=0)
        log_densities[:, at], distances[:, at] = as_new_rows(rule, left_out, given, used, limits)
    weights = evidence.weights_or_ones
    present = ~np.isnan(sample.values)
    mended = np.zeros(n, dtype=bool)
    if evidence.values is not sample.values:
        mended = row_counts(present & (evidence.values != sample.values)) > 0
    # A cell near overflow leaves its row without scores. Its distances mark it as gross.
    log_densities[:, ~np.isfinite(log_densities.sum(axis=0))] = 0
    rows = sample.labels, weights, row_counts(present), sample.index, mended
    return HeldOut(log_densities, distances, *rows), nearest


def check_classes(data: Dataset) -> None:
    """Refuse labels and weights that no rule can be fitted to."""
    counts, g = data.rows.counts, len(data.classes)
    if g < 2:
        found = f"only one class, {data.classes.tolist()[0]!r}" if g else "no labelled row"
        raise InputError(f"The data have {found}. A rule needs at least two classes.")
    if g > MAX_CLASSES:
        raise InputError(f"There are {g:,} classes, and the limit is {MAX_CLASSES:,}.")
    if data.rows.n_rows <= g and counts.sum() <= g * (1 + 1e-9):
        raise InputError(
            "Every class has a single row, so nothing shows how rows vary within a class. "
            "Check that the labels are classes, not identifiers or measurements."
        )


def _check_estimate(data: Dataset, recipe: Recipe, method: Method, estimate: Estimate) -> None:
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


def _weighed(sample: Block, estimate: Estimate) -> Block:
    return sample if estimate.weigh is full_weight else sample.weighted(estimate.weigh(sample))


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
