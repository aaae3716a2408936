"""A fitted model applied to a Dask array or frame, partition by partition."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score

from robustda.analysis.diagnosis import suspects
from robustda.core.estimate import full_weight
from robustda.errors import InputError
from robustda.estimators import inputs
from robustda.estimators.dask.partitions import (
    Partitions,
    is_frame,
    side_by_side,
    stacked,
    task,
    total,
)
from robustda.estimators.dask.rows import checked, encoded
from robustda.model.model import Model

Call = Callable[[Model, Any, bool], NDArray[Any]]


def _for(model: Model, X: Any, owner: str) -> Model:
    """Refuse the wrong columns now, and leave the weights of the training rows behind."""
    inputs.model_columns(checked(X), model.schema.needed, owner)
    return replace(model, weigh=full_weight)


def apply(call: Call, model: Model, blanks: bool, X: Any, owner: str) -> Any:
    """A Dask array with a chunk for each partition of X."""
    model = _for(model, X, owner)
    empty = call(model, model.moments.centres[:1], True)[:0]
    job, table = partial(_applied, call, model, blanks, empty), Partitions.of(X)
    return stacked([task(job, part) for part in table.parts], table.lengths, empty)


def _applied(call: Call, model: Model, blanks: bool, empty: NDArray[Any], X: Any) -> NDArray[Any]:
    results = [call(model, values, blanks) for _, values in encoded(X, model.schema)]
    return results[0] if len(results) == 1 else np.concatenate([empty, *results])


def score(model: Model, blanks: bool, X: Any, y: Any, sample_weight: Any, owner: str) -> float:
    job = partial(_hits, _for(model, X, owner), blanks)
    columns = {"y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    tasks = [task(job, *cells) for span, *cells in side_by_side(X, **columns) if span]
    hits, rows = total(tasks).compute() if tasks else (0, 0)
    if not rows:
        raise InputError("X has no rows to score, or none with any weight.")
    return float(hits / rows)


def _hits(model: Model, blanks: bool, X: Any, y: Any, weights: Any = None) -> NDArray[Any]:
    rows = len(X) if weights is None else float(np.sum(weights))
    if not rows:
        return np.zeros(2)
    predicted = _applied(Model.predict_labels, model, blanks, model.classes[:0], X)
    return np.array([accuracy_score(y, predicted, normalize=False, sample_weight=weights), rows])


def diagnose(model: Model, X: Any, y: Any, owner: str) -> Any:
    """A Dask frame with a partition for each of X."""
    from dask import dataframe

    model = _for(model, X, owner)
    empty = _findings(model, model.moments.centres[:1], None).iloc[:0]
    if is_frame(X):
        empty.index = X._meta.index
    if y is None and is_frame(X):
        parts: Any = [(None, part) for part in Partitions.of(X).parts]
    else:
        parts = side_by_side(X, **({} if y is None else {"y": y}))
    tasks = [task(partial(_diagnosed, model, empty, span), *cells) for span, *cells in parts]
    return dataframe.from_delayed(tasks, empty, X.divisions if is_frame(X) else None)


def _findings(model: Model, values: Any, labels: Any) -> pd.DataFrame:
    # Left to pandas, a column's type would depend on what a partition happens to hold.
    label = pd.array(model.classes.tolist()).dtype
    types = {"predicted": label, "suggested": label}
    return pd.DataFrame({
        name: pd.array(cells, types.get(name, "string")) if cells.dtype.kind in "OU" else cells
        for name, cells in suspects.diagnose(model, values, labels).columns().items()
    })  # fmt: skip


def _diagnosed(model: Model, empty: pd.DataFrame, span: range, X: Any, y: Any = None) -> Any:
    if not len(X):
        return empty
    labels = None if y is None else inputs.known_labels(y, model.classes, len(X))
    found = pd.concat(
        _findings(model, values, None if labels is None else labels[rows])
        for rows, values in encoded(X, model.schema)
    )
    return found.set_axis(getattr(X, "index", span))
