"""Laying out the Rule and Working sheets, a line of numbers or a band of formulas at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from robustda.core.arrays import Floats
from robustda.report.sheets.cells import Sheet
from robustda.text.spreadsheet import MOST_COLUMNS

#: Stands for the row's number in a formula.
ROW = "§"
# More take over a quarter of a minute to write, and as long to open.
MOST_NUMBERS = 2_000_000


class NoRoom(Exception):
    """The rule does not fit. The message says why."""


class Line(NamedTuple):
    """Values on the Rule sheet, after their label."""

    row: int
    length: int

    def at(self, j: int) -> str:
        return f"Rule!{xl_range_abs(self.row, j + 1, self.row, j + 1)}"

    @property
    def whole(self) -> str:
        return f"Rule!{xl_range_abs(self.row, 1, self.row, self.length)}"


def at(column: int) -> str:
    """A cell in this row."""
    return f"{xl_col_to_name(column)}{ROW}"


def span(columns: Sequence[int]) -> str:
    """Cells in this row, which must be neighbours."""
    return f"{at(columns[0])}:{at(columns[-1])}"


class Grid:
    """`state` is the latest cell that says "ok", nothing for an empty row, or what is wrong."""

    def __init__(self) -> None:
        self.lines: list[tuple[str | None, Sequence[Any]]] = []
        self.columns: list[tuple[str, str]] = []
        self.state = ""
        self._numbers = 0

    def reserve(self, numbers: int, length: int) -> None:
        """Refuse that many more numbers, in lines of that length, before they are computed."""
        if self._numbers + numbers > MOST_NUMBERS:
            raise NoRoom(f"it has over {MOST_NUMBERS:,} numbers")
        if length >= MOST_COLUMNS:
            raise NoRoom(f"it needs over {MOST_COLUMNS:,} columns")

    def keep(self, label: str | None, values: Iterable[Any]) -> Line:
        line = list(values)
        self.reserve(len(line), len(line))
        self._numbers += len(line)
        self.lines.append((label, line))
        return Line(len(self.lines) - 1, len(line))

    def keep_matrix(self, label: str, matrix: Floats) -> str:
        rows = [self.keep(None if i else label, row).row for i, row in enumerate(matrix.tolist())]
        return f"Rule!{xl_range_abs(rows[0], 1, rows[-1], matrix.shape[1])}"

    def work(self, what: str, names: Iterable[object], formulas: Iterable[str]) -> list[int]:
        """Add a column for each name, which is filled while all is well. Gives their places."""
        first = len(self.columns)
        for name, formula in zip(names, formulas, strict=True):
            self.reserve(0, len(self.columns) + 1)
            self.columns.append((f"{what} {name}".strip(), f'IF({self.state}="ok",{formula},"")'))
        return list(range(first, len(self.columns)))

    def one(self, title: str, formula: str) -> str:
        return at(self.work("", [title], [formula])[0])

    def together(self, columns: Sequence[int]) -> list[int]:
        """The columns as neighbours: themselves, or copies."""
        if list(columns) == list(range(columns[0], columns[0] + len(columns))):
            return list(columns)
        return self.work("", (self.columns[j][0] for j in columns), map(at, columns))

    def begin(self, typed: str) -> None:
        self.columns.append(("state", f'IF(COUNTA({typed})=0,"","ok")'))
        self.state = at(0)

    def check(self, columns: Sequence[int], names: Sequence[str]) -> None:
        """Stop the row if one of these neighbours holds, in place of a number, words for why."""
        n, cells = len(columns), span(columns)
        owners = self.keep("column to blame", names).whole
        from_end = self.keep("its place from the end", range(n, 0, -1)).whole
        first = f"{n + 1}-SUMPRODUCT(MAX(ISTEXT({cells})*{from_end}))"
        fault = f'INDEX({owners},1,{first})&" is "&INDEX({cells},1,{first})'
        fault = f'IFERROR({fault},"a cell holds an error")'
        state = f'IF({self.state}="ok",IF(COUNT({cells})={n},"ok",{fault}),{self.state})'
        self.columns.append(("state", state))
        self.state = at(len(self.columns) - 1)

    def write_rule(self, sheet: Sheet) -> None:
        sheet.widths([44] + [20] * max(len(values) for _, values in self.lines))
        for row, (label, values) in enumerate(self.lines):
            sheet.write(row, 0, [label, *values])

    def write_working(self, sheet: Sheet, rows: int) -> None:
        sheet.widths([18] * len(self.columns))
        sheet.write(0, 0, [title for title, _ in self.columns], "heading")
        sheet.native.freeze_panes(1, 0)
        for row in range(1, rows + 1):
            sheet.formulas(row, 0, (f.replace(ROW, str(row + 1)) for _, f in self.columns))
