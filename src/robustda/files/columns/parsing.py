"""Load a piece and read its cells as far as can be done before the whole file has been seen."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from robustda.core.arrays import Floats, Ints
from robustda.files.cells import ALL_KINDS, LOW, PLAIN, WORD, factorise, read_cells
from robustda.files.formats.pieces import Piece


@dataclass(eq=False)
class Parsed:
    """A piece's columns. Those with words keep their text, in case they prove to be labels."""

    lines: Ints
    decimal: str | None
    values: dict[str, Floats] = field(default_factory=dict)
    kinds: dict[str, Ints] = field(default_factory=dict)  # Only for columns read from text.
    counts: dict[str, Ints] = field(default_factory=dict)  # Of each kind of cell.
    text: dict[str, pl.Series] = field(default_factory=dict)
    _factors: dict[str, tuple[Ints, pl.Series]] = field(default_factory=dict)

    def factorised(self, name: str) -> tuple[Ints, pl.Series]:
        if name not in self._factors:
            self._factors[name] = factorise(self.text[name])
        return self._factors[name]


def parse(piece: Piece, names: Sequence[str], labels: Collection[str]) -> Parsed:
    """Read the columns as numbers where they are, and those in `labels` as text alone."""
    cells = piece.load(names, labels)
    parsed = Parsed(cells.lines, cells.decimal)
    texts = {}
    for name, column in cells.columns.items():
        if name in labels:
            parsed.text[name] = as_text(column)
            parsed.factorised(name)  # Here it is done in the loading thread.
        elif column.dtype.is_numeric():
            _add_numbers(parsed, name, column)
        elif _repeats(text := as_text(column)):
            codes, distinct = parsed._factors[name] = factorise(text)
            values, kinds = read_cells(distinct.extend_constant(None, 1))  # The code -1 is a null.
            _add_text(parsed, name, text, values[codes], kinds[codes], cells.exact.get(name))
        else:
            texts[name] = text
    if texts:
        # One long series costs the same few calls, however many columns there are.
        shape = (len(texts), len(cells.lines))
        values, kinds = read_cells(pl.concat(texts.values()))
        columns = zip(texts.items(), values.reshape(shape), kinds.reshape(shape), strict=True)
        for (name, text), value, kind in columns:
            _add_text(parsed, name, text, value, kind, cells.exact.get(name))
    return parsed


def _repeats(text: pl.Series) -> bool:
    """Whether a long column has so few spellings that each is better read once."""
    return len(text) > 10_000 and text.head(1000).n_unique() < 100


def _add_text(
    parsed: Parsed, name: str, text: pl.Series, values: Floats, kinds: Ints, exact: Floats | None
) -> None:
    if exact is not None:
        known = ~np.isnan(exact)
        values[known], kinds[known] = exact[known], PLAIN
    counts = np.bincount(kinds, minlength=ALL_KINDS)
    parsed.values[name], parsed.kinds[name], parsed.counts[name] = values, kinds, counts
    if counts[LOW:PLAIN].any():
        parsed.text[name] = text


def _add_numbers(parsed: Parsed, name: str, column: pl.Series) -> None:
    """Take a column that is numbers already. An infinity counts as a stray word."""
    values = (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()
    counts = np.zeros(ALL_KINDS, np.int64)
    counts[PLAIN] = np.count_nonzero(np.isfinite(values))
    if counts[PLAIN] < len(values) and (infinite := np.isinf(values)).any():
        counts[WORD] = infinite.sum()
        parsed.kinds[name], parsed.text[name] = np.where(infinite, WORD, PLAIN), as_text(column)
        values = np.where(infinite, np.nan, values)
    parsed.values[name], parsed.counts[name] = values, counts


def as_text(column: pl.Series) -> pl.Series:
    column = column.alias("")  # Polars would take a name such as ^x$ as a pattern.
    if column.dtype == pl.String:
        return column
    if column.dtype == pl.Boolean:
        return pl.Series(["False", "True"]).gather(column.cast(pl.UInt32))
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        texts = [None if cell is None else _spelt(cell) for cell in column.to_list()]
        return pl.Series(texts, dtype=pl.String)
    if not column.dtype.is_float():
        return column.cast(pl.String)
    return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def _spelt(cell: object) -> str:
    """Bytes are taken as text if they are text, and else shown as hexadecimal digits."""
    if not isinstance(cell, bytes):
        return str(cell)
    text = cell.decode(errors="surrogateescape")
    return text if " ".join(text.split()).isprintable() else cell.hex()
