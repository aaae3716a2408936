"""Writing cells so that text stays text and numbers keep every digit."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xlsxwriter

from robustda.text.terminal import harmless

# Excel's limits.
MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_576, 16_384, 32_767
WIDEST_COLUMN = 60

STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 13, "font_color": "#0b5c94"},
    "heading": {"bold": True, "bottom": 1, "align": "center"},
    "predicted": {"bold": True, "align": "center"},
    "text": {"align": "left", "indent": 1},
    "note": {"italic": True, "font_color": "#5b6472"},
    "paragraph": {"text_wrap": True, "valign": "top"},
    "lead": {"text_wrap": True, "valign": "top", "bold": True},
    "input": {"bg_color": "#f3f6fa", "border": 1, "border_color": "#d5d9e0"},
    "suspect": {"bg_color": "#ffd98a"},
    "probability": {"num_format": "0.0000"},
    "number": {"num_format": "0.000"},
    "small": {"num_format": "0.00E+00"},
    "share": {"num_format": "0.000"},
    "percent": {"num_format": "0.0"},
    "p": {"num_format": "0.000"},
}


class _Exact(float):
    """XlsxWriter formats numbers to 16 digits, and a double can need 17."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


class Book:
    """A workbook whose sheets must each be written from top to bottom."""

    def __init__(self, path: Path) -> None:
        self.native = xlsxwriter.Workbook(path, {"constant_memory": True})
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
        """Numbers as numbers, None and NaN as blanks, and the rest as text that is never run."""
        native, look = self.native, self._styles.get(style)
        for column, value in enumerate(values, first):
            if value is None or value != value:
                native.write_blank(row, column, None, look)
            elif _is_number(value):
                native.write_number(row, column, _Exact(value), look)
            elif (text := _storable(value)).startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter would take this text for its own markup, and not escape it.
                text = harmless(text)
                native.write_rich_string(
                    row, column, text[0], text[1], text[2:], *filter(None, [look])
                )
            else:
                native.write_string(row, column, text, look or self._styles["text"])

    def formulas(self, row: int, first: int, formulas: Iterable[str], style: str = "") -> None:
        for column, formula in enumerate(formulas, first):
            self.native.write_formula(row, column, f"={formula}", self._styles.get(style), "")


def _is_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    # Longer whole numbers are names, whose last digits a spreadsheet would lose.
    return (
        isinstance(value, int | np.integer) and type(value) is not bool and abs(int(value)) < 10**15
    )


def _storable(value: Any) -> str:
    return str(value).encode(errors="backslashreplace").decode()[:LONGEST_TEXT]
