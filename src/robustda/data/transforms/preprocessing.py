"""The ways of preprocessing a wide table: by name, and those worth trying."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.columns.spread import column_medians
from robustda.data.schema import Schema
from robustda.data.spectra import Axis, axis_of
from robustda.data.transforms import Transforms
from robustda.data.transforms.step import Step
from robustda.data.transforms.whole_rows import (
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
# Amounts are never negative, but this share of a column may be codes or slips.
STRAY_NEGATIVES = 0.1
# Amounts whose upper decile lies this many times further from the median than the lower one are
# always logged, or else their real tails would pass for dirt. So many columns are enough to tell.
SKEW, SKEW_COLUMNS = 1.6, 500


def acts_on_rows(name: object) -> bool:
    """Whether a value of `transforms` names a step on whole rows."""
    words = re.split(r"[+:]", name) if isinstance(name, str) else []
    return any(word.strip().lower() in (*NAMES[1:], "normalize") for word in words)


class Preprocessed(NamedTuple):
    """Some steps, and the training rows after them."""

    transforms: Transforms
    values: Floats

    def then(self, step: Step) -> Preprocessed:
        return Preprocessed(Transforms((*self.transforms.steps, step)), step.forward(self.values))


def named_view(name: str, schema: Schema, values: Floats) -> Transforms:
    """The steps of a name such as "snv+derivative1:11", each learnt on the output of the last."""
    view = Preprocessed(Transforms(), values)
    for word in name.lower().split("+"):
        view = view.then(_step(word.strip(), schema, view.values))
    return view.transforms


def offer_views(
    schema: Schema, block: Block, spectrum: Axis | None, leads: Callable[[Preprocessed], bool]
) -> None:
    """Hand over the preprocessings to try, plainest first. `leads` says if one is the best yet."""
    given = Preprocessed(Transforms(), block.values)
    if spectrum is not None:
        columns = spectrum.columns
        leads(view := given.then(_despiked(columns, block)))
        if leads(snv := view.then(StandardNormalVariate(columns))):
            view = snv
        del snv
        for name in FILTERS[1:]:
            leads(view.then(_spectral(name, columns)))
        return
    amounts = _amounts(schema, block.values)
    has_logs = 2 * len(amounts) > len(schema.number_columns)
    if not (has_logs and _skewed(block.values[:, amounts[:: len(amounts) // SKEW_COLUMNS + 1]])):
        leads(given)
    if has_logs:
        leads(given.then(_logs(amounts, given.values)))
        view = given.then(_normalised(amounts, given.values))
        leads(view := view.then(_logs(amounts, view.values)))


def _step(word: str, schema: Schema, values: Floats) -> Step:
    if word not in ("log", "normalise", "normalize"):
        return _spectral(word, axis_of(schema).columns)
    columns = _amounts(schema, values)
    if not len(columns):
        raise InputError(
            f"The transform {word!r} needs columns of amounts, but all of these have negative "
            "values or only two. Leave it out."
        )
    return _logs(columns, values) if word == "log" else _normalised(columns, values)


def _logs(columns: Ints, values: Floats) -> Logs:
    run = values.take(columns, axis=1)
    return Logs(columns, np.where(run > 0, run, 1e300).min(axis=0) / 2)


def _normalised(columns: Ints, values: Floats) -> Normalised:
    typical = column_medians(values.take(columns, axis=1))
    return Normalised(columns, np.nan_to_num(typical, posinf=0.0, neginf=0.0))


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


def _amounts(schema: Schema, values: Floats) -> Ints:
    """The number columns that have logs: not negative, and more than a yes or no."""
    top = np.fmax.reduce(values, axis=0)
    between = ((values > 0) & (values < top)).any(axis=0)
    positive = (values < 0).mean(axis=0) <= STRAY_NEGATIVES
    numbers = schema.number_columns
    if 2 * np.count_nonzero(positive[numbers]) <= len(numbers):
        positive &= ~(values < 0).any(axis=0)
    return numbers[(between & positive)[numbers]]


def _skewed(values: Floats) -> bool:
    """Whether the usual column reaches much further above its median than below."""
    ordered = np.sort(values, axis=0)
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    places = np.outer([0.1, 0.5, 0.9], last).round().astype(np.intp)
    low, median, high = np.take_along_axis(ordered, places, axis=0)
    return bool(np.mean(high - median > SKEW * (median - low)) > 0.5)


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
