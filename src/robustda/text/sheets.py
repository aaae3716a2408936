"""A workbook's sheets, written a line at a time in a few named styles."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from robustda.text.spreadsheet import MOST_COLUMNS, write_cell

WIDEST_COLUMN = 60
_INPUT = {"bg_color": "#f3f6fa", "border": 1, "border_color": "#d5d9e0"}

STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 13, "font_color": "#0b5c94"},
    "heading": {"bold": True, "bottom": 1, "align": "center"},
    "predicted": {"bold": True, "align": "center"},
    "text": {"align": "left", "indent": 1},
    "note": {"italic": True, "font_color": "#5b6472"},
    "paragraph": {"text_wrap": True, "valign": "top"},
    "lead": {"text_wrap": True, "valign": "top", "bold": True},
    "input": _INPUT,
    "text input": _INPUT | {"num_format": "@"},
    "date input": _INPUT | {"num_format": "yyyy-mm-dd"},
    "date": {"num_format": "yyyy-mm-dd"},
    "suspect": {"bg_color": "#ffd98a"},
    "suspect date": {"bg_color": "#ffd98a", "num_format": "yyyy-mm-dd"},
    "probability": {"num_format": "0.0000"},
    "number": {"num_format": "0.000"},
    "small": {"num_format": "0.00E+00"},
    "share": {"num_format": "0.000"},
    "percent": {"num_format": "0.0"},
    "p": {"num_format": "0.000"},
}


class Book:
    """A workbook whose sheets must each be written from top to bottom."""

    def __init__(self, native: Any) -> None:
        self.native = native
        self.styles = {name: self.native.add_format(style) for name, style in STYLES.items()}

    def sheet(self, name: str) -> Sheet:
        return Sheet(self.native.add_worksheet(name), self.styles)


class Sheet:
    def __init__(self, native: Any, styles: dict[str, Any]) -> None:
        self.native = native
        self._styles = styles

    def widths(self, characters: Sequence[int]) -> None:
        for column, width in enumerate(characters[:MOST_COLUMNS]):
            self.native.set_column(column, column, min(width, WIDEST_COLUMN))

    def write(self, row: int, first: int, values: Iterable[Any], style: str = "") -> None:
        look, text = self._styles.get(style), self._styles["text"]
        for column, value in enumerate(values, first):
            write_cell(self.native, row, column, value, look, text)

    def formulas(self, row: int, first: int, formulas: Iterable[str], style: str = "") -> None:
        for column, formula in enumerate(formulas, first):
            text = (
                f"{{={formula}}}" if "TRANSPOSE(" in formula else f"={formula}"
            )  # an array formula
            self.native.write_formula(row, column, text, self._styles.get(style), "")


class Tab(NamedTuple):
    """A sheet of the workbook, with its line on the Answer sheet. `last` puts it at the end."""

    name: str
    guide: str
    write: Callable[[Sheet], None]
    last: bool = False
