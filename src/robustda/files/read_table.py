"""The command line's reader, for Python users."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from robustda.errors import warn
from robustda.files.cells import PLAIN
from robustda.files.columns.conversion import Conversion, Numbers, Reading, days, stack
from robustda.files.columns.labels import category_levels
from robustda.files.columns.parsing import Parsed, as_text
from robustda.files.columns.scan import Scan
from robustda.files.formats.pieces import Piece
from robustda.files.options import ReadOptions
from robustda.files.sources import open_source
from robustda.model.schema import MAX_LEVELS
from robustda.model.table import Categories, Column
from robustda.output import PathLike
from robustda.text.words import first_few

if TYPE_CHECKING:
    import pandas as pd

# Leading zeros, or more digits than a float holds: as a number, such a code would be damaged.
_CODE = r"^\s*(?:0[0-9]+|[0-9]{16,})\s*$"


class ReadingWarning(UserWarning):
    """Something in a file was passed over, merged or read as blank."""


def read_table(path: PathLike, **options: Any) -> pd.DataFrame:
    """Read a table as the command line does, keeping every row and column.

    Parameters
    ----------
    path : str or path
        A CSV or TSV file (perhaps gzipped), a workbook, a Parquet, SPSS or Stata file, or a
        folder or pattern of files with the same columns.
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
        anything else (names, notes, codes such as 007) as text.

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
    import pandas as pd

    source = open_source(path, replace(ReadOptions(**options), stream_above=np.inf), {})
    scan = Scan(source, source.names)
    contents, unnamed = scan.contents, set(source.unnamed)
    names = [n for n, t in contents.items() if t.numbers + t.words or n not in unnamed]
    whole = [n for n in names if 0 < contents[n].kinds[PLAIN] == contents[n].numbers]
    codes = {name for piece in source.pieces for name in _codes(whole, piece)}
    texts = {n for n in names if contents[n].holds_labels or contents[n].holds_dates or n in codes}
    scan.count_labels(texts)
    readings: dict[str, Reading] = {n: Numbers(scan.decimal_of(n)) for n in names if n not in texts}
    notices = scan.number_notices(list(readings))
    for name in names:
        content = contents[name]
        distinct = len({text.strip() for text in content.spellings} - {""})
        if content.holds_labels and distinct <= min(
            (content.words + content.numbers) / 2, MAX_LEVELS
        ):
            readings[name], said = category_levels(name, content, source.options)
            notices += said
    for notice in (*source.notices, *first_few(notices)):
        warn(notice, ReadingWarning, stacklevel=2)
    pieces = list(map(scan.loader(names, texts), scan.parts))
    if not pieces:
        return pd.DataFrame(columns=names)
    table = stack([Conversion(readings).convert(parsed) for parsed in pieces])
    columns = dict(zip(table.names, map(_for_pandas, table.columns), strict=True))
    for name in texts - readings.keys():
        columns[name] = _text(
            pieces, name, contents[name].words if contents[name].holds_dates else 0
        )
    # Stacked columns are our own already. pandas is slow on many columns that it has not joined.
    copy = len(pieces) == 1 or len(names) > 50
    return pd.DataFrame({name: columns[name] for name in names}, copy=copy)


def _codes(names: Sequence[str], piece: Piece) -> Iterator[str]:
    """Find the columns of digits that are not amounts."""
    columns = piece.load(names, set(names)).columns if names else {}
    texts = {name: as_text(cells) for name, cells in columns.items() if not cells.dtype.is_float()}
    if texts:
        found = pl.concat(texts.values()).str.contains(_CODE).fill_null(False).to_numpy()
        yield from compress(texts, found.reshape(len(texts), -1).any(axis=1))


def _for_pandas(column: Column) -> Any:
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
