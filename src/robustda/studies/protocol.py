"""All that a user says of a study. Each field is the flag of `robustda fit` with the same name."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from robustda.data.schema import positions
from robustda.data.table import Label
from robustda.errors import InputError
from robustda.files.options import ReadOptions
from robustda.files.rows.choice import RowChoice
from robustda.files.sources import input_files
from robustda.heldout.splits import Scheme
from robustda.model.recipe import Costs, Flexible, Recipe
from robustda.workers import Workers

#: The fields that name input files.
INPUTS = ("data", "join", "corrections", "test")
_LISTS = ("columns", "ignore", "numeric", "categorical", "where", "corrections", "covariates")


class StudyProtocol(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, rename="kebab"
):
    data: str
    target: str

    join: str | None = None
    on: str | None = None
    where: tuple[str, ...] = ()
    corrections: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    group: str | None = None
    weights: str | None = None
    sampling_weights: str | None = None
    covariates: tuple[str, ...] = ()
    order: tuple[str | int, ...] = ()
    range: dict[str, tuple[float, float]] | None = None
    labels: str = "auto"

    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    letter_case: str | None = None
    na_text: str | None = None
    stream_above: float | None = None

    form: str | None = None
    transform: str | dict[str, str] | None = None
    max_columns: int | None = None
    blanks: str | None = None
    method: str | None = None
    quadratic: bool = False
    shrinkage: float | Literal["auto"] | None = None
    pooling: float | Literal["auto"] | None = None
    missing: Literal["auto", "none"] | list[float] | dict[str, list[float]] = "auto"
    priors: Literal["equal"] | dict[str, float] | None = None
    costs: dict[str, float] | None = None
    event: str | int | None = None
    threshold: float | Literal["youden"] | None = None
    select: bool = False

    validation: Literal["cv", "loo", "split"] = "cv"
    folds: int | None = None
    repeats: int | None = None
    split: float | None = None
    seed: int = 0
    test: str | None = None
    test_where: str | None = None
    permutations: int = 0
    by: str | None = None

    def __post_init__(self) -> None:
        for first, second in (("test", "test_where"), ("weights", "sampling_weights")):
            if len(self._given((first, second))) == 2:
                raise InputError(
                    f"{_flag(first)} cannot go with {_flag(second)}. Leave one of them out."
                )
        if self.data == "-" and (self.test == "-" or self.test_where):
            raise InputError("Standard input can be the data or the test rows, but not both.")

    @staticmethod
    def of(settings: Mapping[str, Any], source: str = "The study") -> StudyProtocol:
        """From settings by name, which are checked. `source` says where they came from."""
        plain = {
            name.replace("_", "-"): [value] if name in _LISTS and isinstance(value, str) else value
            for name, value in msgspec.to_builtins(settings, enc_hook=_plain, str_keys=True).items()
        }
        if isinstance(ranges := plain.get("range"), dict):
            plain["range"] = {name: _closed(ends) for name, ends in ranges.items()}
        try:
            return msgspec.convert(plain, StudyProtocol)
        except msgspec.ValidationError as error:
            if isinstance(error.__cause__, InputError):
                raise error.__cause__ from None
            cause = str(error).replace("Object ", "it ").replace("field", "setting")
            raise InputError(f"{source} cannot be used: {cause.replace('$.', '')}.") from None

    def paths(self, name: str) -> tuple[str, ...]:
        """The files, folders or patterns that one of the `INPUTS` names."""
        given = getattr(self, name) or ()
        return (given,) if isinstance(given, str) else given

    @property
    def inputs(self) -> list[str]:
        return [path for name in INPUTS for path in self.paths(name)]

    def files(self, names: Iterable[str] = INPUTS) -> list[Path]:
        """Every file that those inputs stand for."""
        return [file for name in names for path in self.paths(name) for file in input_files(path)]

    def reading(self, workers: Workers | None = None) -> ReadOptions:
        names = (field.name for field in fields(ReadOptions) if hasattr(self, field.name))
        return ReadOptions(**self._given(names), workers=workers or Workers())

    def rows(self) -> RowChoice:
        return RowChoice(self.join, self.on, self.where, self.test_where, self.corrections)

    def scheme(self) -> Scheme:
        options = self._given(("repeats", "split"))
        if options and self.validation != "split":
            raise InputError(f"--{next(iter(options))} belongs with --validation split. Add that.")
        return Scheme(self.validation, self.folds, seed=self.seed, **options)

    def recipe(self) -> Recipe:
        """The flexible fit, unless a setting of the plain rules is given. It has no costs yet."""
        if self.pooling is not None and not self.quadratic:
            raise InputError(
                "--pooling blends the covariances of a quadratic rule. Add --quadratic."
            )
        missing = None if self.missing == "none" else self.missing
        recipe = Recipe(priors=self.priors, missing=missing, ranges=self.range, labels=self.labels)
        recipe = replace(
            recipe,
            quadratic=self.quadratic,
            covariates=self.covariates,
            event=self.event,
            threshold=self.threshold,
        )
        plain = self._given(("method", "shrinkage", "pooling"))
        if not plain and not self.quadratic:
            transforms = None if self.transform == "none" else self.transform or "auto"
            form, blanks = self.form or "auto", self.blanks or "auto"
            return replace(recipe, flexible=Flexible(form, transforms, self.max_columns, blanks))
        if flexible := self._given(("form", "transform", "max_columns", "blanks")):
            raise InputError(
                f"--{next(iter(plain), 'quadratic')} asks for a plain rule on the columns as they "
                f"are, so it cannot go with {_flag(next(iter(flexible)))}. Leave one of them out."
            )
        return replace(recipe, **plain)

    def costs_among(self, classes: Sequence[Label]) -> Costs:
        """A label may hold a colon, so each pair is cut where that leaves two classes."""
        costs = {}
        for text, cost in (self.costs or {}).items():
            colons = (i for i, letter in enumerate(text) if letter == ":")
            if not (cuts := [(text[:i].strip(), text[i + 1 :].strip()) for i in colons]):
                raise InputError(f"A cost is named TRUE:PREDICTED, and {text!r} has no colon.")
            costs[next((cut for cut in cuts if -1 not in positions(classes, cut)), cuts[0])] = cost
        return costs or None

    def _given(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


def _closed(ends: Any) -> Any:
    """TOML has no None, so an open end of a range is infinite."""
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        return ends
    return -math.inf if ends[0] is None else ends[0], math.inf if ends[1] is None else ends[1]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _plain(value: Any) -> Any:
    """A path as text, and NumPy's and pandas' values as Python's."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"A study's settings are text, numbers, lists and dicts, and not {value!r}.")
