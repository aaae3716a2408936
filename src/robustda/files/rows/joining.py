"""Adding a sheet of sample metadata to a table, by the samples' names."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import polars as pl

from robustda.errors import InputError
from robustda.files.options import ReadOptions
from robustda.files.rows.pieces import Joined, texts, whole_text, with_pieces
from robustda.files.sources import Source, open_source
from robustda.files.spelling import find_columns, name_key
from robustda.output import PathLike
from robustda.text.spelling import fold, tidy_label
from robustda.text.words import counted, quote, quoted

# This many of a table's first cells are enough to show that it has its samples in columns.
MEASUREMENTS = 20


def open_joined(
    path: PathLike,
    options: ReadOptions,
    expected: Mapping[str, bool],
    join: PathLike,
    on: str | None,
) -> Source:
    """The table with the metadata's other columns. Its rows stay as they are, matched or not."""
    sheet = open_source(join, ReadOptions(), {} if on is None else {on: False})
    metadata = whole_text(sheet)
    theirs = set(map(name_key, metadata))
    expected = {name: kind for name, kind in expected.items() if name_key(name) not in theirs}
    source = open_source(path, options, expected)
    ours, key = _key_columns(source, metadata, on, sheet.name)
    names = metadata.pop(key)
    samples = _comparable(names)
    if 2 * _comparable(pl.Series(source.names)).is_in(samples.implode()).sum() > len(source.names):
        firsts = texts(source, source.names[0])[0].head(MEASUREMENTS)
        source = open_source(path, options, dict.fromkeys(filter(None, firsts), True))
        ours = source.names[0]
    if not (parts := texts(source, ours)):
        return source
    present = pl.concat(parts)
    table = samples.to_frame("key").with_row_index("place").drop_nulls()
    keys = _comparable(present).to_frame("key")
    if table["key"].n_unique() < len(table):
        repeated = names.filter(samples.is_duplicated() & samples.is_not_null())
        raise InputError(
            f"{sheet.name} has several rows for {quoted(repeated.unique(maintain_order=True))} in "
            f"column {quote(key)}. Give each sample one row, or name another column with --on."
        )
    found = keys.join(table, on="key", how="left", maintain_order="left")["place"]
    if found.null_count() == len(found):
        raise InputError(
            f"No sample in column {quote(ours)} of {source.name} ({quoted(present)}) is in column "
            f"{quote(key)} of {sheet.name} ({quoted(names)}). Name their column with --on."
        )
    places = found.fill_null(len(names)).to_numpy()
    unused = np.bincount(places, minlength=len(names) + 1)[:-1] == 0
    notices = [
        *_unmatched(present.filter(found.is_null()), source.name, sheet.name),
        *_unmatched(names.filter(unused & (names != "").to_numpy()), sheet.name, source.name),
    ]
    own = set(map(name_key, source.names))
    if twice := [name for name in metadata if name_key(name) in own]:
        notices.append(f"Both files have column {quoted(twice)}. That of {source.name} is used.")
    added = {n: cells.extend_constant("", 1) for n, cells in metadata.items() if n not in twice}
    by_piece = np.split(places, np.cumsum([len(part) for part in parts])[:-1])
    pieces = [Joined(p, added, at, ours) for p, at in zip(source.pieces, by_piece, strict=True)]
    return with_pieces(source, pieces, notices, list(added))


def _comparable(names: pl.Series) -> pl.Series:
    """Without letter case, padding or the zeros before a number. A blank is null."""
    keys = names.str.to_lowercase()
    if len(rows := (~names.str.contains("^[A-Za-z0-9_-]*$")).arg_true()):
        keys = keys.scatter(rows, [fold(tidy_label(name)) for name in names.gather(rows)])
    if keys.str.starts_with("0").any():
        keys = keys.str.replace("^0+([0-9]+)$", "$1")
    return keys.replace("", None)


def _key_columns(
    source: Source, metadata: Mapping[str, pl.Series], on: str | None, sheet: str
) -> tuple[str, str]:
    """The column of names in the table and in the metadata: one that both have, or their first."""
    ours = {name_key(name): name for name in source.names}
    shared = [name for name in metadata if name_key(name) in ours]
    if on is not None:
        (key,) = find_columns([on], list(metadata), sheet)
    elif len(shared) > 1:
        key = max(shared, key=lambda name: metadata[name].n_unique())
    else:
        key = next(iter(shared or metadata))
    return ours.get(name_key(key), source.names[0]), key


def _unmatched(cells: pl.Series, where: str, other: str) -> list[str]:
    names = cells.unique(maintain_order=True).to_list()
    count = counted(len(names), "sample")
    return [f"No match in {other} for {count} of {where}: {quoted(names)}."] if names else []
