"""A model as the fields of the newest format version, and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustda.candidates import scorer_of
from robustda.candidates.clouds import NormalFit
from robustda.core.arrays import Floats
from robustda.core.columns.limits import Limits
from robustda.core.deferred import Deferred
from robustda.core.densities import QuadraticDensities
from robustda.core.threads import one_blas_thread
from robustda.data.baseline import Baseline
from robustda.data.fields import Fields
from robustda.data.saved_scatters import ScatterReader, ScatterWriter, estimate_from, one_or_each
from robustda.data.schema import Derivation, Feature, Picking, Schema, column_name
from robustda.data.table import Label
from robustda.data.transforms import Transforms
from robustda.errors import InputError
from robustda.heldout.posteriors import Cap, Posteriors
from robustda.heldout.record.record import TrackRecord
from robustda.model.choice import Choice
from robustda.model.model import Model
from robustda.model.recipe import Flexible, Recipe
from robustda.model.settings import Settings
from robustda.model.storage.checks import checks_fields, checks_from


def document_of(model: Model) -> dict[str, Any]:
    normal, settings, recipe = model.scorer.normal, model.settings, model.settings.recipe
    plain, written = (str, int, float, np.number, type(None)), ScatterWriter()
    record, limits = model.any_record(), model.limits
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
            "labels": recipe.labels,
            "ordered": recipe.ordered,
            "event": recipe.event,
            "threshold": recipe.threshold,
            "penalty": None if recipe.penalty is None else np.asarray(recipe.penalty, dtype=float),
        },
        "groups": settings.groups,
        "notes": settings.notes,
        "shrinkage": model.shrinkage,
        "pooling": model.pooling,
        **_schema_fields(model.schema),
        "classes": model.classes.tolist(),
        "class_type": model.classes.dtype.str if model.classes.dtype.kind != "T" else "T",
        "counts": model.counts,
        "counts_kept": normal.counts,
        "priors": model.priors,
        "temperature": model.posteriors.temperature,
        "shifts": model.posteriors.shifts,
        "cap": model.posteriors.cap and model.posteriors.cap._asdict(),
        "absences": model.absences(),
        "costs": model.costs,
        "threshold": model.threshold,
        "transforms": model.transforms.saved(),
        "centres": normal.centres,
        "scatters": written(normal.scatters),
        "axes": normal.axes,
        "moments": {"scatters": written(model.moments.scatters)} if regularised else None,
        "scorer": {"kind": model.scorer.kind} | model.scorer.saved(),
        "rare_levels": np.delete(np.arange(model.n_columns), model.shaping),
        "choice": None if model.choice is None else model.choice.saved(),
        "limits": limits and limits.__getstate__(),
        "record": record and record.saved(),
        "baseline": (baseline := model.baseline()) and baseline.saved(),
        "checks": checks_fields(model.checks()),
        "source": model.source,
    }


def _schema_fields(schema: Schema) -> dict[str, Any]:
    among, derived = schema.among, schema.derived
    return {
        "columns": schema.names,
        "named": schema.named,
        "numbered": schema.numbered,
        "among": among and {"width": among[0], "places": among[1]},
        "levels": {f.name: f.levels for f in schema.features if f.levels is not None},
        "covariates": [f.name for f in schema.features if f.covariate],
        "derived_from": derived
        and _schema_fields(derived.source) | {"transforms": derived.transforms.saved()},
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
    flexible = Flexible(*map(fields.value, ("form", "transforms", "max_columns", "blanks")))
    flexible.check()
    return flexible


def model_from(fields: Fields) -> Model:
    schema, classes = _schema(fields), _classes(fields)
    g, p = len(classes), len(schema.owners)
    scatters = ScatterReader(p)
    moments = normal = estimate_from(fields, scatters, g, p)
    if fields.value("moments") is not None:
        moments = one_or_each(normal.changed(scatters=scatters(fields.section("moments"))))
    priors, costs = fields.array("priors", g, least=0), fields.optional("costs", g, g, least=0)
    if abs(priors.sum() - 1) > 0.05:
        raise InputError("its priors do not sum to 1")
    own = fields.section("scorer")
    if (kind := scorer_of(own.value("kind", str))) is None:
        raise InputError(f"there is no kind of rule {own.value('kind')!r}")
    if kind.is_normal and normal.quadratic != issubclass(kind, QuadraticDensities):
        raise InputError("its scatters are not those of its kind of rule")
    fit = NormalFit(moments, normal, fields.number("shrinkage", 0), fields.number("pooling", 0))
    with one_blas_thread(p**3):
        scorer = kind.restored(own, fit)
    record = TrackRecord.restored(fields.section("record"), g) if fields.has("record") else None
    baseline = (
        Baseline.restored(fields.section("baseline"), schema) if fields.has("baseline") else None
    )
    temperature = fields.number("temperature", 1e-300)
    cap = _cap(fields.section("cap"), g) if fields.has("cap") else None
    model = Model(
        schema=schema,
        classes=classes,
        counts=fields.array("counts", g, least=0),
        settings=_settings(fields, normal.quadratic, priors, costs, p),
        transforms=Transforms.restored(fields, p),
        scorer=scorer,
        posteriors=Posteriors(priors, temperature, fields.optional("shifts", g), cap),
        costs=costs,
        limits=None if fields.value("limits") is None else _limits(fields.section("limits"), p),
        shaping=np.delete(np.arange(p), fields.positions("rare_levels", p)),
        choice=Choice.restored(fields.section("choice")) if fields.has("choice") else None,
        source=dict(fields.section("source").entries),
        any_record=Deferred.of(record),
        baseline=Deferred.of(baseline),
        threshold=fields.number("threshold", 0) if fields.has("threshold") else None,
        absences=Deferred.of(fields.array("absences", g, p) if fields.has("absences") else None),
    )
    model = replace(model, checks=Deferred.of(checks_from(fields.section("checks"), model)))
    covariates = [feature.name for feature in schema.features if feature.covariate]
    recipe = replace(model.settings.recipe, ranges=model.ranges or None, covariates=covariates)
    if fields.section("asked").entries.get("missing") == "given":
        recipe = replace(recipe, missing=model.missing_codes or None)
    return replace(model, settings=replace(model.settings, recipe=recipe))


def _labels(fields: Fields, key: str, kind: Any = Label, least: int = 0) -> tuple[Any, ...]:
    labels = fields.value(key, list)
    if len(labels) < least or not all(isinstance(label, kind) for label in labels):
        raise InputError(f"{key!r} is not a list of {least or 'any'} or more names")
    if len(set(labels)) < len(labels):
        raise InputError(f"{key!r} has a name twice")
    return tuple(labels)


def _schema(fields: Fields) -> Schema:
    levels = fields.section("levels")
    covariates = _labels(fields, "covariates", str) if fields.has("covariates") else ()
    features = (
        Feature(name, _labels(levels, name) if levels.has(name) else None, name in covariates)
        for name in _labels(fields, "columns", str, 1)
    )
    schema = Schema(tuple(features), fields.value("named", bool), fields.value("numbered", bool))
    if fields.has("derived_from"):
        source = _schema(section := fields.section("derived_from"))
        schema.require(source.names)
        columns = source.select(list(map(source.names.index, schema.names)))[1]
        steps = Transforms.restored(section, len(source.owners))
        schema = replace(schema, derived=Derivation(source, Picking(steps, columns)))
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


def _cap(fields: Fields, g: int) -> Cap:
    return Cap(fields.number("log_odds", 0), fields.array("shares", g, least=1e-300))


def _limits(fields: Fields, p: int) -> Limits:
    ranges = (fields.array(key, 2, p) if fields.has(key) else None for key in ("usual", "ends"))
    return Limits(fields.array("low", p), fields.array("high", p), *ranges)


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
        labels="certain" if asked.entries.get("labels") == "certain" else "auto",
        ordered=asked.entries.get("ordered") is True,
        event=asked.value("event", Label) if asked.has("event") else None,
        threshold=asked.value("threshold", str | float) if asked.has("threshold") else None,
    )
    recipe.event_among(labels, priors)  # It must be a class.
    options, notes = dict(fields.section("options").entries), _labels(fields, "notes", str)
    groups, estimator = fields.value("groups", int | None), fields.value("estimator", str | None)
    return Settings(recipe, method, options, groups, notes, estimator)
