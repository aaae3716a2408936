"""Read a Parquet file in runs of rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import polars as pl

from robustda.errors import InputError
from robustda.files.formats.decoding import LocalFile
from robustda.files.formats.pieces import PIECE_CELLS, Cells, OpenFile, name_columns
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
