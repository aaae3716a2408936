"""Conditions on rows, such as kind!=QC or year>=2020. They are parsed, and never run as code."""

from __future__ import annotations

import csv
import operator
import re
from collections.abc import Collection
from typing import NamedTuple

from robustda.errors import InputError
from robustda.files.cells import PLAIN, is_number, read_cell
from robustda.text.spelling import fold, tidy_label
from robustda.text.words import quote, quoted

_FORM = re.compile(r'\s*(?:"([^"]+)"|(.+?))\s*(!=|<=|>=|==?|<|>)\s*(\S.*)')
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def cell_key(text: str) -> str | float:
    """What two spellings of a value share: its number, or its text in any letter case."""
    value, kind = read_cell(text)
    return value if kind >= PLAIN else fold(tidy_label(text))


class Condition(NamedTuple):
    text: str
    column: str
    sign: str
    values: tuple[str, ...]

    @staticmethod
    def parse(text: str) -> Condition:
        if (found := _FORM.fullmatch(text)) is None:
            raise InputError(
                f"{quote(text)} is not a condition. Write COLUMN=A,B or COLUMN!=A, or a "
                "comparison such as year>=2020."
            )
        sign, rest = found[3].replace("==", "="), found[4].strip()
        values = tuple(value.strip() for value in next(csv.reader([rest], skipinitialspace=True)))
        if sign in _COMPARISONS:
            values = (rest,)
            if not (is_number(rest) or _DATE.fullmatch(rest)):
                raise InputError(
                    f"In {quote(text)}, {quote(rest)} is neither a number nor a date such as "
                    "2020-01-31."
                )
        return Condition(text, found[1] or found[2], sign, values)

    def holds(self, cell: str) -> bool:
        """A blank meets no condition but one with !=."""
        if self.sign not in _COMPARISONS:
            return (cell_key(cell) in map(cell_key, self.values)) == (self.sign == "=")
        (value,), compare = self.values, _COMPARISONS[self.sign]
        if _DATE.fullmatch(value):
            return bool((day := _DATE.match(cell.strip())) and compare(day[0], value))
        number = cell_key(cell)
        return not isinstance(number, str) and bool(compare(number, cell_key(value)))

    def check(self, cells: Collection[str], source: str) -> None:
        """Refuse a value that no row has, since that is a typing slip."""
        if self.sign in _COMPARISONS:
            return
        present = set(map(cell_key, cells))
        if absent := [value for value in self.values if cell_key(value) not in present]:
            raise InputError(
                f"No row of {source} has {quoted(absent)} in column {quote(self.column)}, which "
                f"{quote(self.text)} names. It has {quoted(sorted(filter(None, cells)))}."
            )
