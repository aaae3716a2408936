"""The model file: readable JSON, with no code and no training rows."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.distance_tail import Calibration
from robustda.core.estimate import Estimate
from robustda.core.limits import Limits
from robustda.core.scatter import DenseScatter, LowRankScatter, Scatter
from robustda.errors import InputError
from robustda.model.model import Model, Settings
from robustda.model.recipe import Recipe
from robustda.model.schema import Feature, Schema
from robustda.output import PathLike, whole_file

FORMAT = "robustda model"
VERSION = 1


def save_model(model: Model, path: PathLike) -> None:
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(_lines(_document(model)))
        file.write("\n")


def load_model(path: PathLike) -> Model:
    try:
        document = json.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a robustda model file, or it has been cut off: it is not whole JSON "
            f"({error}). Give a file written by save() or by fit --model."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a robustda model file. Give one written by save() or by fit --model."
        )
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path} was saved by a newer robustda, in format version {version}; this one reads "
            f"up to version {VERSION}. Upgrade robustda."
        )
    try:
        with np.errstate(divide="raise", invalid="raise"):
            return _model(document)
    except (KeyError, TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"The model file {path} is damaged: {cause}. Save it again.") from None


def _lines(value: Any, indent: str = "") -> Iterator[str]:
    """JSON with a line for each field and each row of a matrix."""
    if isinstance(value, dict) and value:
        brackets, items = "{}", [(f"{json.dumps(key)}: ", item) for key, item in value.items()]
    elif isinstance(value, list | np.ndarray) and len(value) and _nested(value[0]):
        brackets, items = "[]", [("", item) for item in value]
    else:
        yield json.dumps(value, ensure_ascii=False, default=_plain)
        return
    for i, (key, item) in enumerate(items):
        yield f"{',' if i else brackets[0]}\n{indent}  {key}"
        yield from _lines(item, indent + "  ")
    yield f"\n{indent}{brackets[1]}"


def _nested(value: Any) -> bool:
    return isinstance(value, dict | np.ndarray)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"Cannot save {value!r}: labels and levels must be text, numbers or booleans.")


def _document(model: Model) -> dict[str, Any]:
    estimate, settings, recipe = model.estimate, model.settings, model.settings.recipe
    plain = (str, int, float, np.number, type(None))
    return {
        "format": FORMAT,
        "version": VERSION,
        "method": settings.method,
        "options": {k: v if isinstance(v, plain) else repr(v) for k, v in settings.options.items()},
        "asked": {
            "priors": recipe.priors if isinstance(recipe.priors, str | None) else "given",
            "shrinkage": recipe.shrinkage,
            "pooling": recipe.pooling,
            "penalty": None if recipe.penalty is None else np.asarray(recipe.penalty, dtype=float),
        },
        "shrinkage": settings.shrinkage,
        "pooling": settings.pooling,
        "columns": model.schema.names,
        "named": model.schema.named,
        "levels": {f.name: f.levels for f in model.schema.features if f.levels is not None},
        "classes": model.classes.tolist(),
        "class_type": model.classes.dtype.str,
        "counts": model.counts,
        "counts_kept": estimate.counts,
        "priors": model.priors,
        "costs": model.costs,
        "centres": estimate.centres,
        "scatters": list(_scatter_fields(estimate.scatters)),
        "axes": estimate.axes,
        "limits": None if model.limits is None else _fields(model.limits),
        "calibration": _fields(model.calibration),
        "source": model.source,
    }


def _fields(record: Limits | Calibration) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def _scatter_fields(scatters: Sequence[Scatter]) -> Iterator[dict[str, Any]]:
    """A low-rank scatter with no factor of its own has that of the one before it."""
    last = None
    for scatter in scatters:
        if not isinstance(scatter, LowRankScatter):
            yield {"matrix": scatter.dense(), "ridge": scatter.ridge}
            continue
        fields = {"diagonal": scatter.diagonal, "ridge": scatter.ridge, "loads": scatter.loads}
        yield fields if scatter.factor is last else fields | {"factor": scatter.factor}
        last = scatter.factor


def _array(fields: Mapping[str, Any], key: str, *shape: int) -> Floats:
    """A field as finite numbers of that shape, in which -1 stands for any length."""
    array = np.array(fields[key], dtype=float)
    if not array.size and -1 in shape[:-1]:
        array = array.reshape(0, *shape[1:])
    fits = array.ndim == len(shape) and all(
        want in (-1, got) for want, got in zip(shape, array.shape, strict=True)
    )
    if not fits or not np.isfinite(array).all():
        raise InputError(f"{key!r} does not hold the numbers that its columns and classes call for")
    return array


def _optional(fields: Mapping[str, Any], key: str, *shape: int) -> Floats | None:
    return None if fields[key] is None else _array(fields, key, *shape)


def _scatters(entries: Sequence[Mapping[str, Any]], p: int) -> Iterator[Scatter]:
    factor: Floats = np.empty((0, p))
    for fields in entries:
        ridge = _array(fields, "ridge", p)
        if "matrix" in fields:
            yield DenseScatter(_array(fields, "matrix", p, p), ridge)
            continue
        factor = _array(fields, "factor", -1, p) if "factor" in fields else factor
        loads = _array(fields, "loads", len(factor))
        yield LowRankScatter(factor, loads, _array(fields, "diagonal", p), ridge)


def _model(document: Mapping[str, Any]) -> Model:
    if document["version"] != VERSION:
        raise InputError(f"there is no format version {document['version']!r}")
    levels = {name: tuple(labels) for name, labels in document["levels"].items()}
    features = tuple(Feature(name, levels.get(name)) for name in document["columns"])
    schema = Schema(features, bool(document["named"]))
    classes = np.array(document["classes"], dtype=document["class_type"])
    g, p = len(classes), len(schema.owners)
    scatters = tuple(_scatters(document["scatters"], p))
    if len(scatters) not in (1, g):
        raise InputError("it needs one scatter, or one for each class")
    estimate = Estimate(
        _array(document, "centres", g, p),
        scatters,
        _array(document, "counts_kept", g),
        axes=_optional(document, "axes", -1, p),
    )
    priors, costs = _array(document, "priors", g), _optional(document, "costs", g, g)
    limits, tail = document["limits"], document["calibration"]
    distances = _array(tail, "distances", -1)
    return Model(
        schema=schema,
        classes=classes,
        counts=_array(document, "counts", g),
        settings=_settings(document, estimate.quadratic, priors, costs, p),
        estimate=estimate,
        priors=priors,
        costs=costs,
        limits=limits and Limits(_array(limits, "low", p), _array(limits, "high", p)),
        calibration=Calibration(
            distances,
            _array(tail, "chances", len(distances)),
            float(tail["power"]),
            _array(tail, "slack", p),
        ),
        source=dict(document["source"]),
    )


def _settings(
    document: Mapping[str, Any], quadratic: bool, priors: Floats, costs: Floats | None, p: int
) -> Settings:
    asked, labels = document["asked"], document["classes"]
    unusual = [] if costs is None else np.argwhere(costs != 1 - np.eye(len(labels))).tolist()
    recipe = Recipe(
        method=str(document["method"]),
        quadratic=quadratic,
        priors=priors.tolist() if asked["priors"] == "given" else asked["priors"],
        costs={(labels[i], labels[j]): document["costs"][i][j] for i, j in unusual} or None,
        shrinkage=asked["shrinkage"],
        penalty=_optional(asked, "penalty", p, p),
        pooling=asked["pooling"],
    )
    used = float(document["shrinkage"]), float(document["pooling"])
    return Settings(recipe, str(document["method"]), dict(document["options"]), *used)
