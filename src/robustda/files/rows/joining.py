"""Adding a sheet of sample metadata to a table, by the samples' names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np

from robustda.errors import InputError
from robustda.files.options import ReadOptions
from robustda.files.rows.conditions import cell_key
from robustda.files.rows.pieces import Joined, spellings, whole_text, with_pieces
from robustda.files.sources import Source, open_source
from robustda.files.spelling import find_columns, name_key
from robustda.output import PathLike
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
    ours, key = _keys(
        source, {name: cells.is_unique().all() for name, cells in metadata.items()}, on, sheet.name
    )
    samples = [cell_key(name) for name in metadata[key]]
    if 2 * len(set(samples) & set(map(cell_key, source.names))) > len(source.names):
        firsts = spellings(source, source.names[0])[0][1][:MEASUREMENTS]
        source = open_source(path, options, dict.fromkeys(filter(None, firsts), True))
        ours = source.names[0]
    names = dict(zip(samples, metadata[key], strict=True))
    if repeated := [
        names[name] for name, rows in Counter(samples).items() if rows > 1 and name != ""
    ]:
        raise InputError(
            f"{sheet.name} has several rows for {quoted(repeated)} in column {quote(key)}. Give "
            "each sample one row, or name another column with --on."
        )
    places = {name: place for place, name in enumerate(samples) if name != ""}
    cells = spellings(source, ours)
    present = dict.fromkeys(name for _, distinct in cells for name in distinct)
    unmatched = [name for name in present if cell_key(name) not in places]
    if len(unmatched) == len(present):
        raise InputError(
            f"No sample in column {quote(ours)} of {source.name} ({quoted(present)}) is in column "
            f"{quote(key)} of {sheet.name} ({quoted(metadata[key])}). Name their column with --on."
        )
    seen, own = set(map(cell_key, present)), set(map(name_key, source.names))
    twice = [name for name in metadata if name != key and name_key(name) in own]
    added = {
        name: column.extend_constant("", 1)
        for name, column in metadata.items()
        if name != key and name not in twice
    }
    notices = [
        *_unmatched(unmatched, source.name, sheet.name),
        *_unmatched([names[name] for name in places if name not in seen], sheet.name, source.name),
    ]
    if twice:
        notices.append(f"Both files have column {quoted(twice)}. That of {source.name} is used.")
    pieces = []
    for piece, (codes, distinct) in zip(source.pieces, cells, strict=True):
        found = np.array([places.get(cell_key(name), len(samples)) for name in distinct], np.int32)
        pieces.append(Joined(piece, added, found[codes], ours))
    return with_pieces(source, pieces, notices, list(added))


def _keys(source: Source, unique: dict[str, bool], on: str | None, sheet: str) -> tuple[str, str]:
    """The column of names in the table and in the metadata: one that both have, or their first."""
    ours = {name_key(name): name for name in source.names}
    if on is not None:
        (key,) = find_columns([on], list(unique), sheet)
    else:
        shared = sorted(
            (name for name in unique if name_key(name) in ours), key=lambda n: not unique[n]
        )
        key = next(iter(shared or unique))
    return ours.get(name_key(key), source.names[0]), key


def _unmatched(names: list[str], where: str, other: str) -> list[str]:
    count = counted(len(names), "sample")
    return [f"No match in {other} for {count} of {where}: {quoted(names)}."] if names else []
