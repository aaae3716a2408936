"""Load a run of lines: in bulk where they are regular, and else cell by cell."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from robustda.core.arrays import Mask
from robustda.errors import InputError
from robustda.files.formats.decoding import LocalFile, decode
from robustda.files.formats.delimiters import BadQuotes, records
from robustda.files.formats.pieces import Cells
from robustda.text.words import counted, quote

_STRIDE = 1 << 18  # Bytes compared at once: few enough to stay in the processor's cache.


@dataclass(frozen=True)
class Bulk:
    """The columns to parse straight to floats, each with its text for a blank."""

    numbers: dict[str, str]
    decimal: str | None
    proven: bool


@dataclass(frozen=True)
class TextLayout:
    file: LocalFile
    name: str
    delimiter: str
    names: tuple[str, ...]
    named: int  # A row may stop here, after the last column that has a name.
    bulk: Bulk | None
    keeps_blank_rows: bool


@dataclass(frozen=True)
class TextPiece:
    layout: TextLayout
    start: int
    size: int
    first_line: int
    rows: int
    quoted: bool
    is_last: bool

    def load(self, names: Sequence[str], text: Collection[str] = ()) -> Cells:
        self.layout.file.check(self.layout.name)
        data = self.layout.file.read(self.size, self.start)
        return (self._in_bulk(data, text) or self._cell_by_cell(data)).select(names)

    def _in_bulk(self, data: bytes, text: Collection[str]) -> Cells | None:
        bulk = self.layout.bulk
        # Polars would keep the quotation marks of a cell that has a space before them.
        if bulk is None or (self.quoted and f'{self.layout.delimiter} "'.encode() in data):
            return None
        if data.endswith(self.layout.delimiter.encode()):
            data += b"\n"  # Or Polars would miss the last, empty cell of a row that is too long.
        numbers = {name: blank for name, blank in bulk.numbers.items() if name not in text}
        frame = self._parse(data, numbers, bulk.decimal == ",") if numbers else None
        # Polars takes 1.234 as a fraction even under a decimal comma.
        if frame is not None and bulk.decimal == "," and self._in_numbers(data, frame, "."):
            frame = None
        decimal = bulk.decimal if frame is not None and bulk.proven else None
        if frame is None:
            frame = self._parse(data, {}, False)
        if frame is None or len(frame) != self.rows:
            return None
        lines = np.arange(self.first_line, self.first_line + self.rows)
        # Polars pads short rows with nulls, so there the delimiters must be counted.
        if frame.to_series(-1).has_nulls():
            if self._in_numbers(data, frame, self.layout.delimiter) != self.rows * (
                frame.width - 1
            ):
                return None
            filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            kept = self._kept(filled.to_numpy())
            frame, lines = frame.filter(kept), lines[kept]
        return Cells(dict(zip(self.layout.names, frame, strict=True)), lines, decimal)

    def _kept(self, filled: Mask) -> Mask:
        """Drop rows of bare delimiters, or only those that trail the file if such rows are kept."""
        if not self.layout.keeps_blank_rows:
            return filled
        return np.logical_or.accumulate(filled[::-1])[::-1] | (not self.is_last)

    def _parse(self, data: bytes, numbers: dict[str, str], comma: bool) -> pl.DataFrame | None:
        names = list(enumerate(self.layout.names))
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                data,
                has_header=False,
                separator=self.layout.delimiter,
                quote_char='"' if self.quoted else None,
                schema={f"c{i}": pl.Float64 if name in numbers else pl.String for i, name in names},
                null_values={f"c{i}": numbers[name] for i, name in names if name in numbers}
                or None,
                decimal_comma=comma,
            )
        return None

    @staticmethod
    def _in_numbers(data: bytes, frame: pl.DataFrame, character: str) -> int:
        """Count a character outside the cells of text."""
        texts = [column for column in frame if column.dtype == pl.String]
        inside = pl.concat(texts).str.count_matches(character, literal=True).sum() if texts else 0
        return count_byte(data, character) - int(inside)

    def _cell_by_cell(self, data: bytes) -> Cells:
        width = len(self.layout.names)
        rows = list(self._rows(data))
        # With one column, "" is the only way to write a row that is blank.
        filled = [width == 1 or any(map(str.strip, cells)) for _, cells in rows]
        rows = list(compress(rows, self._kept(np.array(filled, bool)).tolist()))
        flat = [cell for _, cells in rows for cell in cells]
        columns = {
            name: pl.Series(flat[place::width], dtype=pl.String)
            for place, name in enumerate(self.layout.names)
        }
        return Cells(columns, np.array([line for line, _ in rows], dtype=np.int64))

    def _rows(self, data: bytes) -> Iterator[tuple[int, list[str]]]:
        layout, width = self.layout, len(self.layout.names)
        text = decode(data, layout.name, self.first_line)
        try:
            for offset, cells in records(io.StringIO(text, newline=""), layout.delimiter):
                if layout.delimiter == "\t" and len(cells) > width == len([*filter(None, cells)]):
                    cells = [*filter(None, cells)]  # Tabs were doubled, to line the columns up.
                if cells and len(cells) in (width, layout.named):
                    yield self.first_line + offset, cells + [""] * (width - len(cells))
                elif any(map(str.strip, cells)):
                    raise self._wrong_length(self.first_line + offset, cells)
        except BadQuotes as error:
            raise error.explained(layout.name, self.first_line) from None

    def _wrong_length(self, line: int, cells: list[str]) -> InputError:
        layout = self.layout
        remedy = "Fill or remove that line"
        if len(cells) > len(layout.names):
            remedy = "Put quotation marks around a cell that holds the delimiter"
        return InputError(
            f"Line {line} of {layout.name} has {counted(len(cells), 'cell')}, but the header has "
            f"{len(layout.names):,}: {quote(layout.delimiter.join(cells))}. {remedy}. "
            "If the layout was misjudged, give --delimiter or --header-line."
        )


def count_byte(data: bytes | memoryview, character: str) -> int:
    """Count an ASCII character, several times faster than `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    return sum(
        int(np.count_nonzero(codes[start : start + _STRIDE] == ord(character)))
        for start in range(0, len(codes), _STRIDE)
    )
