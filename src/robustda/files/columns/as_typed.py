"""Read some columns again, as they stand in the file, to show them beside the results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from robustda.core.arrays import Ints
from robustda.data.table import Categories, DataColumn, Table
from robustda.files.cells import factorise
from robustda.files.columns.conversion import Conversion
from robustda.files.columns.parsing import Parsed, as_text
from robustda.files.columns.scan import Loader, Scan
from robustda.files.formats.pieces import Piece


@dataclass(frozen=True, eq=False)
class TypedColumns:
    """Columns as they stand in the file, and the data-row number of each row, in order."""

    table: Table
    rows: Ints


def read_typed(scan: Scan, names: Sequence[str], rows: Ints, numbers: Conversion) -> TypedColumns:
    """The columns of `numbers` come as floats, and the others as categories of their text."""
    starts = scan.starts
    splits = np.split(rows, np.searchsorted(rows, starts[1:-1], "right"))
    parts = [
        (number, piece, some - (starts[number] + 1))
        for (number, piece), some in zip(
            enumerate(scan.source.unfiltered.pieces), splits, strict=True
        )
        if len(some)
    ]
    load = Loader(names, set(names) - numbers.readings.keys())
    loaded = scan.total(load, partial(_as_typed, numbers), parts)
    columns = tuple(_joined([part[name] for part in loaded]) for name in names)
    return TypedColumns(Table(tuple(names), columns), rows)


def _as_typed(
    numbers: Conversion, part: tuple[int, Piece, Ints], parsed: Parsed
) -> list[dict[str, Any]]:
    rows = part[2]
    table = numbers.convert(parsed).take(rows)
    texts = {name: as_text(column).gather(rows) for name, column in parsed.text.items()}
    return [texts | dict(zip(table.names, table.columns, strict=True))]


def _joined(parts: list[Any]) -> DataColumn:
    if not isinstance(parts[0], pl.Series):
        return np.concatenate(parts)
    codes, distinct = factorise(pl.concat(parts).replace("", None))
    return Categories(codes, tuple(distinct))
