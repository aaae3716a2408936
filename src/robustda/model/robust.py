"""The fit of method auto: which candidates to try on which sample, and the model of the winner."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from robustda.candidates import CANDIDATES
from robustda.candidates.base import Candidate
from robustda.candidates.normal import Linear, Quadratic
from robustda.candidates.source import SEARCH_SCORES, Shape, Source
from robustda.cleaning.fading import with_ends
from robustda.cleaning.moments import Cleaner
from robustda.core.arrays import Floats
from robustda.core.blanks import row_counts
from robustda.core.blocks import Block
from robustda.core.classes import MOST_SCORES
from robustda.core.deferred import Deferred
from robustda.core.estimate import Recorded
from robustda.core.rows import Rows
from robustda.data.dataset import Dataset
from robustda.data.groups import Design
from robustda.data.transforms import Transforms
from robustda.data.transforms.asked import asked_steps
from robustda.data.transforms.preprocessing import acts_on_rows
from robustda.errors import warn
from robustda.heldout.listing import listing_of
from robustda.heldout.rows import HeldOut
from robustda.model.choice import Choice, HeldOutResult
from robustda.model.found import Found
from robustda.model.recipe import Recipe
from robustda.model.search import Outcome, best_outcome, judged, label_trust

# Kinds of rule are compared on at most this many rows, and on fewer where columns and classes make
# each row cost more than this many operations in all.
SEARCH_ROWS, SEARCH_OPERATIONS = 4000, 2e8
# Label weights follow the boundary that the sample draws, and blanks are filled as it says. So a
# large table with wrong labels or a mostly blank column is sampled again: up to this many times as
# many rows, and this many cells.
SAMPLE_GROWTH, SAMPLE_CELLS = 20, 600_000
# A table this many times its sample places the boundaries far more exactly than the sample can.
FAR_LARGER = 10


def fit_robustly(data: Dataset, recipe: Recipe) -> Found:
    blanks = "auto" if recipe.flexible is None else recipe.flexible.blanks
    shape = Shape(data, blanks, recipe.labels == "certain")
    design = Design.of(data.rows, data.groups)
    rows, fixed = data.rows if design is None else design.thinned, fixed_transforms(shape, recipe)
    candidates, notes = _candidates(shape, recipe)
    source = Source(shape, design, _sample(rows, shape, candidates), fixed)
    outcome, tried = best_outcome(source, candidates)
    several = len({candidate.scorer.form for candidate in candidates}) > 1
    choice = _choice(source, outcome, tried, several) if several or fixed is None else None

    if rows is data.rows and not rows.sampled and len(outcome.data.labels) == len(source.sample):
        weigh: Callable[[Block], Floats] = _cleaner(outcome, design)
        if rows.in_memory:
            weigh = Recorded(np.zeros(rows.n_rows))
            weigh.weights[outcome.data.given.index] = outcome.data.weights
    else:
        if (larger := _larger_sample(rows, outcome)) is not None:
            source = Source(shape, design, larger, outcome.data.transforms)
            outcome = best_outcome(source, [outcome.untuned])[0]
        outcome = _on_all_rows(outcome, data.rows, _cleaner(outcome, design))
        weigh = outcome.data.weigh()

    (candidate, log_densities), training = outcome.tuned, outcome.data
    scorer, folds, shaping = candidate.fit(training), source.folds, training.screen.columns
    given = training.given.values
    cells = given if len(shaping) == given.shape[1] else given[:, shaping]
    held_out = HeldOut(
        sample=folds.sample,
        log_densities=log_densities,
        distances=candidate.distances(training, scorer),
        weights=training.weights,
        mended=row_counts(training.repaired) > 0,
        cells=row_counts(cells == cells),
        worth=folds.worth * folds.balance,
        evidence=training.evidence,
        noise=Deferred.of(outcome.noise),
        listing=Deferred(
            partial(listing_of, log_densities, training.evidence, source.counts, cells, folds.units)
        ),
    )
    far_larger = design is None and rows.counts.sum() > FAR_LARGER * len(folds.sample)
    posteriors = outcome.posteriors(far_larger)
    sound = given[training.weights > 0]
    limits = with_ends(training.limits, training.screen.spread, shaping, sound, training.transforms)
    parts = training.transforms, scorer, posteriors, limits, shaping, weigh, held_out
    return Found(*parts, choice, notes)


def fixed_transforms(shape: Shape, recipe: Recipe) -> Transforms | None:
    """Those that the user asked for, or None if they are left to the fit."""
    if recipe.flexible is None:
        return Transforms()
    asked, data = recipe.flexible.transforms, shape.data
    if isinstance(asked, str) and asked == "auto":
        return None
    preparation = shape.preparation(data.rows.sample(), shape.wide)
    if acts_on_rows(asked) or (asked == "log" and shape.wide):
        return preparation.named(str(asked)).transforms
    first, values = preparation.start(False)
    if asked is None or asked == "none":
        return first
    return Transforms(first.steps + asked_steps(asked, data.schema, values))


def _candidates(shape: Shape, recipe: Recipe) -> tuple[list[Candidate], tuple[str, ...]]:
    """Those to try, and a sentence on each limit that has narrowed the search."""
    if recipe.flexible is None:
        shrinkage = "auto" if recipe.shrinkage is None else recipe.shrinkage
        settings = shrinkage, recipe.pooling, recipe.penalty_matrix(shape.data.rows.n_columns)
        return [(Quadratic if recipe.quadratic else Linear)(*settings)], ()
    form, every = recipe.flexible.form, [kind.of(shape) for kind in CANDIDATES]
    suited = [each for each in every if each.suits(shape)]
    if form == "auto":
        obstacles = {each: each.obstacle(shape, asked=False) for each in suited}
        notes = [
            f"No {each.scorer.form} rule was tried, since {why}."
            for each, why in obstacles.items()
            if why
        ]
        if shape.very_wide:
            notes.append("No richer form was tried, since the rows are too few for the columns.")
        return [each for each in suited if not obstacles[each]], tuple(notes)
    asked = [each for each in suited if each.scorer.form == form]
    asked = asked or [each for each in every if each.scorer.form == form]
    if (why := asked[0].obstacle(shape, asked=True)) is None:
        return asked, ()
    note = f"The form {form} was asked for, but {why}. The rule is {suited[0].scorer.form}."
    warn(note, stacklevel=6)
    return suited[:1], (note,)


def _sample(rows: Rows, shape: Shape, candidates: list[Candidate]) -> Block:
    """The standard sample or, where shapes are to be searched for, a larger one."""
    g, p = rows.n_classes, len(shape.shaping)
    if not rows.larger_than_sample or all(each.scorer.is_normal for each in candidates):
        return rows.sample()
    wanted = min(np.clip(SEARCH_OPERATIONS / (g * p * p), 15 * p, SEARCH_ROWS), SEARCH_SCORES / g)
    if rows.counts.sum() <= 1.25 * wanted:
        return rows.sample(np.inf)
    least = min(100, SEARCH_SCORES // g**2)
    return rows.sample(np.maximum(wanted * rows.counts / rows.counts.sum(), least))


def _larger_sample(rows: Rows, outcome: Outcome) -> Block | None:
    sample = outcome.data.given
    filled = 1 - np.isnan(sample.values).mean(axis=0).max()
    growth = SAMPLE_GROWTH / max(SAMPLE_GROWTH * filled * (outcome.weighed_by is None), 1)
    most = min(SAMPLE_CELLS / rows.n_columns, MOST_SCORES / rows.n_classes)
    growth = min(growth, most / len(sample))
    if growth <= 2 or rows.counts.sum() <= 2 * len(sample) or not outcome.untuned.scorer.is_normal:
        return None
    return rows.sample(growth * np.bincount(sample.labels))


def _cleaner(outcome: Outcome, design: Design | None) -> Cleaner:
    data, trust = outcome.data, None
    if outcome.weighed_by is not None:
        trust = partial(label_trust, outcome.tuned.candidate.fit(data), outcome.weighed_by.bare())
    return Cleaner(data.screen, data.reading, trust, None if design is None else design.balance)


def _on_all_rows(outcome: Outcome, rows: Rows, cleaner: Cleaner) -> Outcome:
    """With the whole table at hand, and with its own scores if the candidate has new ones."""
    transforms = outcome.data.transforms
    table = rows.changed(transforms.of_block) if transforms.steps else rows
    data = replace(outcome.data, table=(table, cleaner))
    tuned = outcome.untuned.retuned(data, outcome.tuned)
    if tuned is outcome.tuned:
        return outcome._replace(data=data)
    if outcome.weighed_by is None:
        return judged(outcome.untuned, tuned, data)
    noise = outcome.weighed_by.refitted(tuned.log_densities)
    return outcome._replace(tuned=tuned, data=data, noise=noise)


def _choice(source: Source, chosen: Outcome, tried: list[Outcome], several: bool) -> Choice | None:
    """What the search gained over a linear rule on the columns as they are, if one was tried."""
    if chosen.data.screen.diagonal:
        return None
    given, evidence = source.views[0], chosen.data.evidence
    linear = result = chosen.result()
    if chosen.untuned.scorer is not Linear.scorer or chosen.data.transforms is not given.transforms:
        linear = HeldOutResult.of(Linear().rough(given), evidence)
    forms = tuple(dict.fromkeys(each.untuned.scorer.form for each in tried))
    richest = None
    if tried[-1] is not chosen:
        richest = HeldOutResult.of(tried[-1].tuned.log_densities, evidence)
    rows = int(np.count_nonzero(evidence.weights))
    return Choice(rows, linear, result, forms * several, richest)
