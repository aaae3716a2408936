"""The cells that are no measurement: missing-value codes, and values outside a valid range."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from robustda.core.columns.piles import cut_off_piles
from robustda.data.dataset import Dataset
from robustda.data.schema import Schema, number_columns_named
from robustda.data.transforms import Step, Transforms
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.data.transforms.valid_ranges import OPEN, ValidRanges
from robustda.errors import InputError
from robustda.model.recipe import Missing, Ranges, Recipe
from robustda.text.words import first_few, joined, quote

# A notice names this many columns. The model has them all.
NAMED_COLUMNS = 40


def without_codes(data: Dataset, recipe: Recipe) -> tuple[Transforms, Dataset]:
    """The steps that blank codes and invalid cells, and the table as the recipe declares it.

    Only a method that handles blanks itself looks for codes; the others keep textbook numbers.
    """
    if recipe.covariates:
        data = data.with_rows(data.rows, data.schema.with_covariates(recipe.covariates))
    ranges = _valid_ranges(recipe.ranges, data.schema)
    if not isinstance(recipe.missing, str):
        pairs = _declared(recipe.missing, data.schema)
    elif recipe.missing != "auto":
        raise _refusal(recipe.missing)
    elif recipe.checked_method().blanks == "handled":
        pairs = cut_off_piles(data.rows.sample(), data.schema.number_columns)
        pairs = [pair for pair in pairs if not _declared_valid(ranges, *pair)]
    else:
        pairs = []
    steps: list[Step] = [] if ranges is None else [ranges]
    if pairs:
        columns, codes = zip(*pairs, strict=True)
        steps.insert(0, MissingCodes(np.array(columns, np.intp), np.array(codes, float)))
    first = Transforms(tuple(steps))
    return first, data.with_rows(data.rows.changed(first.of_block)) if steps else data


def _valid_ranges(ranges: Ranges, schema: Schema) -> ValidRanges | None:
    if ranges is not None and not isinstance(ranges, Mapping):
        raise InputError(f"ranges must be a dict such as {{column: (0, 120)}}. It is {ranges!r}.")
    if not ranges:
        return None
    bounds = []
    for key, pair in ranges.items():
        try:
            low, high = pair
            bounds.append(
                [float(-OPEN if low is None else low), float(OPEN if high is None else high)]
            )
        except (TypeError, ValueError):
            raise InputError(
                f"The range of {quote(key)} must be two numbers, with None for an open end. It is "
                f"{pair!r}."
            ) from None
        if not bounds[-1][0] < bounds[-1][1]:
            raise InputError(f"The range of {quote(key)} must rise, but runs from {low} to {high}.")
    columns = np.array(number_columns_named(ranges, schema, "ranges"))
    return ValidRanges(columns, np.transpose(bounds).clip(-OPEN, OPEN))


def _declared_valid(ranges: ValidRanges | None, column: int, value: float) -> bool:
    """An open end says nothing of a value such as 999."""
    if ranges is None:
        return False
    low, high = ranges.bounds[:, ranges.columns == column]
    return bool(((low <= value) & (value <= high) & ((high if value > 0 else -low) < OPEN)).any())


def code_notices(codes: Mapping[str, Sequence[float]]) -> list[str]:
    """Sentences that name each column with a recognised code once."""
    columns: dict[tuple[float, ...], list[str]] = {}
    for name, own in codes.items():
        columns.setdefault(tuple(own), []).append(name)
    return first_few(
        [
            f'Taken for "not measured", and treated as blank: {joined(f"{c:.10g}" for c in own)} '
            f"in {joined(map(quote, names), NAMED_COLUMNS)}. If these values are real, use "
            "--missing none (in Python, missing=None)."
            for own, names in columns.items()
        ]
    )


def _declared(missing: Missing, schema: Schema) -> list[tuple[int, float]]:
    if missing is None:
        return []
    if not isinstance(missing, Mapping):
        return [(j, code) for code in _codes(missing) for j in schema.number_columns.tolist()]
    columns = zip(number_columns_named(missing, schema, "missing"), missing.values(), strict=True)
    return [(j, code) for j, given in columns for code in _codes(given)]


def _codes(given: Any) -> list[float]:
    codes = list(given) if isinstance(given, list | tuple | set | np.ndarray) else [given]
    if not all(isinstance(code, Real) and np.isfinite(float(code)) for code in codes):
        raise _refusal(given)
    return sorted({float(code) for code in codes})


def _refusal(given: object) -> InputError:
    return InputError(
        'missing must be "auto", None, a number, a list of numbers, or a dict of those by column. '
        f"It has {given!r}."
    )
