"""A model as the fields of the newest format version, and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustda.core.arrays import Floats
from robustda.core.columns.limits import Limits
from robustda.core.densities import normal_densities
from robustda.core.distance_tail import DistanceTail
from robustda.core.estimate import Estimate
from robustda.core.mixtures.mixture import MixtureDensities
from robustda.core.threads import one_blas_thread
from robustda.data.fields import Fields
from robustda.data.schema import Feature, Schema, column_name
from robustda.data.table import Label
from robustda.data.transforms import STEPS, Transforms
from robustda.errors import InputError
from robustda.model.certainty.record import TrackRecord
from robustda.model.choice import Choice
from robustda.model.model import Model
from robustda.model.posteriors import Posteriors
from robustda.model.recipe import Flexible, Recipe
from robustda.model.settings import Settings
from robustda.model.storage.mixtures import mixture_fields, mixture_from
from robustda.model.storage.scatters import ScatterReader, ScatterWriter


def document_of(model: Model) -> dict[str, Any]:
    normal, settings, recipe = model.densities.normal, model.settings, model.settings.recipe
    among = model.schema.among
    plain, written = (str, int, float, np.number, type(None)), ScatterWriter()
    densities = model.densities
    regularised = model.moments.scatters is not normal.scatters
    return {
        "estimator": settings.estimator,
        "method": settings.method,
        "options": {k: v if isinstance(v, plain) else repr(v) for k, v in settings.options.items()},
        "asked": {
            "priors": recipe.priors if isinstance(recipe.priors, str | None) else "given",
            "shrinkage": recipe.shrinkage,
            "pooling": recipe.pooling,
            "flexible": None
            if recipe.flexible is None
            else _flexible_fields(recipe.flexible, model),
            "missing": "auto" if isinstance(recipe.missing, str) else "given",
            "penalty": None if recipe.penalty is None else np.asarray(recipe.penalty, dtype=float),
        },
        "shrinkage": settings.shrinkage,
        "pooling": settings.pooling,
        "columns": model.schema.names,
        "named": model.schema.named,
        "numbered": model.schema.numbered,
        "among": among and {"width": among[0], "places": among[1]},
        "levels": {f.name: f.levels for f in model.schema.features if f.levels is not None},
        "classes": model.classes.tolist(),
        "class_type": model.classes.dtype.str if model.classes.dtype.kind != "T" else "T",
        "counts": model.counts,
        "counts_kept": normal.counts,
        "priors": model.priors,
        "sharpness": model.posteriors.sharpness,
        "shifts": model.posteriors.shifts,
        "costs": model.costs,
        "transforms": [{"kind": step.kind} | step.saved() for step in model.transforms.steps],
        "centres": normal.centres,
        "scatters": written(normal.scatters),
        "axes": normal.axes,
        "moments": {"scatters": written(model.moments.scatters)} if regularised else None,
        "mixture": mixture_fields(densities) if isinstance(densities, MixtureDensities) else None,
        "choice": None if model.choice is None else model.choice.saved(),
        "limits": None if model.limits is None else _fields(model.limits),
        "tail": _fields(model.tail),
        "record": model.any_record and model.any_record.saved(),
        "source": model.source,
    }


def _flexible_fields(asked: Flexible, model: Model) -> dict[str, Any]:
    transforms = asked.transforms
    if isinstance(transforms, Mapping):
        transforms = {column_name(key, model.schema): name for key, name in transforms.items()}
    return vars(asked) | {"transforms": transforms}


def _flexible(asked: Fields) -> Flexible | None:
    if not asked.has("flexible"):
        return None
    fields = asked.section("flexible")
    flexible = Flexible(*map(fields.value, ("form", "transforms", "max_columns")))
    flexible.check()
    return flexible


def _fields(record: Limits | DistanceTail) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def model_from(fields: Fields) -> Model:
    schema, classes = _schema(fields), _classes(fields)
    g, p = len(classes), len(schema.owners)
    scatters = ScatterReader(p)
    moments = normal = normal_from(fields, scatters, g, p)
    if fields.value("moments") is not None:
        moments = _one_or_each(normal.changed(scatters=scatters(fields.section("moments"))))
    priors, costs = fields.array("priors", g, least=0), fields.optional("costs", g, g, least=0)
    if abs(priors.sum() - 1) > 0.05:
        raise InputError("its priors do not sum to 1")
    with one_blas_thread(p**3):
        densities = normal_densities(normal)
        if fields.has("mixture"):
            densities = mixture_from(fields.section("mixture"), normal)
    model = Model(
        schema=schema,
        classes=classes,
        counts=fields.array("counts", g, least=0),
        settings=_settings(fields, normal.quadratic, priors, costs, p),
        transforms=_transforms(fields, p),
        densities=densities,
        posteriors=Posteriors(priors, fields.number("sharpness", 0), fields.optional("shifts", g)),
        costs=costs,
        moments=moments,
        limits=None if fields.value("limits") is None else _limits(fields.section("limits"), p),
        tail=tail_from(fields.section("tail"), p),
        choice=Choice.restored(fields.section("choice")) if fields.has("choice") else None,
        source=dict(fields.section("source").entries),
        saved_record=TrackRecord.restored(fields.section("record"), g)
        if fields.has("record")
        else None,
    )
    if fields.section("asked").entries.get("missing") != "given":
        return model
    recipe = replace(model.settings.recipe, missing=model.missing_codes or None)
    return replace(model, settings=replace(model.settings, recipe=recipe))


def normal_from(fields: Fields, scatters: ScatterReader, g: int, p: int) -> Estimate:
    centres, counts = fields.array("centres", g, p), fields.array("counts_kept", g, least=0)
    axes = fields.optional("axes", -1, p)
    if not counts.any() or (axes is not None and not len(axes)):
        raise InputError("'counts_kept' or 'axes' is empty")
    return _one_or_each(Estimate(centres, scatters(fields), counts, axes=axes))


def _one_or_each(estimate: Estimate) -> Estimate:
    if len(estimate.scatters) not in (1, len(estimate.centres)):
        raise InputError("it needs one scatter, or one for each class")
    return estimate


def _labels(fields: Fields, key: str, kind: Any = Label, least: int = 0) -> tuple[Any, ...]:
    labels = fields.value(key, list)
    if len(labels) < least or not all(isinstance(label, kind) for label in labels):
        raise InputError(f"{key!r} is not a list of {least or 'any'} or more names")
    if len(set(labels)) < len(labels):
        raise InputError(f"{key!r} has a name twice")
    return tuple(labels)


def _schema(fields: Fields) -> Schema:
    levels = fields.section("levels")
    features = (
        Feature(name, _labels(levels, name) if levels.has(name) else None)
        for name in _labels(fields, "columns", str, 1)
    )
    schema = Schema(tuple(features), fields.value("named", bool), fields.value("numbered", bool))
    if not fields.has("among"):
        return schema
    width = fields.section("among").value("width", int)
    places = fields.section("among").positions("places", width, len(schema.features))
    return replace(schema, among=(width, tuple(places.tolist())))


def _classes(fields: Fields) -> NDArray[Any]:
    """In their saved type if that holds them whole, since a user may have renamed them."""
    labels = list(_labels(fields, "classes", least=2))
    for dtype in (fields.value("class_type", str), None):
        try:
            if np.dtype(dtype).itemsize <= 2**16:
                classes = np.array(labels, dtype=dtype)
                if classes.tolist() == labels:
                    return classes
        except (TypeError, ValueError, OverflowError, SyntaxError):
            continue
    raise InputError("its classes mix text and numbers")


def _transforms(fields: Fields, p: int) -> Transforms:
    kinds, steps = {step.kind: step for step in STEPS}, []
    for section in fields.sections("transforms"):
        if (kind := section.value("kind", str)) not in kinds:
            raise InputError(f"there is no transform {kind!r}")
        steps.append(kinds[kind].restored(section, p))
    return Transforms(tuple(steps))


def _limits(fields: Fields, p: int) -> Limits:
    usual = fields.array("usual", 2, p) if fields.has("usual") else None
    return Limits(fields.array("low", p), fields.array("high", p), usual)


def tail_from(fields: Fields, p: int) -> DistanceTail:
    distances = fields.array("distances", -1, least=1e-300)
    if not len(distances):
        raise InputError("'distances' is empty")
    chances = fields.array("chances", len(distances), least=1e-300)
    slack = fields.array("slack", p, least=0)
    return DistanceTail(distances, chances, fields.number("power", 0), slack)


def _settings(
    fields: Fields, quadratic: bool, priors: Floats, costs: Floats | None, p: int
) -> Settings:
    asked, labels = fields.section("asked"), fields.value("classes")
    method, how = fields.value("method", str), asked.value("priors", str | None)
    pairs = {}
    if costs is not None:
        unusual = np.argwhere(costs != 1 - np.eye(len(labels))).tolist()
        pairs = {(labels[i], labels[j]): float(costs[i, j]) for i, j in unusual}
    recipe = Recipe(
        method=method,
        quadratic=quadratic,
        priors=priors.tolist() if how == "given" else how,
        costs=pairs or None,
        shrinkage=asked.value("shrinkage", str | int | float | None),
        penalty=asked.optional("penalty", p, p),
        pooling=asked.value("pooling", str | int | float),
        flexible=_flexible(asked),
    )
    used = fields.number("shrinkage", 0), fields.number("pooling", 0)
    settings = Settings(recipe, method, dict(fields.section("options").entries), *used)
    return replace(settings, estimator=fields.value("estimator", str | None))
