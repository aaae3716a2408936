"""What a fit finds, and the model that is made of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from robustda.candidates.base import Scorer
from robustda.cleaning.fading import over_valid_ranges
from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.columns.limits import Limits
from robustda.core.deferred import Deferred
from robustda.core.roc import Roc
from robustda.data.baseline import Baseline
from robustda.data.dataset import Dataset
from robustda.data.transforms import Transforms
from robustda.data.transforms.valid_ranges import ValidRanges
from robustda.heldout.posteriors import Posteriors
from robustda.heldout.record.record import TrackRecord
from robustda.heldout.rows import HeldOut
from robustda.model.absences import absence_shifts
from robustda.model.checks.learning import learn_checks
from robustda.model.choice import Choice
from robustda.model.model import Model
from robustda.model.recipe import YOUDEN, Recipe
from robustda.model.settings import Settings


class Found(NamedTuple):
    """`Model`'s fields, but `weigh` takes transformed rows and the priors are the data's."""

    transforms: Transforms
    scorer: Scorer
    posteriors: Posteriors
    limits: Limits | None
    shaping: Ints
    weigh: Callable[[Block], Floats]
    held_out: HeldOut
    choice: Choice | None = None
    notes: tuple[str, ...] = ()

    def model(self, data: Dataset, recipe: Recipe, first: Transforms) -> Model:
        """`first` are the steps that the data have been through already."""
        labels, posteriors = data.classes.tolist(), self.posteriors
        held_out = self.held_out
        if recipe.labels == "certain":
            held_out = held_out.with_certain_labels()
        if (priors := recipe.prior_vector(labels)) is not None:
            posteriors = replace(posteriors, priors=priors)
        bare = Model(
            schema=data.schema,
            classes=data.classes,
            counts=data.rows.counts,
            settings=Settings.of(recipe, data.n_groups, self.notes),
            transforms=Transforms(),
            scorer=self.scorer,
            posteriors=posteriors,
            costs=recipe.cost_matrix(labels),
            limits=over_valid_ranges(self.limits, first.find(ValidRanges), self.transforms),
            shaping=self.shaping,
            weigh=self.weigh,
            choice=self.choice,
        ).behind(Transforms(first.steps + self.transforms.steps))
        bare = replace(bare, absences=Deferred(partial(absence_shifts, bare, held_out)))
        checks = Deferred(partial(learn_checks, bare, held_out))
        worth = (data.n_groups or data.rows.n_rows) / data.rows.n_rows
        baseline = Deferred(partial(_baseline, bare, held_out.sample, worth))
        return replace(
            with_record(bare, held_out), checks=checks, held_out=held_out, baseline=baseline
        )


def _baseline(model: Model, sample: Block, worth: float) -> Baseline:
    measured = model.transforms.as_measured().of_block(sample)
    used = np.where(model.as_used(sample.values)[1], np.nan, sample.values)
    return Baseline.of(model.schema, measured, model.counts, worth, used)


def with_record(model: Model, held_out: HeldOut) -> Model:
    """With what follows from the held-out rows' scores: the track record, and any threshold."""
    parts, threshold = (
        (held_out, model.posteriors, model.counts, len(model.shaping)),
        model.settings.recipe.threshold,
    )
    if threshold == YOUDEN:
        chances = model.chances(model.posteriors.scores(held_out.log_densities.copy()))
        cut = Roc(chances[model.event], held_out.labels == model.event, held_out.worth).youden
        threshold = min(max(cut, 1e-12), 1 - 1e-12)
    record = Deferred(partial(TrackRecord.of, *parts))
    return replace(
        model, any_record=record, threshold=None if threshold is None else float(threshold)
    )
