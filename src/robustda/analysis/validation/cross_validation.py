"""Trying rules on held-out rows, with everything that they learn refitted in each fold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from robustda.analysis.diagnosis.suspects import sound_rows
from robustda.analysis.drift import drift_of
from robustda.analysis.measures.aim import Aim
from robustda.analysis.validation.fold_answers import FoldAnswers
from robustda.analysis.validation.fold_runner import FoldRunner
from robustda.analysis.validation.hit_ratios import Strata, Validation
from robustda.analysis.validation.intervals import Tested
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import (
    quietly,
)
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import Block
from robustda.core.deferred import Deferred
from robustda.core.rows import ArrayRows
from robustda.data.copies import as_cases
from robustda.data.dataset import Dataset
from robustda.data.table import Label
from robustda.errors import InputError
from robustda.heldout.splits import Splits, make_splits
from robustda.model.codes import without_codes
from robustda.model.fit import check_classes
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.progress import track
from robustda.text.words import counted, listed


def validate(
    data: Dataset, recipes: Mapping[str, Recipe], plan: Plan | None = None, detailed: bool = True
) -> Validation:
    """Score the recipes on the same held-out rows of a table in memory.

    If `detailed`, probabilities are kept, and the first recipe says which rows look sound. Any
    other recipe that fails is left out, with the reason.
    """
    plan, g = plan or Plan(), len(data.classes)
    check_classes(data)
    block = data.block if data.groups is not None else as_cases(data.block)
    if block is not data.block:
        data = data.with_rows(ArrayRows(block.values, block.labels, g, block.weights))
    splits = make_splits(block, plan.scheme, data.groups)
    measured = _measured(without_codes(data, next(iter(recipes.values())))[1].block.values)
    if not measured.all():
        tests = [kept for test in splits.tests if len(kept := test[measured[test]])]
        splits = replace(splits, tests=tests)
    rows, ends = np.concatenate(splits.tests), np.cumsum([len(test) for test in splits.tests])
    units = rows if splits.units is None else splits.units[rows]
    counts = data.rows.counts if plan.counts is None else plan.counts
    aim = Aim.of(next(iter(recipes.values())), data.classes.tolist(), counts, counts)
    if aim.event is not None:
        # The rarer class of one fold need not be that of the table.
        event = data.classes.tolist()[aim.event]
        recipes = {
            name: r if r.event is not None else replace(r, event=event)
            for name, r in recipes.items()
        }
    runner = FoldRunner(data, recipes, plan, block.labels[rows], detailed, aim.headline == "auc")
    runner.check()
    if plan.scheme.name == "loo" and data.groups is None and plan.select is None:
        for name in runner.recipes:
            runner.closed_form(name, rows, units)
    waiting = np.any([runner.answers[n].predicted[ends - 1] < 0 for n in runner.recipes], axis=0)
    for j in track(np.flatnonzero(waiting), "Validating"):
        test = splits.tests[j]
        places = np.arange(ends[j] - len(test), ends[j])
        with quietly():
            runner.fold(data.take(splits.training(test)), block.take(test).values, places)
    tested = Tested(
        block.index[rows], block.labels[rows], units, _weights(block, plan.counts)[rows], g
    )
    selected = {name: count / len(ends) for name, count in runner.selected.most_common()}
    return Validation(
        data.classes,
        splits.description,
        {
            name: runner.answers[name].score(name, tested, Deferred.of(runner.ok))
            for name in runner.recipes
        },
        runner.failures,
        _notes(data, plan, splits, selected) + _unmeasured(measured),
        selected if plan.select else None,
        _shared_priors([recipes[name] for name in runner.recipes], data.classes.tolist()),
        folds=runner.kept,
        aim=aim,
    )


def _measured(values: Floats) -> Mask:
    """The rows that have a cell. The others say nothing of how good a rule is."""
    measured = row_counts(~np.isnan(values)) > 0
    if not measured.any():
        raise InputError("No row has a measurement, so none can be tested. Check the columns.")
    return measured


def _unmeasured(measured: Mask) -> tuple[str, ...]:
    count = np.count_nonzero(~measured)
    if not count:
        return ()
    return (f"Left out of the hit ratio: {counted(int(count), 'row')} with no measurement.",)


def _weights(block: Block, counts: Floats | None) -> Floats:
    """The rows of the whole table that each row stands for."""
    labels, weights = block.labels, block.weights_or_ones
    if counts is None:
        return weights
    return weights * counts[labels] / np.maximum(np.bincount(labels, weights), 1e-300)[labels]


def _shared_priors(recipes: Iterable[Recipe], classes: list[Label]) -> Floats | None:
    """The priors, if the user gave the same to every rule."""
    first, *others = (recipe.prior_vector(classes) for recipe in recipes)
    if first is None or any(other is None or (other != first).any() for other in others):
        return None
    return first


def _notes(
    data: Dataset, plan: Plan, splits: Splits, selected: dict[str, float]
) -> tuple[str, ...]:
    notes, labels = [], data.block.labels
    if plan.select:
        notes.append("Each fold chose its own columns.")
    if (steady := sum(share == 1 for share in selected.values())) < len(selected):
        notes.append(
            f"The folds chose different columns: {len(selected):,} in all, of which "
            f"{steady or 'none'} in every fold."
        )
    if splits.copies is not None:
        extra = counted(splits.n_rows - splits.copies.max() - 1, "duplicate row")
        notes.append(f"No row was tested by a rule that had seen its copy ({extra}).")
    units = data.rows.sizes
    if splits.units is not None:
        pairs = np.unique(splits.units * len(units) + labels)
        units = np.bincount(pairs % len(units))
    if (units == 1).any():
        what = "row" if data.groups is None else "group"
        notes.append(
            f"A class of one {what} cannot be learnt and tested at once, so it scores no hit: "
            f"{listed(data.classes[units == 1])}."
        )
    return tuple(notes)


def assess(
    models: Mapping[str, Model],
    test: Block,
    description: str,
    counts: Floats | None = None,
    groups: Ints | None = None,
    strata: Strata | None = None,
) -> Validation:
    """Score fitted models, the chosen one first, on a separate table. Labels of -1 are none."""
    lead, given = next(iter(models.values())), test.values
    g, scores = len(lead.classes), {}
    test = Block(test.values, test.labels, test.weights)
    if not (labelled := test.labels >= 0).any():
        raise InputError("No test row has one of the model's classes as its label.")
    test = test if labelled.all() else test.take(labelled)
    test = test if groups is not None else as_cases(test)
    measured = _measured(lead.transforms.of_codes().forward(test.values))
    weights = _weights(test, counts)[measured]
    test = test if measured.all() else test.take(measured)
    units = rows = np.arange(len(test))
    if groups is not None:
        own = groups[test.index]
        units = np.where(own < 0, groups.max() + 1 + rows, own)
    tested = Tested(test.index, test.labels, units, weights, g)
    ok = Deferred(partial(sound_rows, lead, test.values))
    for name, model in models.items():
        answers = FoldAnswers(test.labels, g, detailed=True)
        with quietly():
            answers.ask(model, test.values, rows, np.arange(g))
        scores[name] = answers.score(name, tested, ok)
    recipes, classes = [model.settings.recipe for model in models.values()], lead.classes.tolist()
    return Validation(
        lead.classes,
        description,
        scores,
        notes=_unmeasured(measured),
        priors=_shared_priors(recipes, classes),
        aim=Aim.of(
            recipes[0], classes, lead.counts, np.bincount(test.labels, weights, g).astype(float)
        ),
        strata=strata,
        shifts=Deferred(partial(drift_of, lead, given)),
    )
