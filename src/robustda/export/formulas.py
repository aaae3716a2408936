"""Expressions as a spreadsheet's formulas.

The Rule sheet holds the numbers, and row r of Working takes row r of Score through the model from
left to right. Users' names and levels stand in cells, never inside a formula.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from robustda.core.arrays import Floats
from robustda.core.expression import Expression, Inexpressible, walk
from robustda.text.spreadsheet import MOST_COLUMNS

#: Stands for the row's number in a formula.
ROW = "§"
# More take over a quarter of a minute to write, and as long to open.
MOST_NUMBERS = 2_000_000
# A formula that is longer than this gets a cell of its own. Excel takes 8,192 characters.
LONG = 600
# A covariance is inverted in each row only up to this many columns, and this condition number.
MOST_INVERTED, WORST_CONDITION = 120, 1e7
# A long table of numbers is folded into lines of this length.
FOLD = 1000
FORMS = {
    "add": "({0}+{1})",
    "subtract": "({0}-{1})",
    "multiply": "({0}*{1})",
    "divide": "({0}/{1})",
    "min": "MIN({0},{1})",
    "max": "MAX({0},{1})",
    "less": "IF({0}<{1},1,0)",
    "equal": "IF({0}={1},1,0)",
    "and": "({0}*{1})",
    "or": "MAX({0},{1})",
    "not": "(1-{0})",
    "abs": "ABS({0})",
    "log": "LN({0})",
    # Some spreadsheets call an underflow an error.
    "exp": "EXP(MAX({0},-700))",
    "sqrt": "SQRT({0})",
    "where": "IF({0},{1},{2})",
}


def cell(column: int) -> str:
    """In this row."""
    return f"{xl_col_to_name(column)}{ROW}"


class Formulas:
    """The lines of Rule and the columns of Working. The first column says if the row is in use."""

    def __init__(self, in_use: str) -> None:
        self.lines: list[tuple[str | None, list[Any]]] = []
        self.columns: list[tuple[str, str]] = [("in use", in_use)]
        self.of: dict[Expression, list[str]] = {}
        self._kept: dict[bytes, int] = {}
        self._places: dict[str, int] = {}
        self._numbers = 0

    def keep(self, label: str | None, rows: Iterable[Iterable[Any]]) -> str:
        """Add lines to Rule, and give their range."""
        first = len(self.lines)
        for row in rows:
            self.lines.append((label if len(self.lines) == first else None, line := list(row)))
            self._numbers += len(line)
            if self._numbers > MOST_NUMBERS or len(line) >= MOST_COLUMNS:
                raise Inexpressible(f"it has over {MOST_NUMBERS:,} numbers, or too many in a line")
        return f"Rule!{xl_range_abs(first, 1, len(self.lines) - 1, len(self.lines[first][1]))}"

    def _block(self, label: str, numbers: Floats) -> int:
        """The first line of those numbers, which are kept once."""
        key = repr(numbers.shape).encode() + numbers.tobytes()
        if key not in self._kept:
            self._kept[key] = len(self.lines)
            self.keep(label, np.atleast_2d(numbers).tolist())
        return self._kept[key]

    def _range(self, label: str, numbers: Floats) -> str:
        first, (height, width) = self._block(label, numbers), np.atleast_2d(numbers).shape
        return f"Rule!{xl_range_abs(first, 1, first + height - 1, width)}"

    def work(self, title: str, formulas: Sequence[str], guard: str = cell(0)) -> list[str]:
        """Add columns to Working, which hold 0 where the guard fails, and give their cells."""
        if len(self.columns) + len(formulas) > MOST_COLUMNS:
            raise Inexpressible(f"it needs over {MOST_COLUMNS:,} columns")
        cells = []
        for i, formula in enumerate(formulas, 1):
            cells.append(cell(len(self.columns)))
            self._places[cells[-1]] = len(self.columns)
            self.columns.append(
                (f"{title} {i}" if len(formulas) > 1 else title, f"IF({guard},{formula},0)")
            )
        return cells

    def add(self, roots: Sequence[Expression]) -> None:
        """Give the roots cells. The expressions of the typed cells must be in `of` already."""
        order = walk(roots, known=self.of)
        uses = Counter([*roots, *roots])
        for own in reversed(order):
            # Taking and joining write nothing, so their parts are used as often as they are.
            passing = own.operation in ("take", "join")
            for part in own.parts:
                uses[part] += (
                    uses[own] if passing else 1 + (part.size < own.size or own.operation == "lines")
                )
            uses.update([] if own.guard is None else [own.guard] * 2)
        self._spans: dict[Expression, str] = {}
        for own in order:
            if own.operation == "constant":
                continue
            self.of[own] = found = self._formulas(own)
            shared = uses[own] > 1 and own.operation not in ("take", "join")
            if shared or max(map(len, found)) > LONG:
                self.of[own] = self._worked(own, found)

    def _worked(self, own: Expression, formulas: list[str]) -> list[str]:
        if all(formula in self._places for formula in formulas):
            return formulas
        return self.work(own.name or own.operation, formulas, self._guard(own))

    def _guard(self, own: Expression) -> str:
        return cell(0) if own.guard is None else self.of[own.guard][0]

    def _values(self, own: Expression) -> list[str]:
        if own not in self.of:
            numbers = own.data
            if (np.abs(numbers) < 1e4).all() and not (numbers % 1).any():
                self.of[own] = [f"({n})" if n < 0 else str(n) for n in numbers.astype(int).tolist()]
            else:
                line = self._block("numbers", numbers)
                self.of[own] = [
                    f"Rule!{xl_range_abs(line, j, line, j)}" for j in range(1, own.size + 1)
                ]
        return self.of[own]

    def _span(self, own: Expression) -> str:
        """Its values as neighbours."""
        if own not in self._spans:
            cells = self._values(own)
            places = [self._places.get(each, -MOST_COLUMNS) for each in cells]
            if places[0] < 0 or places != list(range(places[0], places[0] + len(places))):
                cells = self.of[own] = self.work(own.name or own.operation, cells, self._guard(own))
            self._spans[own] = f"{cells[0]}:{cells[-1]}"
        return self._spans[own]

    def _formulas(self, own: Expression) -> list[str]:
        first, values = own.parts[0], self._values
        match own.operation:
            case "take":
                return [values(first)[i] for i in own.data.tolist()]
            case "join":
                return [each for part in own.parts for each in values(part)]
            case "times":
                return [
                    f"SUMPRODUCT({self._span(first)},{self._range('weights', line)})"
                    for line in own.data
                ]
            case "sum" if sum(map(len, values(first))) < LONG and first not in self._spans:
                return [f"({'+'.join(values(first))})"]
            case "sum" | "top":
                return [f"{'SUM' if own.operation == 'sum' else 'MAX'}({self._span(first)})"]
            case "first":
                return [f"(MATCH(1,{self._span(first)},0)-1)"]
            case "median":
                pairs = zip(values(first), values(own.parts[1]), strict=True)
                cells = self.work(
                    "ratio", [f'IF({among},{x},"")' for x, among in pairs], self._guard(own)
                )
                return [f"MEDIAN({cells[0]}:{cells[-1]})"]
            case "middle":
                return [
                    f"MEDIAN({','.join(each)})"
                    for each in zip(*map(values, own.parts), strict=True)
                ]
            case "gather":
                return self._gathered(first, own.parts[1])
            case "lines":
                return [
                    self._line(x, line)
                    for x, line in zip(values(first), own.data.each(), strict=True)
                ]
            case "marginal":
                return self._marginal(own)
            case "running":
                raise Inexpressible("it draws in the gaps of a spectrum")
        parts = list(map(values, own.parts))
        return [
            FORMS[own.operation].format(*(part[i % len(part)] for part in parts))
            for i in range(own.size)
        ]

    def _gathered(self, source: Expression, places: Expression) -> list[str]:
        if source.operation != "constant":
            return [f"INDEX({self._span(source)},1,{place}+1)" for place in self._values(places)]
        padded = np.r_[source.data, np.zeros(-source.size % FOLD)].reshape(-1, FOLD)
        table = self._range("a table, folded", padded)
        return [
            f"INDEX({table},INT({at}/{FOLD})+1,MOD({at},{FOLD})+1)" for at in self._values(places)
        ]

    def _line(self, x: str, line: Floats) -> str:
        knots, table = self._range("knots", line[0]), self._range("heights and slopes", line[1:])
        x = f"MAX({x},INDEX({knots},1,1))"
        place = f"MATCH({x},{knots},1)"
        return f"(INDEX({table},1,{place})+INDEX({table},2,{place})*({x}-INDEX({knots},1,{place})))"

    def _marginal(self, own: Expression) -> list[str]:
        """An unused cell has the identity's row in the covariance."""
        (unused, *gaps), p = own.parts, own.parts[0].size
        if p > MOST_INVERTED:
            raise Inexpressible(f"it would invert a covariance of over {MOST_INVERTED} columns")
        matrix = own.data.dense() + np.diag(own.data.ridge)
        if np.linalg.cond(matrix) > WORST_CONDITION:
            raise Inexpressible("its covariance is too nearly singular to be inverted in a cell")
        left_out, unit = self._span(unused), self._range("identity", np.eye(p))
        kept = self._range("correlations", matrix)
        kept += f"*(1-{left_out})*TRANSPOSE(1-{left_out})+{unit}*{left_out}"
        lengths = [f"SUM(MMULT({span},MINVERSE({kept}))*{span})" for span in map(self._span, gaps)]
        return self.work(
            "on the cells in use", [*lengths, f"LN(MDETERM({kept}))"], self._guard(own)
        )
