"""Validation, comparison and selection, for estimators and for arrays or frames."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from robustda.analysis import stepwise
from robustda.analysis.fitting import fit_all
from robustda.analysis.markers.profile import Profile
from robustda.analysis.sparse import selecting_recipe
from robustda.analysis.validation import comparison, cross_validation
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.permutations import with_permutations
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import Entrant, usable, with_rivals
from robustda.core.arrays import Mask
from robustda.core.blocks import Block
from robustda.data.table import Label
from robustda.errors import InputError, warn
from robustda.estimators import inputs
from robustda.estimators.base import Discriminant
from robustda.heldout.splits import Scheme, check_whole
from robustda.methods import Method
from robustda.model.fit import check_classes
from robustda.model.recipe import Costs, Flexible, Priors, Recipe, Threshold


def validate(
    estimator: Discriminant,
    X: ArrayLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    scheme: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    split: float | None = None,
    select: bool = False,
    permutations: int = 0,
    order: Sequence[Label] | None = None,
    event: Label | None = None,
    threshold: Threshold = None,
    by: ArrayLike | str | None = None,
    test: tuple[ArrayLike, ...] | None = None,
    seed: int = 0,
) -> Validation:
    """The estimator's hit ratio on held-out rows, beside the classical rule's and the paper's.

    Copies of a row stay in one fold.

    Parameters
    ----------
    estimator : Discriminant
        It gives its parameters, and is not changed.
    X : array or frame of shape (n, p)
    y : array of shape (n,)
    groups : array of shape (n,), optional
        A label for each row, such as its subject. A group's rows stay in one fold.
    sample_weight : array of shape (n,), optional
        How much each row counts, both in the fits and in the hit ratios.
    scheme : {"cv", "loo", "split"}, optional
        Stratified cross-validation, leave-one-out, or repeated random splits. The default is
        "cv", or "split" if `repeats` or `split` is given.
    folds : int, optional
        For "cv". The default is 10, and fewer above 20,000 rows.
    repeats : int, optional
        For "split": how many splits. The default is 100.
    split : float, optional
        For "split": the share of the rows that trains. The default is 0.7.
    select : bool, default=False
        Choose columns stepwise, afresh in each fold.
    permutations : int, default=0
        Run the whole procedure this many times more with shuffled labels, for `permutation_p`.
        With groups, they are shuffled by group.
    order : list of labels, optional
        The classes' order, such as of grades, for the tables and the weighted kappa.
    event, threshold : optional
        As for `RobustLDA`, in the place of the estimator's own.
    by : array of shape (n,) or column name, optional
        Such as each row's sex or site, for `measures_by`.
    test : (X, y) or (X, y, sample_weight), optional
        Fit on all the rows and score these, in place of a scheme.
    seed : int, default=0
        For dealing the rows.

    Returns
    -------
    Validation

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import FisherLDA
    >>> round(validate(FisherLDA(), *load_iris(return_X_y=True), scheme="loo").hit_ratio, 1)
    98.0
    """
    (data, kept), recipe = inputs.dataset(X, y, sample_weight, groups), _recipe(estimator)
    data, recipe = inputs.in_order(data, recipe, order)
    recipe = recipe if event is None else replace(recipe, event=event)
    recipe = recipe if threshold is None else replace(recipe, threshold=threshold)
    how = Scheme.of(scheme, folds, repeats, split, seed)
    recipes = with_rivals(recipe, how.name)
    choosing = selecting_recipe(recipe, select)
    if test is None:
        plan = Plan(how, choosing, permutations=permutations)
        strata = inputs.strata(by, X, data.rows.n_rows if kept is None else len(kept))
        found = replace(cross_validation.validate(data, recipes, plan), strata=strata)
        return _renumbered(with_permutations(found, data, recipe, plan), kept)
    if groups is not None or how.name != "cv" or folds is not None or permutations:
        raise InputError(
            "test takes the place of a scheme, groups and permutations. Give one or the other."
        )
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise InputError("test must be (X, y) or (X, y, sample_weight).")
    values = inputs.new_values(test[0], data.schema, type(estimator).__name__)
    labels = inputs.known_labels(test[1], data.classes, len(values))
    weights = inputs.checked_weights(test[2] if len(test) == 3 else None, len(values))
    models, failures, notices, selection = fit_all(data, recipes, choosing, data)
    if selection is not None:
        values = selection.picking(data.schema)(values)
    rows, strata = Block(values, labels, weights), inputs.strata(by, test[0], len(values))
    found = cross_validation.assess(models, rows, "test rows", strata=strata)
    return replace(found, failures=failures, notes=notices)


def compare(
    X: ArrayLike,
    y: ArrayLike,
    methods: Iterable[str | Method | Discriminant] | None = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    scheme: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    split: float | None = None,
    select: bool = False,
    seed: int = 0,
) -> comparison.Comparison:
    """Rank methods on the same folds, and say which gaps are noise.

    Parameters
    ----------
    X : array or frame of shape (n, p)
    y : array of shape (n,)
    methods : list of str, Method or Discriminant, optional
        Names such as "mcd" and "mcd-quadratic", method objects, or estimators, which bring their
        own parameters. The default is every method, linear and quadratic. The second entrant of
        one method is listed as "mcd (2)".
    priors, costs : optional
        As for `FisherLDA`.
    groups, sample_weight, scheme, folds, repeats, split, select, seed : optional
        As for `validate`. Columns are chosen by the default method, for all.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> found = compare(*load_iris(return_X_y=True), ["classical", "auto", "auto-quadratic"])
    >>> bool(found.to_frame()["within_noise"].all())
    True
    """
    (data, kept), entrants = inputs.dataset(X, y, sample_weight, groups), None
    if isinstance(methods, str | Method | Discriminant):
        methods = [methods]
    if methods is not None:
        entrants = list(map(_entrant, methods))
    plan = Plan(
        Scheme.of(scheme, folds, repeats, split, seed),
        Recipe() if select else None,
    )
    found = comparison.compare(data, entrants, Recipe(priors=priors, costs=costs), plan)
    return replace(found, validation=_renumbered(found.validation, kept))


def select_columns(
    X: ArrayLike, y: ArrayLike, method: str | Method = "auto", *, level: float = stepwise.LEVEL
) -> stepwise.Selection:
    """Choose columns stepwise by Wilks' lambda, on the method's centres and scatter.

    A hit ratio measured afterwards on the same rows is too high: use `validate(..., select=True)`.

    Parameters
    ----------
    X : array or frame of shape (n, p)
    y : array of shape (n,)
    method : str or Method, default="auto"
    level : float, default=0.05
        The chance that a step lets in a column of noise. Raise it to keep more columns.

    Returns
    -------
    Selection

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> select_columns(X, y, "classical").steps[0].column
    'petal length (cm)'
    """
    recipe = Recipe(method)
    return stepwise.select(usable(inputs.dataset(X, y)[0], recipe), recipe, level)


def rank_columns(
    X: ArrayLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    covariates: Sequence[str | int] = (),
    transforms: str | None = "auto",
    blanks: str = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """Rank the columns by how much each differs between the classes, taken alone.

    Only ranks are used, so skew and gross cells have no hold. Many amounts that move together,
    and counts of reads, are normalised first, with a warning if their total differs by class.

    Parameters
    ----------
    X : array or frame of shape (n, p)
    y : array of shape (n,)
    groups : array of shape (n,), optional
        A label for each row, such as its subject. Give it if rows are repeats of one sample, or
        else the q-values will be too small.
    covariates : list of columns, optional
        Such as age or batch. They are not ranked, and the others' tests and effects allow for them.
    transforms : "auto", None or str, default="auto"
        None takes the columns as they are. Else name steps on whole rows, as for `RobustDA`.
    blanks : {"auto", "random", "low"}, default="auto"
        "random" leaves blanks out, and "low" takes them to be below detection. "auto" finds out.
    seed : int, default=0
        For the shuffles and the resamples.

    Returns
    -------
    DataFrame
        Indexed by column, best first. `importance` is the share of the variance of the column's
        ranks that lies between the classes. `stability` is the share of random halves of the rows
        in which it is among the leading columns. `q_value` is the false discovery rate of the list
        down to it, and `p_value` is its own. `direction` is the class in which it is highest, and
        `fold_change` and `auc` set that class against the rest. If the rows were normalised,
        `attrs["total"]` has the same of their total.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> rank_columns(*load_wine(return_X_y=True, as_frame=True)).index[0]
    'flavanoids'
    """
    data = inputs.dataset(X, y, groups=groups)[0]
    check_classes(data)
    check_whole("seed", seed, 0)
    recipe = Recipe(flexible=Flexible(transforms=transforms, blanks=blanks), covariates=covariates)
    profile, classes = Profile.of(data, recipe, seed), data.classes.tolist()
    frame = pd.DataFrame(profile.ranking.listed(classes)).set_index("column")
    if profile.total is not None:
        frame.attrs["total"] = {key: own for key, (own,) in profile.total.listed(classes).items()}
    if profile.total_differs:
        warn(
            f"{profile.total_sentence()} The columns were ranked after normalising. If the total "
            "is biology, transforms=None keeps it.",
            stacklevel=2,
        )
    return frame


def _recipe(estimator: Discriminant) -> Recipe:
    if not isinstance(estimator, Discriminant):
        raise InputError(
            f"Give one of robustda's estimators, such as RobustLDA(), not {estimator!r}. For a "
            "pipeline use scikit-learn's cross_val_score."
        )
    return estimator._recipe()


def _entrant(method: str | Method | Discriminant) -> Entrant:
    return method if isinstance(method, str | Method) else _recipe(method)


def _renumbered(found: Validation, kept: Mask | None) -> Validation:
    """With the tested rows' positions in the user's table, which had rows of weight 0."""
    if kept is None:
        return found
    tested = replace(found.lead.tested, rows=np.flatnonzero(kept)[found.rows])
    return replace(found, scores={k: replace(s, tested=tested) for k, s in found.scores.items()})
