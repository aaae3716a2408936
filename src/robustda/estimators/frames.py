"""pandas and Polars frames to tables, and results back to frames."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from robustda.core.arrays import Floats
from robustda.data.schema import BLANK_WORDS, spelling
from robustda.data.table import Categories, DataColumn, Label, Table
from robustda.errors import InputError, warn

# Text with more different values than this, mostly numbers or mostly unique, is not categories.
MANY_LEVELS = 20
# Text with this many different fractions is measurements, however few its values.
FEW_FRACTIONS = 5
# Up to this many whole numbers as text may be codes. As categories, a count loses only a little.
FEW_CODES = 10
# A leading zero, as in 007, marks a code.
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf", re.IGNORECASE)
_FRACTION = re.compile(r"[+-]?\d*[.,]\d+")


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def column_names(frame: Any) -> tuple[str, ...] | None:
    """The names as text, so that 2022 is "2022"; None if they are numbers that repeat."""
    given = frame.columns.tolist() if isinstance(frame, pd.DataFrame) else _wrap(frame).columns
    names = tuple(map(spelling, given))
    if len(set(names)) == len(names):
        return names
    if not any(isinstance(name, str) for name in given):
        return None
    repeated = pd.Index(names)[pd.Index(names).duplicated()][0]
    raise InputError(f"Two columns are both named {repeated!r}. Rename one.")


def is_numbered(frame: Any) -> bool:
    """Whether its columns are 0, 1, 2 and so on, which pandas gives to a frame without names."""
    labels = frame.columns
    return isinstance(labels, pd.Index) and labels.equals(pd.RangeIndex(len(labels)))


def _wrap(frame: Any) -> nw.DataFrame[Any]:
    return nw.from_native(frame, eager_only=True)


def pick(frame: Any, places: list[int]) -> Any:
    if isinstance(frame, pd.DataFrame):
        return frame.iloc[:, places]
    return _wrap(frame)[:, places].to_native()


def numbers_of(frame: Any) -> Floats | None:
    """A frame of plain numbers as one array, often without a copy; None for any other frame."""
    if isinstance(frame, pd.DataFrame):
        if all(dtype.kind in "fiub" and dtype != "category" for dtype in set(frame.dtypes)):
            plain = all(isinstance(dtype, np.dtype) for dtype in set(frame.dtypes))
            return frame.to_numpy(float) if plain else frame.to_numpy(float, na_value=np.nan)
        return None
    wrapped = _wrap(frame)
    if all(dtype.is_float() or dtype.is_integer() for dtype in wrapped.schema.values()):
        return np.asarray(wrapped.to_numpy(), dtype=float)
    return None


def table_of(frame: Any, names: Sequence[str]) -> Table:
    if isinstance(frame, pd.DataFrame):
        columns = (_pandas_column(n, s) for n, (_, s) in zip(names, frame.items(), strict=True))
    else:
        columns = map(_other_column, names, _wrap(frame).iter_columns())  # type: ignore[assignment]
    return Table(tuple(names), tuple(columns))


def _pandas_column(name: str, series: pd.Series) -> DataColumn:
    dtype = series.dtype
    if dtype.kind in "mMc" or isinstance(dtype, pd.PeriodDtype):
        raise _unusable(name, dtype)
    if dtype.kind in "fiub":
        return series.to_numpy(float, na_value=np.nan)
    codes, uniques = pd.factorize(series)
    levels = uniques.tolist()
    if isinstance(dtype, pd.CategoricalDtype):
        plain = (level if isinstance(level, str | int | float) else str(level) for level in levels)
        return Categories(codes, tuple(plain))
    if all(isinstance(level, Number | np.bool_) for level in levels):
        return np.array([*levels, np.nan], dtype=float)[codes]
    for level in levels:
        if not isinstance(level, str | int | float):
            raise _unusable(name, type(level).__name__)
    return Categories(codes, tuple(levels))


def _other_column(name: str, series: nw.Series[Any]) -> DataColumn:
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return series.cast(nw.Float64).to_numpy()
    if series.dtype not in (nw.String, nw.Categorical, nw.Enum):
        if series.null_count() == len(series):
            return np.full(len(series), np.nan)
        raise _unusable(name, series.dtype)
    text = series.cast(nw.String)
    levels = text.drop_nulls().unique().to_list()
    if not levels:
        return np.full(len(series), np.nan)
    codes = text.replace_strict(levels, range(len(levels)), return_dtype=nw.Int64)
    return Categories(codes.fill_null(-1).to_numpy(), tuple(levels))


def _unusable(name: str, kind: object) -> InputError:
    return InputError(
        f"Column {name!r} holds {kind}, which is neither numbers nor categories. Leave it out, or "
        "turn it into numbers."
    )


def declared_categories(frame: Any) -> list[bool]:
    """For each column, whether its type says that it holds categories, not just text."""
    if isinstance(frame, pd.DataFrame):
        return [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes]
    return [dtype in (nw.Categorical, nw.Enum) for dtype in _wrap(frame).schema.values()]


def holds_numbers(name: str, levels: Sequence[Label], n_rows: int, declared: bool) -> bool:
    """Whether a column's text is numbers. Spoilt numbers and identifiers are refused."""
    cells = [text for level in levels if (text := str(level).strip()).lower() not in BLANK_WORDS]
    if not declared and cells and all(map(_NUMBER.fullmatch, cells)):
        if len(cells) > FEW_CODES or not all(map(str.isdecimal, cells)):
            return True
        if len(cells) > 2:
            warn(
                f"Column {name!r} holds a few whole numbers as text, which are taken as "
                "categories. Convert it to numbers, or to the type category, to say which it is."
            )
    words = [cell for cell in cells if not _is_decimal(cell)]
    fractions = [cell for cell in cells if _FRACTION.fullmatch(cell)]
    measured = not declared and len(fractions) >= max(FEW_FRACTIONS, 2 * len(words))
    if measured or (len(levels) > MANY_LEVELS and 0 < 10 * len(words) <= len(levels)):
        odd = (words or [cell for cell in cells if not _NUMBER.fullmatch(cell)])[0]
        raise InputError(
            f"Column {name!r} is numbers with text such as {odd!r} among them. Read the file with "
            "robustda.read_table, or use pandas.to_numeric(..., errors='coerce'). If it holds "
            "labels, give it the type category."
        )
    if len(levels) > MANY_LEVELS and 2 * len(levels) > n_rows:
        raise InputError(
            f"Column {name!r} has {len(levels):,} different labels in {n_rows:,} rows, so it "
            "names rows and does not group them. Leave it out or, if it holds numbers, convert it."
        )
    return False


def _is_decimal(text: str) -> bool:
    return text.lstrip("+-").replace(",", "").replace(".", "", 1).isdecimal()


def frame_like(X: Any, columns: Mapping[str, Any]) -> Any:
    """A Polars frame for Polars input, and otherwise a pandas one, with X's index if it has one."""
    if nw.dependencies.is_polars_dataframe(X):
        polars = nw.get_native_namespace(X)
        lists = {k: v.tolist() if v.dtype == object else v for k, v in columns.items()}
        return polars.DataFrame(lists, nan_to_null=True, strict=False)
    return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)
