"""Open a file, a folder or a pattern of files as one table in pieces."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from robustda.analysis.clean_up import Changes
from robustda.errors import InputError
from robustda.files.formats.decoding import LocalFile, unzipped
from robustda.files.formats.delimited import open_text
from robustda.files.formats.parquet import open_parquet
from robustda.files.formats.pieces import Cells, OpenFile, Piece
from robustda.files.formats.statistical import START_BYTES, open_statistical, statistical_format
from robustda.files.options import ReadOptions
from robustda.files.spelling import find_columns
from robustda.output import PathLike
from robustda.progress import track
from robustda.text.words import counted, first_few, quoted

# In a folder, the first of these families that is present is the table.
_FAMILIES = (
    (".parquet", ".pq", ".parq"),
    (".csv", ".tsv", ".csv.gz", ".tsv.gz"),
    (".xlsx", ".xls", ".ods", ".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt", ".arff"),
    (".txt", ".dat", ".txt.gz"),
)
_MADE_UP_NAME = re.compile(r"Unnamed: \d+|__index_level_\d+__|__null_dask_index__|\.\.\.\d+")


@dataclass(frozen=True, eq=False)
class Source:
    """Files with the same columns, read as one table."""

    name: str
    files: Sequence[OpenFile]
    options: ReadOptions
    before_filter: Source | None = None
    changes: Changes = field(default_factory=Changes)

    @property
    def unfiltered(self) -> Source:
        """With the labels of the rows that a condition has passed over."""
        return self.before_filter or self

    @property
    def headings(self) -> dict[str, str]:
        return self.files[0].headings

    @property
    def names(self) -> list[str]:
        return list(self.headings)

    @property
    def unnamed(self) -> list[str]:
        """The columns with no name, or with one that pandas or R made up."""
        return [
            name
            for name, heading in self.headings.items()
            if not heading.strip() or _MADE_UP_NAME.fullmatch(name)
        ]

    @cached_property
    def declared(self) -> dict[str, bool]:
        """The columns whose type the user gave, each with whether it is numbers."""
        numeric = find_columns(self.options.numeric, self.names, self.name)
        categorical = find_columns(self.options.categorical, self.names, self.name)
        if both := sorted(set(numeric) & set(categorical)):
            raise InputError(f"Column {quoted(both)} is given as both numeric and categorical.")
        return dict.fromkeys(numeric, True) | dict.fromkeys(categorical, False)

    @cached_property
    def categorical(self) -> set[str]:
        """The columns that are labels whatever they hold, as the user or else the file says."""
        types = dict.fromkeys(self.files[0].nominal, False) | self.declared
        return {name for name, is_numbers in types.items() if not is_numbers}

    @property
    def pieces(self) -> list[Piece]:
        return [piece for file in self.files for piece in file.pieces]

    @cached_property
    def piece_files(self) -> list[int]:
        return [number for number, file in enumerate(self.files) for _ in file.pieces]

    @property
    def is_large(self) -> bool:
        cells = sum(piece.rows for piece in self.pieces) * len(self.headings)
        return self.options.workers.remote or cells > self.options.stream_above * 1e6

    @property
    def notices(self) -> list[str]:
        return first_few(list(dict.fromkeys(text for file in self.files for text in file.notices)))

    @property
    def description(self) -> str:
        kinds = "; ".join(dict.fromkeys(file.description for file in self.files))
        return kinds if len(self.files) == 1 else f"{counted(len(self.files), 'file')}: {kinds}"

    def place(self, piece: int, row: int, line: int) -> str:
        """Say where a data row is, as a person would look for it."""
        file = self.files[self.piece_files[piece]]
        if len(self.files) > 1:
            return f"row {row} ({file.line_word} {line} of {file.name})"
        return f"row {row}" + ("" if file.line_word == "row" else f" ({file.line_word} {line})")


def input_files(path: PathLike) -> list[Path]:
    """List the files that a file name, a folder or a pattern stands for, in order of name."""
    text = os.fspath(path)
    if text == "-":
        return [Path(text)]
    if os.path.isdir(text):
        found = [
            file
            for file in Path(text).rglob("*")
            if not any(part.startswith((".", "_", "~$")) for part in file.relative_to(text).parts)
        ]
        families = ([f for f in found if f.name.lower().endswith(ends)] for ends in _FAMILIES)
        files = next((family for family in families if family), [])
        problem = f"The folder {text} holds no CSV or Parquet files."
    elif os.path.exists(text):
        return [Path(text)]
    else:
        files = [Path(match) for match in glob.glob(text, recursive=True)]
        problem = f"No file matches {text}." if "*" in text else f"The file {text} does not exist."
    files = sorted(filter(Path.is_file, files), key=_natural_order)
    if not files:
        raise InputError(f"{problem} Check the path.")
    return files


def _natural_order(path: Path) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path))


def open_source(path: PathLike, options: ReadOptions, expected: Mapping[str, bool]) -> Source:
    """Work out the layout. `expected` names columns, each with whether it holds numbers."""
    name = os.fspath(path)
    options.workers.connect()
    try:
        if name == "-":
            name = "standard input"
            files = [_open(LocalFile.copy_of(sys.stdin.buffer), name, options, expected)]
        else:
            files = [
                _with_partitions(_open(_local(file), str(file), options, expected), file, name)
                for file in track(input_files(path), "Opening files")
            ]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or name}: {error.strerror}.") from None
    for file in files[1:]:
        if different := sorted(file.headings.keys() ^ files[0].headings.keys()):
            raise InputError(
                f"{file.name} and {files[0].name} differ in the columns {quoted(different)}. "
                "Give a pattern such as 'folder/part*.csv' that matches files of one table."
            )
    return Source(name, files, options)


def _local(path: Path) -> LocalFile:
    if path.is_file():
        return LocalFile(path)
    with path.open("rb") as pipe:
        return LocalFile.copy_of(pipe)


def _open(
    file: LocalFile, name: str, options: ReadOptions, expected: Mapping[str, bool]
) -> OpenFile:
    """Go by the first bytes, since extensions lie and standard input has none."""
    if file.read(2) == b"\x1f\x8b":
        file = unzipped(file, name)
    start = file.read(START_BYTES)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from robustda.files.formats.workbooks import open_workbook

        return open_workbook(file, name, options, expected)
    if options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    if start.startswith(b"PAR1\x15") or name.lower().endswith(_FAMILIES[0]):
        return open_parquet(file, name)
    if kind := statistical_format(start):
        return open_statistical(file, name, kind, options, expected)
    return open_text(file, name, options, expected)


@dataclass(frozen=True)
class _Partition:
    """A piece under folders such as species=setosa, which stand for columns."""

    piece: Piece
    constants: dict[str, str]

    @property
    def rows(self) -> int:
        return self.piece.rows

    def load(self, names: Sequence[str], text: Collection[str] = ()) -> Cells:
        cells = self.piece.load([name for name in names if name not in self.constants], text)
        added = {
            name: pl.repeat(value, len(cells.lines), dtype=pl.String, eager=True)
            for name, value in self.constants.items()
        }
        return replace(cells, columns=cells.columns | added).select(names)


def _with_partitions(file: OpenFile, path: Path, root: str) -> OpenFile:
    folders = [part.partition("=") for part in path.parent.parts if part not in Path(root).parts]
    constants = {
        unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for name, equals, value in folders
        if equals and name and unquote(name) not in file.headings
    }
    if not constants:
        return file
    pieces = [_Partition(piece, constants) for piece in file.pieces]
    return replace(file, headings=file.headings | {name: name for name in constants}, pieces=pieces)
