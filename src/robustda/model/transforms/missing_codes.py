"""Values that stand for "not measured", as a step that makes them blank."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, Self

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.columns.piles import cut_off_piles
from robustda.errors import InputError
from robustda.model.dataset import Dataset
from robustda.model.fields import Fields
from robustda.model.recipe import Missing, Recipe
from robustda.model.schema import Schema
from robustda.model.transforms.step import Step
from robustda.text.words import first_few, joined, quote, quoted

# A notice names this many columns. The model has them all.
NAMED_COLUMNS = 40


@dataclass(frozen=True, eq=False)
class MissingCodes(Step):
    """Each of the encoded `columns` is blank where it holds the code beside it in `codes`."""

    kind = "missing codes"

    columns: Ints
    codes: Floats

    @cached_property
    def _layers(self) -> list[tuple[Ints, Floats]]:
        """The pairs, dealt into as few sets as have no column twice."""
        layers, left = [], np.arange(len(self.columns))
        while len(left):
            first = np.unique(self.columns[left], return_index=True)[1]
            layers.append((self.columns[left[first]], self.codes[left[first]]))
            left = np.delete(left, first)
        return layers

    def forward(self, values: Floats) -> Floats:
        for columns, codes in self._layers:
            line = np.full(values.shape[1], np.nan)
            line[columns] = codes
            # A code such as 99.9 is another number once it has been held in single precision.
            with np.errstate(over="ignore"):
                single = line.astype(np.float32)
            coded = values == line
            if (single[columns] != codes).any():
                coded |= values == single
            if coded.any():
                values = np.where(coded, np.nan, values)
        return values

    def by_column(self, names: Sequence[str]) -> dict[str, list[float]]:
        found: dict[str, list[float]] = {}
        for j, code in sorted(zip(self.columns.tolist(), self.codes.tolist(), strict=True)):
            found.setdefault(names[j], []).append(code)
        return found

    def saved(self) -> dict[str, Any]:
        return {"columns": self.columns, "codes": self.codes}

    @classmethod
    def restored(cls, fields: Fields, n_columns: int) -> Self:
        columns = fields.positions("columns", n_columns)
        return cls(columns, fields.array("codes", len(columns)))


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
    return step, Dataset(data.schema, data.classes, data.rows.changed(partial(blanked, step)))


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


def column_name(key: object, schema: Schema) -> str:
    """The columns of an array may be given by position."""
    return f"x{key}" if not schema.named and isinstance(key, int | np.integer) else str(key)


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
