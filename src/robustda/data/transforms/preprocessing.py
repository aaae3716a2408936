"""The ways of preprocessing a wide table: by name, and those worth trying."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.columns.spread import column_medians
from robustda.data.amounts import amount_columns, are_skewed
from robustda.data.schema import Schema
from robustda.data.spectra import Axis, axis_of
from robustda.data.transforms import Transforms
from robustda.data.transforms.step import Step
from robustda.data.transforms.undetected import Undetected
from robustda.data.transforms.whole_rows import (
    ByTotal,
    Despiked,
    Logs,
    Normalised,
    SavitzkyGolay,
    StandardNormalVariate,
    jumps,
)
from robustda.errors import InputError
from robustda.text.words import quote

FILTERS = ("smooth", "derivative1", "derivative2")
NAMES = ("log", "normalise", "snv", *FILTERS)
# A filter's window is this share of the spectrum, within these sizes: wider is less noisy, and
# blurs narrow peaks.
WINDOW_SHARE, WINDOWS = 0.04, (5, 25)
# A spike is this many times the jump that nine rows in ten stay under.
SPIKE = 10.0
# Counts have a median ratio if this many features are each in nine rows of ten.
EVER_PRESENT = 20
NORMALISE = ("normalise", "normalize")


def acts_on_rows(name: object) -> bool:
    """Whether a value of `transforms` names a step on whole rows."""
    words = re.split(r"[+:]", name) if isinstance(name, str) else []
    return any(word.strip().lower() in (*NAMES[1:], *NORMALISE) for word in words)


class Preprocessed(NamedTuple):
    """Some steps, and the training rows after them."""

    transforms: Transforms
    values: Floats

    def then(self, step: Step) -> Preprocessed:
        return Preprocessed(Transforms((*self.transforms.steps, step)), step.forward(self.values))


@dataclass(frozen=True, eq=False)
class Preparation:
    """A sample, and what is settled of it before any transform is tried.

    Attributes
    ----------
    low
        The columns in which a blank is below the limit of detection.
    reads
        The columns of sequencing counts, if the table is of those.
    """

    schema: Schema
    sample: Block
    low: Ints
    reads: Ints | None

    @cached_property
    def amounts(self) -> Ints:
        return amount_columns(self.schema, self.sample.values)

    @property
    def has_logs(self) -> bool:
        return self.reads is not None or 2 * len(self.amounts) > len(self.schema.profile_columns)

    @cached_property
    def normaliser(self) -> Normalised:
        values, columns = self.sample.values, self.amounts if self.reads is None else self.reads
        cells = values[:, _some(columns, "normalise")]
        typical = np.nan_to_num(column_medians(cells), posinf=0.0, neginf=0.0)
        if self.reads is None:
            return Normalised(columns, typical)
        # A ratio to a feature that is often absent would depend on the depth.
        if np.count_nonzero(present := (cells > 0).mean(axis=0) >= 0.9) >= EVER_PRESENT:
            return Normalised(columns, typical * present)
        return ByTotal(columns, np.nan_to_num(cells, posinf=0.0).clip(0).mean(axis=0))

    def start(self, normalised: bool) -> Preprocessed:
        """A row's dilution is judged by the cells that it has, so its blanks are filled after."""
        view = Preprocessed(Transforms(), self.sample.values)
        view = view.then(self.normaliser) if normalised else view
        return view.then(Undetected.under(view.values, self.low)) if len(self.low) else view

    def named(self, name: str) -> Preprocessed:
        """The steps of a name such as "snv+derivative1:11", each learnt on the last one's rows."""
        words = [word.strip() for word in name.lower().split("+")]
        view = self.start(first := words[0] in NORMALISE)
        for word in words[first:]:
            if word in NORMALISE:
                later = Preparation(
                    self.schema, self.sample.with_values(view.values), self.low, None
                )
                view = view.then(later.normaliser)
            elif word == "log":
                columns = _some(amount_columns(self.schema, view.values), word)
                view = view.then(_logs(columns, view.values))
            else:
                view = view.then(_spectral(word, axis_of(self.schema).columns))
        return view

    def offer_views(self, spectrum: Axis | None, leads: Callable[[Preprocessed], bool]) -> None:
        """Hand over the preprocessings to try, plainest first. `leads` says if one is best yet."""
        given = self.start(self.reads is not None)
        if spectrum is not None:
            columns = spectrum.columns
            leads(view := given.then(_despiked(columns, self.sample)))
            if leads(snv := view.then(StandardNormalVariate(columns))):
                view = snv
            del snv
            for name in FILTERS[1:]:
                leads(view.then(_spectral(name, columns)))
            return
        amounts = self.amounts if self.reads is None else self.reads
        if not (self.has_logs and are_skewed(self.sample.values, amounts)):
            leads(given)
        if self.has_logs:
            leads(given.then(_logs(amounts, given.values)))
            if self.reads is None:
                view = self.start(True)
                leads(view := view.then(_logs(amounts, view.values)))


def _some(columns: Ints, word: str) -> Ints:
    if not len(columns):
        raise InputError(
            f"The transform {word!r} needs columns of amounts, but all of these have negative "
            "values or only two. Leave it out."
        )
    return columns


def _logs(columns: Ints, values: Floats) -> Logs:
    run = values.take(columns, axis=1)
    return Logs(columns, np.where(run > 0, run, 1e300).min(axis=0) / 2)


def _spectral(word: str, columns: Ints) -> Step:
    name, _, size = word.partition(":")
    if word != "snv" and name not in FILTERS:
        raise InputError(
            f"There is no transform {quote(word)} of whole rows. Choose from {', '.join(NAMES)}, "
            "and join several with +."
        )
    if len(columns) < WINDOWS[0]:
        raise InputError(f"The transform {name!r} is for spectra of {WINDOWS[0]} or more columns.")
    if word == "snv":
        return StandardNormalVariate(columns)
    window = int(np.clip(int(WINDOW_SHARE * len(columns)) | 1, *WINDOWS))
    if size:
        window = int(size) if size.isdecimal() else 0
    if window not in range(3, len(columns) + 1, 2):
        raise InputError(
            f"The window in {quote(word)} must be an odd number of columns from 3 to "
            f"{len(columns)}, as in {name}:5."
        )
    return SavitzkyGolay(columns, FILTERS.index(name), window)


def _despiked(columns: Ints, block: Block) -> Despiked:
    run = block.values.take(columns, axis=1)
    sizes = np.nan_to_num(np.abs(jumps(run)), posinf=0.0)
    usual = np.sort(sizes, axis=0)[int(0.9 * (len(sizes) - 1))]
    # A sharp peak that only a small class has is no spike.
    for label in np.unique(block.labels):
        usual = np.maximum(usual, column_medians(sizes[block.labels == label]))
    # Along a slope the running median is the cell itself, so the jumps there say nothing.
    slope = np.abs(np.gradient(np.nan_to_num(column_medians(run), posinf=0.0, neginf=0.0)))
    usual = np.maximum(usual, np.maximum(slope, usual.mean()))
    return Despiked(columns, SPIKE * usual)
