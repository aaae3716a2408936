"""Write a table chunk by chunk, as CSV, TSV, xlsx or Parquet."""

from __future__ import annotations

import gzip
import io
import shutil
import sys
import tempfile
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from robustda.errors import InputError
from robustda.files.cells import is_number
from robustda.files.columns.parsing import as_text
from robustda.output import PathLike, standard_output, whole_file
from robustda.text.spreadsheet import (
    DATE_FORMATS,
    LONGEST_TEXT,
    MOST_COLUMNS,
    MOST_ROWS,
    is_sheet_date,
    new_workbook,
    write_cell,
)

T = TypeVar("T")
Chunk = Mapping[str, Any] | pl.DataFrame

_GROUP_CELLS = 3_000_000  # In a Parquet row group: more takes memory, and fewer a longer footer.
_MOVED_BYTES = 1 << 24
_FORMATS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".pq", "")
_FORMULA = r"^[\t\r]|^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]"
_HARMLESS = r"^\s*[+-](?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?)? *$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


class NumberText(pl.Series):
    """Text that is known to hold only numbers and blanks, and need not be searched for formulas."""


def check_format(path: PathLike | None) -> str:
    """Give the extension that decides the format, or refuse one that cannot be written."""
    suffixes = Path(path or "").name.lower().split(".")[1:]
    extension = "".join(f".{part}" for part in suffixes[-2 if suffixes[-1:] == ["gz"] else -1 :])
    if extension not in _FORMATS:
        raise InputError(f"Cannot write {path}: end its name in .csv, .tsv, .xlsx or .parquet.")
    return extension


def keeps_types(path: PathLike | None) -> bool:
    return check_format(path) in (".xlsx", ".parquet", ".pq")


def write_table(path: PathLike | None, chunks: Iterable[Chunk], rows: int = 0) -> None:
    """Write chunks with the same columns to one file, or with None or "-" to standard output.

    The file is written whole or not at all. In CSV and TSV, text that a spreadsheet would run
    as a formula gets a leading apostrophe. If `rows` is given, too many are refused at once.
    """
    extension = check_format(path)
    delimiter = "\t" if ".tsv" in extension else ","
    if path is None or path == "-":
        for text in _delimited(chunks, delimiter, sys.stdout.isatty()):
            with standard_output() as stream:
                stream.flush()
                stream.buffer.write(text)
        return
    with whole_file(path) as scratch:
        if extension == ".xlsx":
            _write_workbook(scratch, map(_frame, chunks), str(path), rows)
        elif keeps_types(path):
            _write_parquet(scratch, map(_frame, chunks))
        elif extension.endswith(".gz") or not scratch.is_file():
            with (
                gzip.open(scratch, "wb", 3)
                if extension.endswith(".gz")
                else scratch.open("wb") as file
            ):
                file.writelines(_delimited(chunks, delimiter, False))
        else:
            _write_text(scratch, _delimited(chunks, delimiter, False))


def _write_text(path: Path, texts: Iterable[bytes]) -> None:
    """Excel needs a byte order mark to see UTF-8. Other programs trip on it, so ASCII gets none."""
    marked = False
    with path.open("w+b") as file:
        for text in texts:
            if not (marked or text.isascii()):
                written, marked = file.tell(), True
                for start in reversed(range(0, written, _MOVED_BYTES)):
                    file.seek(start)
                    moved = file.read(min(_MOVED_BYTES, written - start))
                    file.seek(start + len(BOM_UTF8))
                    file.write(moved)
                file.seek(0)
                file.write(BOM_UTF8)
                file.seek(0, io.SEEK_END)
            file.write(text)


def _made_ahead(items: Iterable[T]) -> Iterator[T]:
    """Let another thread make the next item while the caller writes this one."""
    pool, context = ThreadPoolExecutor(1), copy_context()
    make: Callable[[], T | None] = partial(next, iter(items), None)
    try:
        coming = pool.submit(lambda: context.run(make))
        while (item := coming.result()) is not None:
            coming = pool.submit(lambda: context.run(make))
            yield item
    finally:
        pool.shutdown(wait=False)


def _frame(chunk: Chunk) -> pl.DataFrame:
    if isinstance(chunk, pl.DataFrame):
        return chunk
    return pl.DataFrame({name: _series(cells) for name, cells in chunk.items()})


def _series(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub":
        return pl.Series(cells, nan_to_null=True)
    plain = (cell.item() if isinstance(cell, np.generic) else cell for cell in cells)
    return pl.Series([None if cell != cell else cell for cell in plain], strict=False)


def _delimited(chunks: Iterable[Chunk], delimiter: str, terminal: bool) -> Iterator[bytes]:
    for number, chunk in enumerate(_made_ahead(chunks)):
        named = chunk.to_dict() if isinstance(chunk, pl.DataFrame) else chunk
        if number == 0:
            names = _guarded(pl.Series(list(named)), terminal)
            yield _lines([names.slice(place, 1) for place in range(len(names))], delimiter)
        columns = list(map(_series, named.values()))
        texts = [
            place
            for place, column in enumerate(columns)
            if not (column.dtype.is_numeric() or (isinstance(column, NumberText) and not terminal))
        ]
        if texts:
            guarded = _guarded(pl.concat([as_text(columns[place]) for place in texts]), terminal)
            for order, place in enumerate(texts):
                columns[place] = guarded.slice(order * len(columns[0]), len(columns[0]))
        yield _lines(columns, delimiter)


def _lines(columns: list[pl.Series], delimiter: str) -> bytes:
    frame = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
    frame.write_csv(text := io.BytesIO(), include_header=False, separator=delimiter)
    return text.getvalue()


def _guarded(cells: pl.Series, terminal: bool) -> pl.Series:
    if (cells == "").any():
        cells = cells.replace("", None)
    if terminal:
        cells = cells.str.replace_all(_CONTROL, "\ufffd")
    risky = cells.filter(cells.str.contains(_FORMULA))
    found = risky.filter(~risky.str.contains(_HARMLESS)).unique().to_list()
    formulas = [text for text in found if not is_number(text)]
    return cells.replace(formulas, [f"'{text}" for text in formulas]) if formulas else cells


def _write_parquet(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    """If a later chunk needs a wider type, what was written so far is written again with it."""
    from pyarrow import parquet

    empty = None
    with (
        ExitStack() as writing,
        tempfile.TemporaryDirectory(prefix=".robustda-", dir=path.parent) as folder,
    ):
        for frame in _made_ahead(_row_groups(frames)):
            frame = frame if empty is None else _stacked([empty, frame])
            if empty is None or frame.schema != empty.schema:
                writing.close()
                earlier = None if empty is None else shutil.copy(path, Path(folder, "earlier"))
                empty = frame.clear()
                texts = [name for name, kind in empty.schema.items() if kind == pl.String]
                writer = parquet.ParquetWriter(path, empty.to_arrow().schema, use_dictionary=texts)
                writing.enter_context(writer)
                for part in _written_groups(earlier):
                    writer.write_table(_stacked([empty, part]).to_arrow())
            writer.write_table(frame.to_arrow())


def _written_groups(path: PathLike | None) -> Iterator[pl.DataFrame]:
    from pyarrow import parquet

    if path is not None:
        with parquet.ParquetFile(path) as file:
            yield from (pl.DataFrame(file.read_row_group(k)) for k in range(file.num_row_groups))


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed")


def _row_groups(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    group: list[pl.DataFrame] = []
    for frame in frames:
        group.append(frame)
        if sum(map(len, group)) * frame.width >= _GROUP_CELLS:
            yield _stacked(group)
            group = []
    if group:
        yield _stacked(group)


def _write_workbook(path: Path, frames: Iterable[pl.DataFrame], name: str, rows: int) -> None:
    def refusal(limit: str) -> InputError:
        return InputError(f"Cannot write {name}: {limit}. Write .csv or .parquet instead.")

    size = f"a sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns"
    if rows >= MOST_ROWS:
        raise refusal(size)
    with new_workbook(path) as book:
        sheet, row = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        styles = {
            kind: book.add_format({"num_format": form}) for kind, form in DATE_FORMATS.items()
        }
        for frame in frames:
            if max(row, 1) + len(frame) > MOST_ROWS or frame.width > MOST_COLUMNS:
                raise refusal(size)
            columns = [as_text(c) if c.dtype == pl.Binary else c for c in frame]
            cells = zip(*(column.to_list() for column in columns), strict=True)
            for line in chain([] if row else [frame.columns], cells):
                for place, cell in enumerate(line):
                    if isinstance(cell, str) and len(cell) > LONGEST_TEXT:
                        raise refusal(f"row {row} has a cell of over {LONGEST_TEXT:,} characters")
                    if isinstance(cell, bool):
                        sheet.write_boolean(row, place, cell)
                    elif is_sheet_date(cell):
                        sheet.write_datetime(row, place, cell, styles[type(cell)])
                    elif cell != "":
                        write_cell(sheet, row, place, cell)
                row += 1
