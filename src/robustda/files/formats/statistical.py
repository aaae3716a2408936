"""Read the files of SPSS, Stata, SAS and Weka, with what they say about their columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from robustda.errors import InputError
from robustda.files.formats.decoding import LocalFile
from robustda.files.formats.pieces import Cells, HeldPiece, OpenFile, name_columns
from robustda.files.options import ReadOptions
from robustda.text.spelling import fold, tidy, tidy_label
from robustda.text.words import quoted

START_BYTES = 1 << 16  # An ARFF file may open with pages of comments.
# Each format's first bytes, and the name of pyreadstat's reader.
_FORMATS = {
    "SPSS": (rb"\$FL[23]", "read_sav"),
    "SPSS portable": (rb"(?s).{0,200}ASCII SPSS PORT FILE", "read_por"),
    "Stata": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "read_dta"),
    "SAS": (rb"\x00{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    "SAS transport": (rb"HEADER RECORD\*{7}LIB", "read_xport"),
    "ARFF": (rb"(?is)(?:.*\n)?[ \t]*@relation\s.*\n[ \t]*@attribute\s", ""),
}
# SPSS itself takes numbers for a scale from this many values on, whatever else it is told.
_MOST_CODES = 24
# Where a file gives no measure, labels that this many columns share are those of a rating scale.
_BATTERY, _SCALE_POINTS = 3, range(4, 12)


def statistical_format(start: bytes) -> str | None:
    return next((kind for kind, (mark, _) in _FORMATS.items() if re.match(mark, start)), None)


def open_statistical(
    file: LocalFile, name: str, kind: str, options: ReadOptions, expected: Mapping[str, bool]
) -> OpenFile:
    """User-defined missing values come as blanks, and the codes of categories as their labels."""
    if kind == "ARFF":
        return _open_arff(file, name)
    import pyreadstat

    read = getattr(pyreadstat, _FORMATS[kind][1])
    settings = (
        {"encoding": options.encoding} if options.encoding and kind != "SPSS portable" else {}
    )
    try:
        frame, about = read(str(file.path), output_format="polars", **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{name} cannot be read as an {kind} file ({error}). Save it again, or give --encoding."
        ) from None
    headings = name_columns(frame.columns, name)
    value_labels = {
        tidy(heading): {
            tidy_label(code): tidy_label(label) for code, label in labels.items() if label.strip()
        }
        for heading, labels in about.variable_value_labels.items()
    }
    sharing = Counter(tuple(labels.items()) for labels in value_labels.values())
    given = dict.fromkeys(options.numeric, True) | dict.fromkeys(options.categorical, False)
    given = {fold(tidy(column)): number for column, number in (given | dict(expected)).items()}
    columns, nominal, scales = {}, [], []
    for column, heading in headings.items():
        cells, labels = frame.get_column(heading), value_labels.get(column, {})
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        as_number = given.get(fold(column))
        if as_number is None:
            measure = about.variable_measure.get(heading)
            as_number = not _is_nominal(cells, labels, measure, sharing[tuple(labels.items())])
            if as_number and labels:
                scales.append(column)
        columns[column] = cells if as_number else _labelled(cells, labels)
        if not as_number:
            nominal.append(column)
    notices = []
    if scales:
        notices.append(
            f"The value labels of {quoted(scales)} are those of a scale, so the codes are read as "
            "numbers. --categorical makes categories of a column."
        )
    meanings = about.column_names_to_labels
    return replace(
        _held(name, headings, columns, f"{kind}, with its value labels" if value_labels else kind),
        notices=notices,
        nominal=nominal,
        ordinal=[c for c, h in headings.items() if about.variable_measure.get(h) == "ordinal"],
        weights=_weight_column(file, about) if kind == "SPSS" else None,
        column_labels={
            c: tidy(meanings[h])
            for c, h in headings.items()
            if meanings.get(h) not in (None, "", h)
        },
        value_labels=value_labels,
    )


def _held(
    name: str, headings: dict[str, str], columns: dict[str, pl.Series], kind: str
) -> OpenFile:
    rows = max(map(len, columns.values()), default=0)
    pieces = [HeldPiece(Cells(columns, np.arange(1, rows + 1)))] if rows else []
    return OpenFile(name, headings, pieces, kind)


def _is_nominal(
    cells: pl.Series, labels: Mapping[str, str], measure: str | None, sharing: int
) -> bool:
    if not cells.dtype.is_numeric():
        return bool(labels)
    if measure in ("scale", "ordinal") or not (labels or measure == "nominal"):
        return False
    codes = set(map(tidy_label, cells.drop_nulls().unique().head(len(labels) + _MOST_CODES)))
    if measure == "nominal":
        return codes <= labels.keys() or (len(codes) < _MOST_CODES and "." not in "".join(codes))
    return codes <= labels.keys() and not (sharing >= _BATTERY and len(labels) in _SCALE_POINTS)


def _labelled(cells: pl.Series, labels: Mapping[str, str]) -> pl.Series:
    texts = {
        code: labels.get(tidy_label(code), tidy_label(code)) for code in cells.drop_nulls().unique()
    }
    return pl.Series(list(map(texts.get, cells.to_list())), dtype=pl.String)


def _weight_column(file: LocalFile, about: Any) -> str | None:
    """Find the variable of WEIGHT BY, which pyreadstat does not report.

    The header gives its place, from 1, among the variable records that follow it. A text takes
    several records and a number one, so the numbers are counted.
    """
    with file.path.open("rb") as stream:
        header = stream.read(176)
        order = "<i4" if header[64] else ">i4"
        place = int(np.frombuffer(header, order, 1, 76)[0])
        if not place:
            return None
        numbers = 0
        for _ in range(place):
            _, width, has_label, missing = np.frombuffer(stream.read(32), order, 4).tolist()
            label = int(np.frombuffer(stream.read(4), order)[0]) if has_label else 0
            stream.seek(-(-label // 4) * 4 + 8 * abs(missing), 1)
            numbers += width == 0
    names = [name for name, kind in about.readstat_variable_types.items() if kind != "string"]
    return tidy(names[numbers - 1]) if width == 0 else None


def _open_arff(file: LocalFile, name: str) -> OpenFile:
    from scipy.io import arff

    try:
        with file.path.open(encoding="utf-8", errors="replace") as stream:
            rows, about = arff.loadarff(stream)
        if rows.dtype.hasobject:
            raise NotImplementedError("it has relational attributes")
    except (arff.ArffError, NotImplementedError, ValueError, IndexError, StopIteration) as error:
        raise InputError(
            f"{name} is an ARFF file that cannot be read ({error}). Sparse rows, strings, and "
            "labels with quotation marks or accents are not supported: save it as CSV."
        ) from None
    headings = name_columns(about.names(), name)
    columns = {}
    for column, heading in headings.items():
        cells = rows[heading]
        columns[column] = pl.Series(cells.astype(str if cells.dtype.kind in "SM" else float))
        if cells.dtype.kind == "S":
            columns[column] = columns[column].str.strip_chars("'").replace("?", None)
    nominal = [column for column, heading in headings.items() if about[heading][0] == "nominal"]
    return replace(_held(name, headings, columns, "ARFF"), nominal=nominal)
