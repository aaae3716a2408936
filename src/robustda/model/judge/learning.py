"""Making a model's judge from the fit's sample, when it is first needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.classes import scored_rows
from robustda.core.columns.spread import tie_slack
from robustda.core.distance_tail import tail_of
from robustda.core.estimate import full_weight
from robustda.core.rows import ArrayRows
from robustda.core.threads import one_blas_thread
from robustda.data.dataset import Dataset
from robustda.data.transforms import Transforms
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.errors import InputError, muted
from robustda.model.certainty.record import one_against_rest
from robustda.model.flexible import MOST_SHAPE_CELLS
from robustda.model.judge.cell_learning import learn_cells
from robustda.model.judge.judge import MISFIT, Judge
from robustda.model.judge.labels import label_judge
from robustda.model.judge.marks import Marks, guessable
from robustda.model.judge.subgroups import find_subgroups
from robustda.model.model import Model
from robustda.model.posteriors import HeldOut
from robustda.model.recipe import Flexible, Recipe
from robustda.model.wide import suits
from robustda.progress import listening
from robustda.text.digits import rounded

# A mixture often ranks wrong labels best, even where a plain rule predicts as well. But it is
# slower, so past this many rows it must predict better; and it takes p x p numbers for each class
# in the model file, so past this many of those the judge is linear.
MIXTURE_ROWS, MIXTURE_CELLS = 10_000, 100_000
# Past this many rows, a rule that was chosen for its speed gets a linear judge, with transforms.
LINEAR_ROWS = 100_000
# A mixture can learn wrong labels by heart, so it must beat a plain fit by this much log loss.
PLAINNESS = 1.0
# With fewer rows there is nothing to choose a description by.
LEAST_ROWS = 20
# A row is marked if holding it out moves its label's probability by this much, or its p-value
# by this share. Less keeps more marks.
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
        counts = self._model.counts
        with one_blas_thread(), np.errstate(all="ignore"), muted(), listening(None):
            fits = self._descriptions()
            tried = [label_judge(fit, _telling(fit, counts), counts) for fit in fits]
            best = int(np.argmin([loss + PLAINNESS * k for k, (_, loss) in enumerate(tried)]))
            return _learnt(tried[best][0], self._sample, fits[best] is self._model, whole=True)

    @property
    def quick(self) -> Judge:
        """The model itself, ready for rows without labels."""
        with one_blas_thread(), np.errstate(all="ignore"):
            return _learnt(Judge.unlearnt(self._model), self._sample, own=True, whole=False)

    def _descriptions(self) -> list[Model]:
        """The fits that may judge, plainest first. The model itself serves where it can."""
        model, sample, g = self._model, self._sample, len(self._model.classes)
        rows = ArrayRows(sample.values, sample.labels, g)
        if model.settings.method in TEXTBOOK or len(sample) < LEAST_ROWS or not rows.sizes.all():
            return [model]
        if self._thinned:
            return [model]
        data, cells = Dataset(model.schema, model.classes, rows), g * rows.n_columns**2
        plain = model.settings.recipe.flexible is None
        if suits(data, "auto"):
            forms = ["auto"]
        elif cells > MOST_SHAPE_CELLS:
            return [model]
        elif cells > MIXTURE_CELLS or (plain and model.counts.sum() > LINEAR_ROWS):
            forms = ["linear"]
        else:
            forms = ["auto"] if model.counts.sum() > MIXTURE_ROWS else ["linear", "mixture"]
        asked, transforms = model.settings.recipe.flexible, None
        if asked is not None and asked.transforms not in (None, "none"):
            transforms = asked.transforms
        fits = []
        for form in forms:
            chosen = len(forms) == 1 and asked is not None and asked.form == "auto"
            alike = (model.form == "mixture") == (form == "mixture")
            own = transforms is not None and (chosen or alike)
            fits.append(model if own else self._fitted(data, Flexible(form, transforms or "auto")))
        return [fit for fit in fits if fit is not None] or [model]

    def _fitted(self, data: Dataset, flexible: Flexible) -> Model | None:
        try:
            found = self._fit(data, Recipe(missing=None, flexible=flexible))
        except InputError:
            return None
        if not np.isfinite(_held_out(found).log_densities).all():
            return None
        codes = (step for step in self._model.transforms.steps if isinstance(step, MissingCodes))
        return found.behind(Transforms(tuple(codes)))


def _held_out(model: Model) -> HeldOut:
    assert model.held_out is not None
    return model.held_out


def _telling(model: Model, counts: Floats) -> HeldOut:
    """The held-out rows that speak of the labels.

    On a very large table no mixture takes in a subgroup, whose rows would pass for wrong labels.
    """
    held = _held_out(model)
    if counts.sum() <= LINEAR_ROWS:
        return held
    fits = model.tail.p_values(held.distances.min(axis=0), held.cells) >= MISFIT
    return held._replace(cells=held.cells * fits) if fits.mean() > 0.5 else held


def _learnt(judge: Judge, sample: Block, own: bool, whole: bool) -> Judge:
    """The judge with its tail and cells and, if `whole`, its marks and subgroups.

    Unless its fit is the model's `own`, it was made from the sample alone.
    """
    described, labels = judge.model, sample.labels
    held, g = _held_out(described), len(described.classes)
    values = described.transforms.forward(sample.values)
    bare = replace(
        described, weigh=full_weight, held_out=None, saved_record=None, choice=None, judging=None
    )
    if bare.form == "mixture":
        slack = tie_slack(Block(values, labels), g)
        bare = replace(bare, tail=replace(bare.tail, slack=slack))
    judge, blank = replace(judge, model=bare, worth=_worth(bare)), np.isnan(values)
    nearest = judge.distances(values, blank).min(axis=0)
    positions = sample.index if own else np.arange(len(sample))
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
