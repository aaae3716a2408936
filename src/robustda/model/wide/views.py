"""The ways of preprocessing a wide table: by name, and those worth trying."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.rows import Block
from robustda.errors import InputError
from robustda.model.schema import Schema
from robustda.model.transforms import Transforms
from robustda.model.transforms.step import Step
from robustda.model.transforms.whole_rows import (
    Despiked,
    Logs,
    Normalised,
    SavitzkyGolay,
    StandardNormalVariate,
    jumps,
)
from robustda.model.wide.spectra import Axis, axis_of, column_medians, number_columns
from robustda.text.words import quote

FILTERS = ("smooth", "derivative1", "derivative2")
NAMES = ("log", "normalise", "snv", *FILTERS)
SPECTRAL_VIEWS = ("snv", "derivative1", "derivative2", "snv+derivative1", "snv+derivative2")
# A filter's window is this share of the spectrum, within these sizes: wider is less noisy, and
# blurs narrow peaks.
WINDOW_SHARE, WINDOWS = 0.04, (5, 25)
# A spike is this many times the jump that nine rows in ten stay under.
SPIKE = 10.0
# Amounts are never negative, but this share of a column may be codes or slips.
STRAY_NEGATIVES = 0.1


def acts_on_rows(name: object) -> bool:
    """Whether a value of `transforms` names a step that only the wide search knows."""
    words = re.split(r"[+:]", name) if isinstance(name, str) else []
    return any(word.strip().lower() in (*NAMES[1:], "normalize") for word in words)


def named_view(name: str, schema: Schema, values: Floats) -> Transforms:
    """The steps of a name such as "snv+derivative1:11", each learnt on the output of the last."""
    steps: list[Step] = []
    for word in name.lower().split("+"):
        if steps:
            values = steps[-1].forward(values)
        steps.append(_step(word.strip(), schema, values))
    return Transforms(tuple(steps))


def views(schema: Schema, block: Block, spectrum: Axis | None) -> Iterator[Transforms]:
    """The preprocessings to try, the plainest first."""
    if spectrum is not None:
        despiked = _despiked(spectrum.columns, block)
        yield Transforms((despiked,))
        for name in SPECTRAL_VIEWS:
            words = name.split("+")
            yield Transforms((despiked, *(_spectral(word, spectrum.columns) for word in words)))
        return
    yield Transforms()
    if 2 * len(_amounts(schema, block.values)) > len(number_columns(schema)):
        yield named_view("log", schema, block.values)
        yield named_view("normalise+log", schema, block.values)


def _step(word: str, schema: Schema, values: Floats) -> Step:
    if word not in ("log", "normalise", "normalize"):
        return _spectral(word, axis_of(schema).columns)
    columns = _amounts(schema, values)
    if not len(columns):
        raise InputError(
            f"The transform {word!r} needs columns of amounts, but all of these have negative "
            "values or only two. Leave it out."
        )
    run = values.take(columns, axis=1)
    if word != "log":
        return Normalised(columns, np.nan_to_num(column_medians(run), posinf=0.0))
    return Logs(columns, np.min(run, axis=0, where=run > 0, initial=1e300) / 2)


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
    numbers = number_columns(schema)
    if 2 * np.count_nonzero(positive[numbers]) <= len(numbers):
        positive &= ~(values < 0).any(axis=0)
    return numbers[(between & positive)[numbers]]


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
