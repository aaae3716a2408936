"""Validation, comparison and selection, for estimators and for arrays or frames."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from robustda.analysis import stepwise
from robustda.analysis.study import fit_all
from robustda.analysis.validation import comparison, cross_validation
from robustda.analysis.validation.folds import Scheme
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.rivals import Entrant, narrowed, usable, with_rivals
from robustda.core.arrays import Ints
from robustda.core.rows import Block
from robustda.errors import InputError
from robustda.estimators import inputs
from robustda.estimators.base import Discriminant
from robustda.methods import Method
from robustda.model.recipe import Costs, Priors, Recipe


def validate(
    estimator: Discriminant,
    X: Any,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    scheme: str = "cv",
    folds: int | None = None,
    repeats: int = 100,
    split: float = 0.7,
    select: bool = False,
    test: tuple[Any, ArrayLike] | None = None,
    seed: int = 0,
) -> Validation:
    """The estimator's hit ratio on held-out rows, beside the classical rule's and the paper's.

    The estimator gives its parameters, and is not changed. Copies of a row stay in one fold.

    Parameters
    ----------
    groups
        A label for each row, such as its subject. A group's rows stay in one fold.
    scheme : {"cv", "loo", "split"}
        Stratified cross-validation, leave-one-out, or `repeats` random splits that train on the
        share `split`.
    folds
        For "cv". The default is 10, and fewer above 20,000 rows.
    select
        Choose columns stepwise, afresh in each fold.
    test : (X, y)
        Fit on all the rows and score these, in place of a scheme.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import FisherLDA
    >>> round(validate(FisherLDA(), *load_iris(return_X_y=True), scheme="loo").hit_ratio, 1)
    98.0
    """
    data, recipe = inputs.dataset(X, y)[0], _recipe(estimator)
    recipes = with_rivals(recipe, scheme)
    if test is None:
        plan = cross_validation.Plan(
            Scheme(scheme, folds, repeats, split, seed),
            _groups(groups, data.rows.n_rows),
            recipe if select else None,
        )
        return cross_validation.validate(data, recipes, plan)
    if groups is not None or scheme != "cv" or folds is not None:
        raise InputError("test takes the place of scheme, folds and groups. Give one or the other.")
    values = inputs.new_values(test[0], data.schema, type(estimator).__name__)
    labels = inputs.known_labels(test[1], data.classes, len(values))
    if select:
        features = stepwise.select(usable(data, recipe), recipe).features
        recipes = {name: narrowed(each, data, features) for name, each in recipes.items()}
        data, values = data.select(features), values[:, data.schema.select(features)[1]]
    models, failures, notices = fit_all(data, recipes)
    found = cross_validation.assess(models, Block(values, labels).take(labels >= 0), "test rows")
    return replace(found, failures=failures, notes=notices)


def compare(
    X: Any,
    y: ArrayLike,
    methods: Iterable[str | Method | Discriminant] | None = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    groups: ArrayLike | None = None,
    scheme: str = "cv",
    folds: int | None = None,
    repeats: int = 100,
    split: float = 0.7,
    select: bool = False,
    seed: int = 0,
) -> comparison.Comparison:
    """Rank methods on the same folds, and say which gaps are noise.

    Parameters
    ----------
    methods
        Names such as "mcd" and "mcd-quadratic", method objects, or estimators, which bring their
        own parameters. The default is every method, linear and quadratic.
    groups, scheme, folds, repeats, split, select
        As for `validate`. Columns are chosen by the default method, for all.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> found = compare(*load_iris(return_X_y=True), ["classical", "auto", "auto-quadratic"])
    >>> bool(found.to_frame()["within_noise"].all())
    True
    """
    data, entrants = inputs.dataset(X, y)[0], None
    if methods is not None:
        entrants = list(map(_entrant, [methods] if isinstance(methods, str) else methods))
    plan = cross_validation.Plan(
        Scheme(scheme, folds, repeats, split, seed),
        _groups(groups, data.rows.n_rows),
        Recipe() if select else None,
    )
    return comparison.compare(data, entrants, Recipe(priors=priors, costs=costs), plan)


def select_columns(
    X: Any, y: ArrayLike, method: str | Method = "auto", *, level: float = stepwise.LEVEL
) -> stepwise.Selection:
    """Choose columns stepwise by Wilks' lambda, on the method's centres and scatter.

    A hit ratio measured afterwards on the same rows is too high: use `validate(..., select=True)`.

    Parameters
    ----------
    level
        The chance that a step lets in a column of noise. Raise it to keep more columns.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> select_columns(X, y, "classical").steps[0].column
    'petal length (cm)'
    """
    recipe = Recipe(method)
    return stepwise.select(usable(inputs.dataset(X, y)[0], recipe), recipe, level)


def _recipe(estimator: Discriminant) -> Recipe:
    if not isinstance(estimator, Discriminant):
        raise InputError(
            f"Give one of robustda's estimators, such as RobustLDA(), not {estimator!r}. For a "
            "pipeline use scikit-learn's cross_val_score."
        )
    return estimator._recipe()


def _entrant(method: str | Method | Discriminant) -> Entrant:
    return method if isinstance(method, str | Method) else _recipe(method)


def _groups(groups: ArrayLike | None, n_rows: int) -> Ints | None:
    if groups is None:
        return None
    if np.shape(groups) != (n_rows,):
        raise InputError(f"groups has shape {np.shape(groups)}, but X has {n_rows:,} rows.")
    return pd.factorize(np.asarray(groups))[0]
