"""pandas and Polars frames to tables, and results back to frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from robustda.core.arrays import Floats
from robustda.errors import InputError
from robustda.model.table import Categories, Column, Label, Table

# Text with more different values than this, mostly numbers or mostly unique, is not categories.
MANY_LEVELS = 20


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def column_names(frame: Any) -> tuple[str, ...] | None:
    """The names, or None if they are not all text (as scikit-learn has it)."""
    names = frame.columns.tolist() if isinstance(frame, pd.DataFrame) else _wrap(frame).columns
    if not all(isinstance(name, str) for name in names):
        return None
    if len(set(names)) < len(names):
        repeated = pd.Index(names)[pd.Index(names).duplicated()][0]
        raise InputError(f"Two columns are both named {repeated!r}. Rename one.")
    return tuple(names)


def _wrap(frame: Any) -> nw.DataFrame[Any]:
    return nw.from_native(frame, eager_only=True)


def pick(frame: Any, names: Sequence[str]) -> Any:
    if isinstance(frame, pd.DataFrame):
        return frame[list(names)]
    return _wrap(frame)[:, list(names)].to_native()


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


def _pandas_column(name: str, series: pd.Series) -> Column:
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


def _other_column(name: str, series: nw.Series[Any]) -> Column:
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


def _unusable(name: str, kind: object) -> ValueError:
    return InputError(
        f"Column {name!r} holds {kind}, which is neither numbers nor categories. Leave it out, or "
        "turn it into numbers."
    )


def check_categories(table: Table) -> None:
    for name, column in zip(table.names, table.columns, strict=True):
        if isinstance(column, Categories):
            check_levels(name, column.levels, len(column))


def check_levels(name: str, levels: Sequence[Label], n_rows: int) -> None:
    """Refuse text that would be misread as categories: spoilt numbers, and identifiers."""
    if len(levels) <= MANY_LEVELS:
        return
    words = [level for level in levels if not _is_decimal(level)]
    if 0 < 10 * len(words) <= len(levels):
        raise InputError(
            f"Column {name!r} is numbers with text such as {words[0]!r} among them. Read the "
            "file with robustda.read_table, or use pandas.to_numeric(..., errors='coerce')."
        )
    if 2 * len(levels) > n_rows:
        raise InputError(
            f"Column {name!r} has {len(levels):,} different labels in {n_rows:,} rows, so it "
            "names rows and does not group them. Leave it out or, if it holds numbers, convert it."
        )


def _is_decimal(level: object) -> bool:
    return str(level).strip().lstrip("+-").replace(",", "").replace(".", "", 1).isdecimal()


def frame_like(X: Any, columns: Mapping[str, Any]) -> Any:
    """A Polars frame for Polars input, and otherwise a pandas one, with X's index if it has one."""
    if nw.dependencies.is_polars_dataframe(X):
        polars = nw.get_native_namespace(X)
        lists = {k: v.tolist() if v.dtype == object else v for k, v in columns.items()}
        return polars.DataFrame(lists, nan_to_null=True, strict=False)
    return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)
