"""Read the files of SPSS and Stata."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from robustda.errors import InputError
from robustda.files.formats.decoding import LocalFile
from robustda.files.formats.pieces import Cells, HeldPiece, OpenFile, name_columns
from robustda.files.spelling import fold, tidy, tidy_label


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
