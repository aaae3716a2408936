"""Read the formats that store their columns' types: Parquet, SPSS and Stata."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from robustda.errors import InputError
from robustda.files.decoding import LocalFile
from robustda.files.pieces import PIECE_CELLS, Cells, HeldPiece, OpenFile, name_columns
from robustda.files.spelling import fold, tidy, tidy_label
from robustda.progress import track

_GROUP_BYTES = 1 << 28  # Two pieces load at once, and each may hold a row group this large.


@dataclass(frozen=True)
class ParquetPiece:
    file: LocalFile
    name: str
    headings: Mapping[str, str]
    start: int
    rows: int

    def load(self, names: Sequence[str], text: Collection[str] = ()) -> Cells:
        self.file.check(self.name)
        with _parquet(self.file, self.name) as table:
            wanted = pl.selectors.by_index(_places(self.headings, names))
            frame = table.slice(self.start, self.rows).select(wanted).collect()
        columns = {name: frame.get_column(self.headings[name]) for name in names}
        return Cells(columns, np.arange(self.start + 1, self.start + self.rows + 1))


def _places(headings: Mapping[str, str], names: Sequence[str]) -> list[int]:
    """Columns are picked by place, since Polars would take a name such as ^x$ as a pattern."""
    wanted = set(names)
    return [place for place, name in enumerate(headings) if name in wanted]


@contextmanager
def _parquet(file: LocalFile, name: str) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} is a damaged Parquet file ({reason}). Get a new copy.") from None


def _in_small_groups(file: LocalFile, step: int) -> LocalFile:
    """Copy a file that has huge row groups: Polars would load a whole one for each piece."""
    if file.path.stat().st_size <= _GROUP_BYTES:
        return file
    from pyarrow import parquet

    with parquet.ParquetFile(file.path, buffer_size=1 << 20, pre_buffer=False) as old:
        groups = map(old.metadata.row_group, range(old.num_row_groups))
        if all(group.total_byte_size <= _GROUP_BYTES for group in groups):
            return file
        copy = LocalFile()
        settings = {"compression": "lz4", "use_dictionary": False}
        with parquet.ParquetWriter(copy.path, old.schema_arrow, **settings) as new:
            for batch in track(old.iter_batches(step), "Splitting large row groups"):
                new.write_batch(batch)
    return copy


def open_parquet(file: LocalFile, name: str) -> OpenFile:
    with _parquet(file, name) as table:
        headings = name_columns(table.collect_schema().names(), name)
        rows = table.select(pl.len()).collect().item()
    step = max(2 * PIECE_CELLS // max(len(headings), 1), 1)
    file = _in_small_groups(file, step).opened()
    pieces = [
        ParquetPiece(file, name, headings, start, min(step, rows - start))
        for start in range(0, rows, step)
    ]
    return OpenFile(name, headings, pieces, "Parquet")


def open_statistical(
    file: LocalFile, name: str, kind: str, encoding: str | None, expected: Mapping[str, bool]
) -> OpenFile:
    """Read an SPSS or Stata file. Its user-defined missing values come as blanks."""
    import pyreadstat

    read: Any = pyreadstat.read_sav if kind == "SPSS" else pyreadstat.read_dta
    try:
        frame, about = read(str(file.path), output_format="polars", encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{name} cannot be read as an {kind} file ({error}). Save it again, or give --encoding."
        ) from None
    headings = name_columns(frame.columns, name)
    as_number = {fold(tidy(column)): number for column, number in expected.items()}
    columns = {
        column: _labelled(
            frame.get_column(heading),
            about.variable_value_labels.get(heading),
            as_number.get(fold(column)),
        )
        for column, heading in headings.items()
    }
    pieces = [HeldPiece(Cells(columns, np.arange(1, len(frame) + 1)))] if len(frame) else []
    return OpenFile(name, headings, pieces, f"{kind}, with its value labels")


def _labelled(
    codes: pl.Series, labels: Mapping[Any, str] | None, as_number: bool | None
) -> pl.Series:
    """Put labels in place of codes. A scale with labels on only some values stays numbers."""
    if not labels or as_number:
        return codes
    values = [None if code != code else code for code in codes.to_list()]
    if as_number is None and not set(values) <= {None, *labels}:
        return codes
    texts = [None if code is None else labels.get(code) or tidy_label(code) for code in values]
    return pl.Series(texts, dtype=pl.String)
