"""Excel files in which text stays text and numbers keep every digit."""

from __future__ import annotations

import io
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from robustda.text.terminal import harmless

# Excel's limits.
MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_576, 16_384, 32_767
DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}


class _Exact(float):
    """XlsxWriter formats numbers to 16 digits, and a double can need 17."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


class _Archive(io.BytesIO):
    def close(self) -> None:
        """Stay open: after a failure, XlsxWriter's zip file writes here as it is collected."""


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """Give a workbook whose sheets are each written from top to bottom, and save it at the end."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # XlsxWriter leaves its rows in temporary files if it is interrupted.
    with tempfile.TemporaryDirectory(prefix="robustda-", ignore_cleanup_errors=True) as folder:
        settings = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
        book = Workbook(archive := _Archive(), settings | {"tmpdir": folder})
        yield book
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    path.write_bytes(archive.getbuffer())


def write_cell(
    sheet: Any, row: int, column: int, value: Any, style: Any = None, text_style: Any = None
) -> None:
    """Numbers as numbers, None and NaN as blanks, and the rest as text that is never run."""
    if value is None or value != value:
        sheet.write_blank(row, column, None, style)
    elif _is_number(value):
        sheet.write_number(row, column, _Exact(value), style)
    elif (text := _storable(value)).startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this text for its own markup, and not escape it.
        text = harmless(text)
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, column, text, style or text_style)


def is_sheet_date(value: Any) -> bool:
    """Spreadsheets count days from 1900, and disagree until its March."""
    return type(value) is time or (
        isinstance(value, date) and (value.year, value.month) > (1900, 2)
    )


def _is_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    # Longer numbers are names, whose last digits a spreadsheet would lose.
    whole = isinstance(value, int | np.integer) and type(value) is not bool
    return (whole or isinstance(value, Decimal)) and -(10**15) < value < 10**15


def _storable(value: Any) -> str:
    return str(value).encode(errors="backslashreplace").decode()[:LONGEST_TEXT]
