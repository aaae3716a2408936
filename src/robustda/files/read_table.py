"""The command line's reader, for Python users."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from robustda.data.schema import MAX_LEVELS
from robustda.data.table import Categories, DataColumn
from robustda.errors import InputError, warn
from robustda.files.columns.conversion import Conversion, Reading, days, stack
from robustda.files.columns.labels import category_levels
from robustda.files.columns.parsing import Parsed, as_text, parse
from robustda.files.columns.scan import Scan
from robustda.files.formats.pieces import Piece
from robustda.files.options import ReadOptions
from robustda.files.sources import open_source
from robustda.files.spelling import find_columns
from robustda.output import PathLike
from robustda.text.words import first_few

if TYPE_CHECKING:
    import pandas as pd

# Leading zeros, or more digits than a float holds: as a number, such a code would be damaged.
_CODE = r"^\s*(?:0[0-9]+|[0-9]{16,})\s*$"
_PROCESS = os.getpid()


class ReadingWarning(UserWarning):
    """Something in a file was passed over, merged or read as blank."""


def read_table(
    path: PathLike,
    *,
    target: str | None = None,
    numeric: Sequence[str] = (),
    categorical: Sequence[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
    letter_case: str | None = None,
    na_text: str | None = None,
) -> pd.DataFrame:
    """Read a table as the command line does, keeping every row and column.

    Parameters
    ----------
    path : str or path
        A CSV or TSV file (perhaps gzipped), a workbook, a Parquet, SPSS, Stata, SAS or ARFF file,
        or a folder or pattern of files with the same columns.
    target : str, optional
        The name of the labels. It helps to find the sheet and the header, and if it names a row,
        the table has its samples in columns and is turned.
    numeric, categorical : list of str, optional
        Columns to read as numbers, or as labels, whatever they look like.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    encoding : str, optional
        The encoding of a text file, such as ``"cp1251"``.
    delimiter : str, optional
        One character, or ``"comma"``, ``"semicolon"``, ``"tab"``, ``"bar"`` or ``"spaces"``.
    decimal : {"point", "comma"}, optional
        The decimal mark in numbers such as 1,234 that can be read both ways.
    header_line : int, optional
        The line or sheet row that holds the column names. With 0 they are V1, V2, ...
    letter_case : {"keep", "merge"}, optional
        Whether labels that differ only in letter case stay apart.
    na_text : {"keep", "blank"}, optional
        Whether NA, None and their like are labels or blanks, in a column of labels.

    Returns
    -------
    pandas.DataFrame
        Numbers as floats, labels as categories, dates written year first as datetimes, and
        anything else (names, notes, codes such as 007) as text. ``attrs`` has what an SPSS, Stata
        or SAS file says of itself: ``"column_labels"``, ``"value_labels"`` and ``"weights"``.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways that no option settles.

    Warns
    -----
    ReadingWarning
        For each notice that the command line would print about the cells or the layout.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "birds.csv").write_text("mass;kind\\n3,5;wren\\nn/a;wren\\n")
    ...     read_table(Path(folder, "birds.csv"))["mass"].tolist()
    [3.5, nan]
    """
    options = ReadOptions(
        sheet,
        encoding,
        delimiter,
        decimal,
        header_line,
        letter_case,
        na_text,
        numeric,
        categorical,
        np.inf,
    )
    read = _read if os.getpid() == _PROCESS else _read_in_new_process
    frame, notices = read(os.fspath(path), options, target)
    for notice in notices:
        warn(notice, ReadingWarning, stacklevel=2)
    return frame


def _read_in_new_process(*arguments: Any) -> tuple[pd.DataFrame, list[str]]:
    """A fork lacks the threads that Polars started, and Polars would wait for them forever."""
    command = [sys.executable, "-m", __name__, pickle.dumps(arguments).hex()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    answer = pickle.loads(subprocess.check_output(command, env=environment))
    if isinstance(answer, InputError):
        raise answer
    return answer


def _read(path: str, options: ReadOptions, target: str | None) -> tuple[pd.DataFrame, list[str]]:
    import pandas as pd

    source = open_source(path, options, {} if target is None else {target: False})
    find_columns([] if target is None else [target], source.names, source.name)
    scan, unnamed = Scan(source, source.names, source.categorical), set(source.unnamed)
    types = scan.types(source.names)
    names = [name for name in source.names if types[name] != "nothing" or name not in unnamed]
    if not scan.parts:
        return pd.DataFrame(columns=names), source.notices
    numbers = [
        n for n in names if types[n] in ("numbers", "nothing") and n not in source.categorical
    ]
    readings: dict[str, Reading] = dict(scan.numbers_of(numbers))
    pieces = list(map(scan.loader(names, ()), scan.parts))
    whole = [n for n in numbers if n not in source.declared and _is_whole(pieces, n)]
    codes = {name for piece in source.pieces for name in _codes(whole, piece)}
    readings = {name: reading for name, reading in readings.items() if name not in codes}
    notices = scan.number_notices(readings)
    for name in names:
        spellings = scan.contents[name].spellings
        filled = [rows for text, rows in spellings.items() if text.strip()]
        repeats = len({text.strip() for text in spellings} - {""}) <= min(
            sum(filled) / 2, MAX_LEVELS
        )
        if types[name] == "labels" and (repeats or name in source.categorical):
            readings[name], said = category_levels(name, scan.contents[name], options)
            notices += said
    table = stack([Conversion(readings).convert(parsed) for parsed in pieces])
    columns = dict(zip(table.names, map(_for_pandas, table.columns), strict=True))
    if texts := [name for name in names if name not in readings]:
        pieces = [parse(piece, texts, set(texts)) for piece in source.pieces]
    for name in texts:
        columns[name] = _text(
            pieces, name, scan.contents[name].words if types[name] == "dates" else 0
        )
    # Stacked columns are our own already. pandas is slow on many columns that it has not joined.
    copy = len(pieces) == 1 or len(names) > 50
    frame = pd.DataFrame({name: columns[name] for name in names}, copy=copy)
    said_of_itself = ("column_labels", "value_labels", "weights")
    frame.attrs = {key: value for key in said_of_itself if (value := getattr(source.files[0], key))}
    return frame, [*source.notices, *first_few(notices)]


def _is_whole(pieces: Sequence[Parsed], name: str) -> bool:
    runs = (some for parsed in pieces for some in (parsed.values[name][:8], parsed.values[name]))
    return not any((values % 1 > 0).any() for values in runs)


def _codes(names: Sequence[str], piece: Piece) -> Iterator[str]:
    """Find the columns of digits that are not amounts."""
    columns = piece.load(names, set(names)).columns if names else {}
    texts = {name: as_text(cells) for name, cells in columns.items() if not cells.dtype.is_float()}
    if texts:
        found = pl.concat(texts.values()).str.contains(_CODE).fill_null(False).to_numpy()
        yield from compress(texts, np.ravel(found.reshape(len(texts), -1).any(axis=1)))


def _for_pandas(column: DataColumn) -> Any:
    import pandas as pd

    if isinstance(column, Categories):
        return pd.Categorical.from_codes(column.codes, pd.Index(column.levels))
    return column


def _text(pieces: Sequence[Parsed], name: str, dates: int) -> Any:
    """Give datetimes if all of that many dates are written year first, and else the text."""
    cells = pl.concat([parsed.text[name] for parsed in pieces]).str.strip_chars().replace("", None)
    if dates:
        moments = (days(cells) * 86_400).round()
        if np.count_nonzero(~np.isnan(moments)) == dates:
            return moments.astype("datetime64[s]")
    return cells.to_list()


if __name__ == "__main__":
    try:
        pickle.dump(_read(*pickle.loads(bytes.fromhex(sys.argv[1]))), sys.stdout.buffer)
    except InputError as error:
        pickle.dump(error, sys.stdout.buffer)
