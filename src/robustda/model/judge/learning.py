"""Making a model's judge from the fit's sample, when it is first needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.classes import scored_rows
from robustda.core.distance_tail import tail_of
from robustda.core.estimate import full_weight
from robustda.core.rows import ArrayRows, Block
from robustda.core.spread import tie_slack
from robustda.core.threads import one_blas_thread
from robustda.errors import InputError, muted
from robustda.model.certainty.record import one_against_rest
from robustda.model.dataset import Dataset
from robustda.model.flexible import MOST_SHAPE_CELLS
from robustda.model.judge.cells import learn_cells
from robustda.model.judge.judge import MISFIT, Judge
from robustda.model.judge.labels import label_judge
from robustda.model.judge.marks import Marks, guessable
from robustda.model.judge.subgroups import find_subgroups
from robustda.model.model import Model
from robustda.model.posteriors import HeldOut
from robustda.model.recipe import Flexible, Recipe
from robustda.model.transforms import Transforms
from robustda.model.transforms.missing_codes import MissingCodes
from robustda.model.wide import suits
from robustda.progress import listening
from robustda.text.digits import rounded

# A mixture ranks wrong labels best, even where a plain rule predicts as well. But it is slower, so
# past this many rows it must earn its place; and it takes p x p numbers for each class in the
# model file, so past this many of those the judge is linear.
MIXTURE_ROWS, MIXTURE_CELLS = 10_000, 100_000
# With fewer rows there is nothing to choose a description by.
LEAST_ROWS = 20
# A row is marked if holding it out moves its label's probability by this much, or its p-value
# by this share. Less keeps more marks in the model file.
LABEL_CHANGE, P_CHANGE = 0.02, 0.3
# These methods give the distances of their textbooks.
TEXTBOOK = ("classical", "reweighted")

FitFunction = Callable[[Dataset, Recipe], Model]


def with_judge(model: Model, sample: Block, fit: FitFunction) -> Model:
    """The model, ready to learn its judge. In the sample, missing-value codes are blank."""
    return replace(model, judging=Judging(model, sample, fit))


class Judging:
    """Holds the sample until the judge is asked for."""

    def __init__(self, model: Model, sample: Block, fit: FitFunction) -> None:
        self._model, self._fit = model, fit
        self._sample = sample.take(scored_rows(sample.labels, len(model.classes), least=2))
        self._thinned = len(self._sample) < len(sample)

    @cached_property
    def judge(self) -> Judge:
        with one_blas_thread(), np.errstate(all="ignore"), muted(), listening(None):
            described = self._described()
            return _learnt(described or self._model, self._model, self._sample, whole=True)

    @property
    def quick(self) -> Judge:
        with one_blas_thread(), np.errstate(all="ignore"):
            return _learnt(self._model, self._model, self._sample, whole=False)

    def _described(self) -> Model | None:
        """A flexible fit to the sample, or None if the model itself is the one to judge by."""
        model, sample, g = self._model, self._sample, len(self._model.classes)
        rows = ArrayRows(sample.values, sample.labels, g)
        if model.settings.method in TEXTBOOK or len(sample) < LEAST_ROWS or not rows.sizes.all():
            return None
        if self._thinned:
            return None
        data, form = Dataset(model.schema, model.classes, rows), "mixture"
        if suits(data, "auto"):
            form = "auto"
        elif g * rows.n_columns**2 > MOST_SHAPE_CELLS:
            return None
        elif g * rows.n_columns**2 > MIXTURE_CELLS:
            form = "linear"
        elif model.counts.sum() > MIXTURE_ROWS:
            form = "auto"
        asked, transforms = model.settings.recipe.flexible, "auto"
        if asked is not None and asked.transforms not in (None, "none"):
            if model.form == "mixture" or (form != "mixture" and asked.form in ("auto", form)):
                return None
            transforms = asked.transforms
        try:
            found = self._fit(data, Recipe(missing=None, flexible=Flexible(form, transforms)))
        except InputError:
            return None
        if found.held_out is None or not np.isfinite(found.held_out.log_densities).all():
            return None
        codes = (step for step in model.transforms.steps if isinstance(step, MissingCodes))
        return found.behind(Transforms(tuple(codes)))


def _learnt(described: Model, rule: Model, sample: Block, whole: bool) -> Judge:
    """Short of `whole`, only what judges rows without labels is learnt."""
    held, g, labels = described.held_out, len(rule.classes), sample.labels
    assert held is not None
    values = described.transforms.forward(sample.values)
    bare = replace(
        described, weigh=full_weight, held_out=None, saved_record=None, choice=None, judging=None
    )
    if bare.form == "mixture":
        slack = tie_slack(Block(values, labels), g)
        bare = replace(bare, tail=replace(bare.tail, slack=slack))
    judge = label_judge(bare, held, rule.counts) if whole else Judge.unlearnt(bare)
    judge, blank = replace(judge, worth=_worth(bare)), np.isnan(values)
    nearest = judge.distances(values, blank).min(axis=0)
    positions = sample.index if described is rule else np.arange(len(sample))
    here, there = np.intersect1d(positions, held.positions, return_indices=True)[1:]
    # One row has no pull on a fit to many more than were held out.
    pulls = described.counts.sum() < 2 * len(held.labels)
    weights = 1.0 * (judge.p_values(nearest, blank) >= MISFIT)
    weights[here], stretch = held.weights[there], np.ones(len(sample))
    if bare.settings.method not in TEXTBOOK:
        if pulls:
            # Held-out distances have no slack for ties.
            plain = bare.densities.distances(values[here], blank[here]).min(axis=0)
            stretch[here] = np.nan_to_num(held.distances[:, there].min(axis=0) / plain, posinf=1.0)
            stretch = np.maximum(stretch, 1)
        judge = _with_tail(judge, nearest * stretch, blank, weights)
    sound = judge.p_values(nearest * stretch, blank) >= MISFIT
    if whole:
        scores = judge.scores(values)
        if pulls and not guessable(sample.values):
            seen = blank[here], nearest[here], stretch[here], scores[:, here]
            judge = replace(judge, marks=_marks(judge, held, there, *seen))
        judge.hold_out(nearest, scores)
        right, other = judge.label_probabilities(scores, labels)
        moved = sound & (right < judge.doubt)
        labels = np.where(moved & ~_whole_class(moved, labels), other, labels)
        subgroups, members = find_subgroups(_sorted(sample, labels), g, judge.cells.numeric)
        judge = replace(judge, subgroups=subgroups)
        sound &= ~np.isin(sample.index, members)
    else:
        sound &= weights >= 0.5
    sound |= _whole_class(~sound, labels)
    rows = _sorted(sample.take(sound), labels[sound])
    return replace(judge, cells=learn_cells(judge.model, rows))


def _whole_class(marked: Mask, labels: Ints) -> Mask:
    """The rows of the classes in which every row is marked."""
    return (np.bincount(labels, ~marked) == 0)[labels]


def _sorted(rows: Block, labels: Ints) -> Block:
    return Block(rows.values, labels, None, rows.index).take(np.argsort(labels, kind="stable"))


def _worth(model: Model) -> Floats:
    """The share of each column's variance, given the others, that is not slack."""
    scatter = model.densities.normal.with_slack(model.tail.slack).pooled
    return rounded(np.clip(1 - model.tail.slack * scatter.precisions, 0, 1), 3)


def _with_tail(judge: Judge, distances: Floats, blank: Mask, weights: Floats) -> Judge:
    complete = judge.as_complete(distances, blank)
    seen = ~blank.all(axis=1) & np.isfinite(complete)
    if not seen.any():
        return judge
    tail = tail_of(complete[seen], weights[seen], judge.model.tail.slack)
    return replace(judge, model=replace(judge.model, tail=tail))


def _marks(
    judge: Judge,
    held: HeldOut,
    rows: Ints,
    blank: Mask,
    nearest: Floats,
    stretch: Floats,
    scores: Floats,
) -> Marks:
    """For those of the held-out rows that vouch for themselves enough to matter."""
    labels = held.labels[rows]
    held_scores = judge.model.posteriors.scores(held.log_densities[:, rows])
    own = labels, np.arange(len(rows))
    shift = one_against_rest(held_scores)[own] - one_against_rest(scores)[own]
    seen, unseen = (judge.label_probabilities(s, labels)[0] for s in (scores, held_scores))
    before, after = (judge.p_values(d, blank) for d in (nearest, nearest * stretch))
    marked = (np.abs(seen - unseen) > LABEL_CHANGE) | (after < (1 - P_CHANGE) * before)
    return Marks.of(nearest[marked], labels[marked], shift[marked], stretch[marked])
