"""Everything that a user chooses about a fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robustda.candidates import forms
from robustda.core.arrays import Floats
from robustda.data.schema import positions, spelling
from robustda.data.table import Label
from robustda.errors import InputError, users_input
from robustda.methods import Method, as_method
from robustda.text.words import joined

Priors = str | Mapping[Any, float] | ArrayLike | None
Costs = Mapping[tuple[Any, Any], float] | None
Codes = float | Sequence[float]
Missing = str | Codes | Mapping[Any, Codes] | None
Ranges = Mapping[Any, tuple[float | None, float | None]] | None
Threshold = float | str | None
AskedTransforms = str | Mapping[Any, str | None] | None
#: Whether a blank may be evidence, never is, or is below a limit of detection.
BLANKS = ("auto", "random", "low")
#: Whether a label may be wrong, or none is.
LABELS = ("auto", "certain")
#: The threshold that is chosen from the held-out rows.
YOUDEN = "youden"
# Of two classes, one with such a name is not the event.
NO_EVENT = frozenset(
    {"0", "false", "no", "none", "negative", "neg", "control", "healthy", "normal"}
)
# A message names this many classes.
NAMED_CLASSES = 12


@dataclass(frozen=True, eq=False)
class Flexible:
    """What a user has settled of the form and the transforms. The fit chooses the rest."""

    form: str = "auto"
    transforms: AskedTransforms = "auto"
    max_columns: int | None = None
    blanks: str = "auto"

    def check(self) -> None:
        _check_choice("form", self.form, forms())
        if not isinstance(self.transforms, str | Mapping | None):
            raise InputError(
                'transforms must be "auto", None, a name such as "log", or a dict of names by '
                f"column. It is {self.transforms!r}."
            )
        _check_choice("blanks", self.blanks, BLANKS)
        most = self.max_columns
        if most is not None and (not isinstance(most, Integral) or most < 1):
            raise InputError(f"max_columns must be a whole number, 1 or more. It is {most!r}.")


@dataclass(frozen=True, eq=False)
class Recipe:
    """A method, by name or as an object, and the options that all methods share.

    With `flexible`, the fit also chooses transforms and the form; the method fits plain rules.
    `ordered` says that the order of the classes means something. With `covariates_alone`,
    validation leaves the other columns out.
    """

    method: str | Method = "auto"
    quadratic: bool = False
    priors: Priors = None
    costs: Costs = None
    shrinkage: float | str | None = None
    penalty: ArrayLike | None = None
    pooling: float | str = "auto"
    missing: Missing = "auto"
    flexible: Flexible | None = None
    ranges: Ranges = None
    labels: str = "auto"
    ordered: bool = False
    covariates: Sequence[Any] = ()
    covariates_alone: bool = False
    event: Label | None = None
    threshold: Threshold = None

    @property
    def max_columns(self) -> int | None:
        """The limit that `analysis.sparse` keeps, by narrowing the table before it is fitted."""
        return None if self.flexible is None else self.flexible.max_columns

    def checked_method(self, n_classes: int | None = None, in_memory: bool = True) -> Method:
        """The method object, if it can do what is asked. This needs no data."""
        method = as_method(self.method)
        if self.flexible is not None:
            self.flexible.check()
        _check_choice("labels", self.labels, LABELS)
        if isinstance(self.covariates, str):
            raise InputError(
                f"covariates must be a list of columns, such as [{self.covariates!r}]."
            )
        fixed = isinstance(self.threshold, Real) and 0 < float(self.threshold) < 1
        if not (fixed or self.threshold is None or str(self.threshold) == YOUDEN):
            raise InputError(
                f'threshold must lie between 0 and 1, or be "{YOUDEN}". It is {self.threshold!r}.'
            )
        _check_share("pooling", self.pooling)
        if self.shrinkage is not None:
            _check_share("shrinkage", self.shrinkage)
        if not in_memory and not method.streams:
            raise InputError(
                f"Method {method.name!r} needs all rows in memory. For a table this large use "
                "auto, reweighted or classical."
            )
        if method.finds_direction:
            refused = {
                "fit a quadratic rule": self.quadratic,
                "take shrinkage": self.shrinkage is not None,
                "take a penalty": self.penalty is not None,
                f"separate {n_classes} classes": n_classes is not None and n_classes > 2,
            }
            for what in (what for what, asked in refused.items() if asked):
                raise InputError(
                    f"Method {method.name!r} finds one direction between two classes, so it cannot "
                    f"{what}. Use a scatter method, such as auto."
                )
        return method

    def with_form(self, form: str) -> Recipe:
        """The same flexible fit, with that form asked for."""
        assert self.flexible is not None
        return replace(self, flexible=replace(self.flexible, form=form))

    def prior_vector(self, classes: Sequence[Label]) -> Floats | None:
        """The priors in the classes' order, or None where the data are to give them."""
        priors = self.priors
        if priors is None:
            return None
        if isinstance(priors, str) and priors == "equal":
            return np.full(len(classes), 1 / len(classes))
        if hasattr(priors, "items"):
            given = dict(priors.items())
            by_class = dict(
                zip(_places("priors", classes, list(given)), given.values(), strict=True)
            )
            lacking = [label for k, label in enumerate(classes) if k not in by_class]
            if lacking:
                raise InputError(
                    f"priors has no value for class {lacking[0]!r}. Give one for each."
                )
            priors = [by_class[k] for k in range(len(classes))]
        try:
            vector = np.array(priors, dtype=float).reshape(len(classes))
        except (TypeError, ValueError):
            raise InputError(
                f'priors must be None, "equal", a dict by class, or {len(classes)} numbers in the '
                f"order {joined(map(repr, classes), NAMED_CLASSES)}. It is {priors!r}."
            ) from None
        # The tolerance lets through shares that were typed to two decimals, such as 0.33 thrice.
        if not ((vector >= 0).all() and abs(vector.sum() - 1) <= min(0.005 * len(classes), 0.05)):
            raise InputError(f"priors must be 0 or more and sum to 1. They are {vector.tolist()}.")
        return vector / vector.sum()

    def event_among(self, classes: Sequence[Label], counts: Floats) -> int | None:
        """The class that is to be detected. Of two it is by default the rarer, or the second."""
        if self.event is not None:
            return class_place("event", classes, self.event)
        if len(classes) == 2:
            plain = [spelling(label).lower() in NO_EVENT for label in classes]
            return plain.index(False) if sum(plain) == 1 else int(counts[1] <= counts[0])
        if self.threshold is not None:
            raise InputError(
                "With more than two classes, a threshold needs an event. Name its class."
            )
        return None

    def cost_matrix(self, classes: Sequence[Label]) -> Floats | None:
        """The cost of each (true, predicted) pair, or None where all mistakes cost the same."""
        if self.costs is None:
            return None
        if not isinstance(self.costs, Mapping) or not all(
            isinstance(pair, tuple) and len(pair) == 2 for pair in self.costs
        ):
            raise InputError("costs must be a dict such as {(true, predicted): 5}.")
        matrix = 1 - np.eye(len(classes))
        for pair, cost in self.costs.items():
            if not isinstance(cost, Real) or not 0 <= float(cost) < np.inf:
                raise InputError(f"The cost of {pair!r} must be a number, 0 or more: {cost!r}.")
            matrix[tuple(_places("costs", classes, pair))] = cost
        return matrix

    def penalty_matrix(self, n_columns: int) -> Floats | None:
        if self.penalty is None:
            return None
        with users_input("penalty must be a matrix of numbers: "):
            matrix = np.asarray(self.penalty, dtype=float)
        if matrix.shape != (n_columns, n_columns) or not np.isfinite(matrix).all():
            raise InputError(
                f"penalty must be a finite {n_columns} x {n_columns} matrix, with a row for each "
                f"encoded column. Its shape is {matrix.shape}."
            )
        slack = 1e-9 * np.abs(matrix).max()
        if np.abs(matrix - matrix.T).max() > slack or np.linalg.eigvalsh(matrix)[0] < -slack:
            raise InputError(
                "penalty must be symmetric with no negative eigenvalue, as D.T @ D is."
            )
        return matrix


def _check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}. It is {value!r}.")


def _check_share(name: str, value: object) -> None:
    if not (value == "auto" if isinstance(value, str) else _is_share(value)):
        raise InputError(f'{name} must be "auto" or a number from 0 to 1. It is {value!r}.')


def _is_share(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1


def _places(option: str, classes: Sequence[Label], labels: Sequence[Label]) -> list[int]:
    places = positions(classes, labels)
    if -1 in places:
        raise InputError(
            f"{option} names {labels[places.index(-1)]!r}, which is not a class. "
            f"The classes are {joined(map(repr, classes), NAMED_CLASSES)}."
        )
    return places


def class_place(option: str, classes: Sequence[Label], label: Label) -> int:
    return _places(option, classes, [label])[0]


def class_order(classes: Sequence[Label], order: Sequence[Label]) -> list[int]:
    """The position among the classes of each that the user has put in order."""
    places = _places("order", classes, order)
    if sorted(places) != list(range(len(classes))):
        raise InputError(
            f"order must name each class once: {joined(map(repr, classes), NAMED_CLASSES)}."
        )
    return places
