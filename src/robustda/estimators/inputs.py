"""What users pass to an estimator, checked and turned into arrays.

Plain NumPy input takes a short way; scikit-learn's validators word the errors for the rest.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from robustda.analysis.validation.hit_ratios import Strata
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.data.regridding import regridded
from robustda.data.schema import Feature, Schema, feature_of, positions, unseen_notice
from robustda.data.table import Categories
from robustda.errors import InputError, notify, users_input, warn
from robustda.estimators import frames
from robustda.model.recipe import Recipe, class_order

# Integer labels under this are counted rather than sorted.
SMALL_LABELS = 2**16
ALL_ZERO = "Every sample weight is zero, which leaves no rows."


def is_lazy(data: Any) -> bool:
    """Whether it is a Dask array, frame or series. Asking does not import Dask."""
    return type(data).__module__.startswith(("dask.array", "dask.dataframe"))


def _check_in_memory(X: Any) -> None:
    if is_lazy(X):
        raise InputError(
            "This needs rows in memory, and X is a Dask collection. Give X.compute(), or a sample "
            "of its rows. The estimators' fit, score, predictions and diagnose take X as it is."
        )


def dataset(
    X: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> tuple[Dataset, Mask | None]:
    """The training data and, if rows of weight 0 were removed from it, which rows stayed."""
    schema, values = training_values(X)
    classes, labels = encode_labels(y, len(values))
    weights = checked_weights(sample_weight, len(values))
    rows = ArrayRows(values, labels, len(classes), weights)
    data = Dataset(schema, classes, rows, groups=group_codes(groups, len(values)))
    if weights is None or weights.all():
        return data.counted(), None
    return data.take(weights > 0).counted(), weights > 0


def in_order(data: Dataset, recipe: Recipe, order: Any) -> tuple[Dataset, Recipe]:
    """An estimator's own classes stay sorted, since scikit-learn's metrics count on that."""
    if order is None:
        return data, recipe
    return data.in_order(class_order(data.classes.tolist(), list(order))), replace(
        recipe, ordered=True
    )


def batch(
    X: Any,
    y: Any,
    sample_weight: Any,
    classes: Any,
    earlier: tuple[Schema, NDArray[Any]] | None,
    owner: str,
) -> Dataset:
    """One batch of training data, with the columns and classes of any earlier ones."""
    given = None if classes is None else encode_labels(classes, len(classes))[0]
    if earlier is None:
        schema, values = training_values(X)
        known = encode_labels(y, len(values))[0] if given is None else given
        if len(known) < 2:
            raise InputError(
                f"There is only one class, {known.tolist()[0]!r}. Give all in classes=."
            )
    else:
        schema, known = earlier
        values = new_values(X, schema, owner)
        if given is not None and not np.array_equal(given, known):
            raise InputError(f"classes={classes!r} is not the same as on the first call: {known}.")
    found, codes = encode_labels(y, len(values))
    places = np.array(positions(known.tolist(), found.tolist()))
    if places.min() < 0:
        raise InputError(
            f"y has the new class {found.tolist()[places.argmin()]!r}. Name every class in "
            "classes= on the first call to partial_fit."
        )
    weights = checked_weights(sample_weight, len(values))
    return Dataset(schema, known, ArrayRows(values, places[codes], len(known), weights))


def plain_schema(X: Any) -> Schema:
    """The columns of an array or a frame, taken as numbers."""
    names = frames.column_names(X) if frames.is_frame(X) else None
    if names and not frames.is_numbered(X):
        return Schema(tuple(map(Feature, names)))
    return replace(Schema.unnamed(X.shape[1]), numbered=bool(names))


def training_values(X: Any) -> tuple[Schema, Floats]:
    if type(X) is np.ndarray or not frames.is_frame(X) or 0 in X.shape:
        values = _array(X)
        return Schema.unnamed(values.shape[1]), values
    schema, numbers = plain_schema(X), frames.numbers_of(X)
    if numbers is not None:
        return schema.with_blank_columns(numbers), numbers
    table = frames.table_of(X, schema.names)
    features = []
    for name, cells, declared in zip(
        table.names, table.columns, frames.declared_categories(X), strict=True
    ):
        if isinstance(cells, Categories) and frames.holds_numbers(
            name, cells.levels, len(cells), declared
        ):
            features.append(Feature(name))
        else:
            features.append(feature_of(name, cells))
    schema = replace(schema, features=tuple(features))
    values = schema.encode(table)
    return schema.with_blank_columns(values), values


def new_values(X: Any, schema: Schema, owner: str) -> Floats:
    """Rows to score, encoded as the training rows were."""
    if type(X) is not np.ndarray and frames.is_frame(X):
        schema, notices = regridded(schema, frames.column_names(X) or ())
        notify(notices)
    if schema.derived is not None:
        return schema.derived.work(new_values(X, schema.derived.source, owner))
    if type(X) is np.ndarray or not frames.is_frame(X):
        if schema.numeric:
            X = _array(X)
        else:
            _check_in_memory(X)
            with users_input():
                X = pd.DataFrame(check_array(X, dtype=object, ensure_all_finite=False))
    X = model_columns(X, schema, owner)
    if isinstance(X, np.ndarray):
        return X
    numbers = frames.numbers_of(X) if schema.numeric else None
    if numbers is not None:
        return numbers
    table = frames.table_of(X, schema.names)
    for name, labels in schema.unseen(table).items():
        warn(unseen_notice(name, labels), stacklevel=4)
    return schema.encode(table)


def candidate_values(X: Any, schema: Schema) -> tuple[Schema, Floats]:
    """All the columns from which a sparse rule's were chosen, so that folds can choose afresh."""
    if X is not None:
        whole, values = training_values(X)
        if len(whole.features) == (
            schema.among[0] if schema.among else len(schema.needed.features)
        ):
            return whole, np.asarray(values, dtype=float)
    raise InputError(
        "A sparse rule is judged by choosing its columns afresh in each fold. Give X and y, with "
        "all the columns that it was fitted on."
    )


def model_columns(X: Any, schema: Schema, owner: str) -> Any:
    """The model's columns of an array or a frame. A frame's are found by name."""
    width, chosen = schema.among or (len(schema.features), range(len(schema.features)))
    if not isinstance(X, np.ndarray):
        names, wanted = frames.column_names(X) or (), schema.names
        if schema.numbered:
            wanted = tuple(map(str, chosen))
        places = {name: j for j, name in enumerate(names)}
        if (schema.named or schema.numbered) and places.keys() >= set(wanted):
            X = X if names == wanted else frames.pick(X, [places[name] for name in wanted])
        elif schema.named and names and not frames.is_numbered(X):
            schema.require(names)
    if X.shape[1] == width > len(chosen):
        return X[:, chosen] if isinstance(X, np.ndarray) else frames.pick(X, list(chosen))
    if X.shape[1] != len(chosen):
        own = "" if schema.among is None else f" Its own {len(chosen)} would do too."
        raise InputError(
            f"X has {X.shape[1]} features, but {owner} is expecting {width} features as input.{own}"
        )
    return X


def _array(X: Any) -> Floats:
    """Numbers of any type: blocks become doubles as they are read, so X is not copied whole."""
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size:
        return X
    _check_in_memory(X)
    with users_input():
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(float), np.nan)
        kinds = np.float64, np.float32
        return check_array(X, dtype=kinds, ensure_all_finite=False, input_name="X")


def _label_column(y: Any, n_rows: int) -> Any:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and any(isinstance(label, str) for label in y[:100]):
        y = np.array(y, dtype=object) if not all(isinstance(v, str) for v in y) else np.array(y)
    if not isinstance(y, pd.Series) and (type(y) is not np.ndarray or y.ndim != 1):
        with users_input():
            y = np.asarray(y)
            y = y if y.ndim == 1 else column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise mismatch(n_rows, len(y), "y")
    return y


def mismatch(n_rows: int, length: int, name: str) -> InputError:
    return InputError(
        f"X has {n_rows:,} rows but {name} has {length:,}: inconsistent numbers of samples."
    )


def encode_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each row's position in them."""
    y = _label_column(y, n_rows)
    if isinstance(y.dtype, np.dtype) and y.dtype.kind in "iu":
        y = np.asarray(y)
        if y.min() >= 0 and y.max() < SMALL_LABELS:
            codes = y.astype(np.intp, copy=False)
            seen = np.bincount(codes) > 0
            classes = np.flatnonzero(seen).astype(y.dtype)
            return classes, codes if seen.all() else (seen.cumsum() - 1)[codes]
    codes, uniques = pd.factorize(y)
    if codes.min() < 0:
        raise InputError(
            f"y contains NaN: {(codes < 0).sum():,} rows have no label, the first at position "
            f"{codes.argmin()}. Leave those rows out."
        )
    classes, order = np.unique(_as_classes(np.asarray(uniques)), return_inverse=True)
    return classes, order[codes]


def _as_classes(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        if not all(isinstance(label, int | float | np.number | np.bool_) for label in labels):
            kinds = sorted({type(label).__name__ for label in labels})
            raise InputError(
                f"Unknown label type: y holds {' and '.join(kinds)}. Use one of text, "
                "whole numbers or booleans."
            )
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise InputError(
            "Unknown label type: y is continuous or holds inf, but it must hold classes. If these "
            "numbers are labels, turn them into text."
        )
    return labels


def known_labels(y: Any, classes: NDArray[Any], n_rows: int) -> Ints:
    """Each label's position among a model's classes, with -1 for a blank."""
    codes, uniques = pd.factorize(_label_column(y, n_rows))
    places = positions(classes.tolist(), uniques.tolist())
    if -1 in places:
        raise InputError(
            f"y has the label {uniques.tolist()[places.index(-1)]!r}, which is not one of the "
            "model's classes. Leave those rows out, or make their labels blank."
        )
    return np.array([*places, -1])[codes]


def checked_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = row_weights(sample_weight, n_rows)
    if not weights.any():
        raise InputError(ALL_ZERO)
    return None if (weights == 1).all() else weights


def row_weights(sample_weight: Any, n_rows: int) -> Floats:
    with users_input("sample_weight must hold numbers: "):
        weights = np.asarray(sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {n_rows:,} rows.")
    bad = ~((weights >= 0) & (weights < np.inf))
    if bad.any():
        raise InputError(
            f"sample_weight counts rows, so it cannot be negative, NaN or inf. It is "
            f"{weights[bad.argmax()]} at position {bad.argmax()}."
        )
    return weights


def group_codes(groups: Any, n_rows: int) -> Ints | None:
    """A number for each row's group, or -1 where its label is blank."""
    return None if groups is None else categories(groups, n_rows, "groups").codes


def categories(given: Any, n_rows: int, name: str) -> Categories:
    with users_input(f"{name} must have a label for each row: "):
        labels = np.asarray(given)
    if labels.shape != (n_rows,):
        raise InputError(f"{name} has shape {labels.shape}, but X has {n_rows:,} rows.")
    codes, levels = pd.factorize(labels)
    return Categories(codes, tuple(levels.tolist()))


def strata(by: Any, X: Any, n_rows: int) -> Strata | None:
    """`by` has a label for each row, or names a column of a frame."""
    if by is None:
        return None
    if not isinstance(by, str):
        return Strata(str(getattr(by, "name", None) or "by"), categories(by, n_rows, "by"))
    if not frames.is_frame(X) or by not in (frames.column_names(X) or ()):
        raise InputError(f"by names {by!r}, which is not a column of X. Give its values instead.")
    return Strata(by, categories(X[by], n_rows, "by"))
