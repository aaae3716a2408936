"""Finding a table's missing-value codes, or checking those that the user declares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from robustda.core.blocks import Block
from robustda.core.columns.piles import cut_off_piles
from robustda.data.dataset import Dataset
from robustda.data.schema import Schema, column_name
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.errors import InputError
from robustda.model.recipe import Missing, Recipe
from robustda.text.words import first_few, joined, quote, quoted

# A notice names this many columns. The model has them all.
NAMED_COLUMNS = 40


def without_codes(data: Dataset, recipe: Recipe) -> tuple[MissingCodes | None, Dataset]:
    """The codes that the recipe declares or the rows show, and the rows with those cells blank.

    Only a method that handles blanks itself looks for codes; the others keep textbook numbers.
    """
    if not isinstance(recipe.missing, str):
        pairs = _declared(recipe.missing, data.schema)
    elif recipe.missing != "auto":
        raise _refusal(recipe.missing)
    elif recipe.checked_method().blanks == "handled":
        pairs = cut_off_piles(data.rows.sample(), data.schema.number_columns)
    else:
        pairs = []
    if not pairs:
        return None, data
    columns, codes = zip(*pairs, strict=True)
    step = MissingCodes(np.array(columns, dtype=np.intp), np.array(codes, dtype=float))
    return step, data.with_rows(data.rows.changed(partial(blanked, step)))


def blanked(step: MissingCodes, block: Block) -> Block:
    return block.with_values(step.forward(block.values))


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
    numbers = {schema.encoded_names[j]: j for j in schema.number_columns.tolist()}
    if not isinstance(missing, Mapping):
        codes = _codes(missing)
        return [(j, code) for j in numbers.values() for code in codes]
    pairs = []
    for key, given in missing.items():
        name = column_name(key, schema)
        if name not in numbers:
            raise InputError(
                f"missing names {quote(key)}, which is not a column of numbers that the model "
                f"uses. Those are {quoted(numbers) or 'none'}."
            )
        pairs += [(numbers[name], code) for code in _codes(given)]
    return pairs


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
