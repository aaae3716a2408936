"""Read a Parquet file in runs of rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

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
        with _reading(self.name, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            table = pl.scan_parquet(self.file.path, glob=False, hive_partitioning=False)
            wanted = pl.selectors.by_index(_places(self.headings, names))
            frame = table.slice(self.start, self.rows).select(wanted).collect()
        columns = {name: frame.get_column(self.headings[name]) for name in names}
        return Cells(columns, np.arange(self.start + 1, self.start + self.rows + 1))


def _places(headings: Mapping[str, str], names: Sequence[str]) -> list[int]:
    """Columns are picked by place, since Polars would take a name such as ^x$ as a pattern."""
    wanted = set(names)
    return [place for place, name in enumerate(headings) if name in wanted]


@contextmanager
def _reading(name: str, *errors: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} is a damaged Parquet file ({reason}). Get a new copy.") from None


def open_parquet(file: LocalFile, name: str) -> OpenFile:
    from pyarrow import ArrowException, parquet

    settings = {"buffer_size": 1 << 20, "pre_buffer": False}
    with _reading(name, ArrowException), parquet.ParquetFile(file.path, **settings) as table:
        headings, rows = name_columns(table.schema_arrow.names, name), table.metadata.num_rows
        step = max(2 * PIECE_CELLS // max(len(headings), 1), 1)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        # Polars would load a whole row group for each piece, and it fails on some types.
        huge = any(group.total_byte_size > _GROUP_BYTES for group in groups)
        if rows and (huge or any(map(_is_unusual, table.schema_arrow))):
            file = _plain_copy(table, step)
    pieces = [
        ParquetPiece(file.opened(), name, headings, start, min(step, rows - start))
        for start in range(0, rows, step)
    ]
    return OpenFile(name, headings, pieces, "Parquet")


def _is_unusual(field: Any) -> bool:
    """Whether it holds an extension type, a decimal of 256 bits or a time with an offset."""
    extension = b"ARROW:extension:name" in (field.metadata or ())
    return extension or bool(re.search(r"extension<|decimal256|tz=[+-]", str(field.type)))


def _plain_copy(table: Any, step: int) -> LocalFile:
    """Copy a file into small row groups, with its unusual columns as pandas spells them."""
    import pyarrow as pa
    from pyarrow import parquet

    copy, schema = LocalFile(), table.schema_arrow
    unusual = [field.name for field in schema if _is_unusual(field)]
    plain = pa.schema(pa.field(f.name, pa.string()) if f.name in unusual else f for f in schema)
    if unusual:
        import_module("pandas.core.arrays.arrow.extension_types")  # It names periods and intervals.
        schema = pa.ipc.read_schema(schema.serialize())
    with parquet.ParquetWriter(copy.path, plain, compression="lz4", use_dictionary=False) as new:
        for batch in track(table.iter_batches(step), "Copying the Parquet file"):
            columns = dict(zip(schema.names, batch.columns, strict=True))
            for name in unusual:
                cells = pa.table({name: columns[name]}).cast(pa.schema([schema.field(name)]))
                columns[name] = (
                    cells.to_pandas()[name].map(str, na_action="ignore").astype("string")
                )
            new.write_table(pa.table(columns, plain))
    return copy
