"""Write a table chunk by chunk, as CSV, TSV, xlsx or Parquet."""

from __future__ import annotations

import gzip
import io
import math
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from robustda.errors import InputError
from robustda.files.cells import is_number
from robustda.files.columns.parsing import as_text
from robustda.output import PathLike, whole_file
from robustda.progress import track

Chunk = Mapping[str, Any] | pl.DataFrame

SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL = 1_048_576, 16_384, 32_767
_GROUP_CELLS = 3_000_000  # In a Parquet row group: more takes memory, and fewer a longer footer.
_FORMATS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".pq", "")
_FORMULA = r"^[\t\r]|^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]"
_HARMLESS = r"^\s*[+-](?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?)? *$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def check_format(path: PathLike | None) -> str:
    """Give the extension that decides the format, or refuse one that cannot be written."""
    suffixes = Path(path or "").name.lower().split(".")[1:]
    extension = "".join(f".{part}" for part in suffixes[-2 if suffixes[-1:] == ["gz"] else -1 :])
    if extension not in _FORMATS:
        raise InputError(f"Cannot write {path}: end its name in .csv, .tsv, .xlsx or .parquet.")
    return extension


def keeps_types(path: PathLike | None) -> bool:
    return check_format(path) in (".xlsx", ".parquet", ".pq")


def write_table(path: PathLike | None, chunks: Iterable[Chunk]) -> None:
    """Write chunks with the same columns to one file, or with None or "-" to standard output.

    The file is written whole or not at all. In CSV and TSV, text that a spreadsheet would run
    as a formula gets a leading apostrophe.
    """
    extension, frames = check_format(path), map(_frame, chunks)
    if path is None or path == "-":
        for text in _delimited(frames, ",", sys.stdout.isatty()):
            sys.stdout.flush()
            sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
        return
    with whole_file(path) as scratch:
        if extension == ".xlsx":
            _write_workbook(scratch, frames, str(path))
        elif keeps_types(path):
            _write_parquet(scratch, frames)
        else:
            zipped = extension.endswith(".gz")
            with gzip.open(scratch, "wb", 3) if zipped else scratch.open("wb") as file:
                file.writelines(_delimited(frames, "\t" if ".tsv" in extension else ",", False))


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


def _delimited(frames: Iterable[pl.DataFrame], delimiter: str, terminal: bool) -> Iterator[bytes]:
    for number, frame in enumerate(frames):
        if number == 0:
            names = _guarded(pl.Series(frame.columns), terminal)
            yield _lines([names.slice(place, 1) for place in range(len(names))], delimiter)
        columns = [column if column.dtype.is_numeric() else as_text(column) for column in frame]
        texts = [place for place, column in enumerate(columns) if column.dtype == pl.String]
        if texts:
            guarded = _guarded(pl.concat([columns[place] for place in texts]), terminal)
            for order, place in enumerate(texts):
                columns[place] = guarded.slice(order * len(frame), len(frame))
        yield _lines(columns, delimiter)


def _lines(columns: list[pl.Series], delimiter: str) -> bytes:
    frame = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
    frame.write_csv(text := io.BytesIO(), include_header=False, separator=delimiter)
    return text.getvalue()


def _guarded(cells: pl.Series, terminal: bool) -> pl.Series:
    cells = cells.replace("", None)
    if terminal:
        cells = cells.str.replace_all(_CONTROL, "\ufffd")
    risky = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
    found = cells.filter(risky).unique().to_list()
    formulas = [text for text in found if not is_number(text)]
    return cells.replace(formulas, [f"'{text}" for text in formulas]) if formulas else cells


def _write_parquet(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    """A later chunk may need a wider type, so the chunks wait in a folder beside the file."""
    from pyarrow import parquet

    with tempfile.TemporaryDirectory(prefix=".robustda-", dir=path.parent) as folder:
        parts, empty = list[Path](), None
        for frame in _row_groups(frames):
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            frame.write_ipc(parts[-1], compression="lz4")
            empty = frame.clear() if empty is None else _stacked([empty, frame.clear()])
        assert empty is not None
        texts = [name for name, kind in empty.schema.items() if kind == pl.String]
        with parquet.ParquetWriter(path, empty.to_arrow().schema, use_dictionary=texts) as writer:
            for part in track(parts, "Writing"):
                writer.write_table(_stacked([empty, pl.read_ipc(part.read_bytes())]).to_arrow())
                part.unlink()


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


def _write_workbook(path: Path, frames: Iterable[pl.DataFrame], name: str) -> None:
    import xlsxwriter

    settings = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, settings) as book:
        sheet, row = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        shapes = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": shape}) for kind, shape in shapes.items()}
        for frame in frames:
            if max(row, 1) + len(frame) > SHEET_ROWS or frame.width > SHEET_COLUMNS:
                raise InputError(
                    f"Cannot write {name}: a sheet holds {SHEET_ROWS:,} rows and "
                    f"{SHEET_COLUMNS:,} columns. Write .csv or .parquet instead."
                )
            for cells in chain([] if row else [frame.columns], frame.iter_rows()):
                for place, cell in enumerate(cells):
                    if _write_cell(sheet, row, place, cell, styles):
                        raise InputError(
                            f"Cannot write {name}: row {row} has a cell of over {SHEET_CELL:,} "
                            "characters. Write .csv or .parquet instead."
                        )
                row += 1


def _write_cell(sheet: Any, row: int, place: int, cell: Any, styles: Mapping[type, Any]) -> int:
    """Give 0 on success. Text is stored as text, so it needs no apostrophe."""
    if cell is None or cell == "" or cell != cell:
        return 0
    if isinstance(cell, bool):
        return int(sheet.write_boolean(row, place, cell))
    if (type(cell) is float and math.isfinite(cell)) or (type(cell) is int and abs(cell) < 1e15):
        return int(sheet.write_number(row, place, cell))
    if type(cell) in styles:
        return int(sheet.write_datetime(row, place, cell, styles[type(cell)]))
    return int(sheet.write_string(row, place, str(cell)))
