"""The estimator that learns each column's scale and each class's shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from robustda.data.table import Label
from robustda.estimators.linear import LinearDiscriminant
from robustda.model.recipe import (
    AskedTransforms,
    Costs,
    Flexible,
    Missing,
    Priors,
    Ranges,
    Recipe,
    Threshold,
)

if TYPE_CHECKING:
    import pandas as pd


class RobustDA(LinearDiscriminant):
    """Discriminant analysis that fits itself to the table, and stays as plain as it can.

    Skewed columns get a transform such as a log. The rule goes from linear to additive to
    quadratic to an ensemble, each only if it is clearly ahead on held-out rows. It takes blanks and
    text columns, sets gross rows aside, repairs impossible cells, and allows for wrong labels. The
    same rows give the same model, in any order and in any units.

    On spectra and other very wide tables the rule is linear, and its preprocessing and ridge are
    chosen on held-out rows.

    Parameters
    ----------
    form : {"auto", "linear", "additive", "quadratic", "ensemble", "mixture"}, default="auto"
        An additive rule is a score card. A mixture gives each class subgroups, and is fitted only
        if it is asked for. The ensemble averages a mixture, an additive rule and trees.
    transforms : "auto", None, str or dict, default="auto"
        "auto" chooses, and None leaves the columns as they are. Else give one name for all the
        number columns, or `{column: name}`; then the other columns are left as they are. The names
        are "log", "sqrt", "log1p", a formula such as "log(x + 2)", and "clr" for the centred
        log-ratios of the columns that have that name. For whole rows they are "normalise", "snv",
        "smooth", "derivative1" and "derivative2", which can be joined, as in "snv+derivative1".
    max_columns : int, default=None
        Use at most this many columns, besides any covariates. They are then all that `predict`
        needs, unless whole rows are normalised first.
    blanks : {"auto", "random", "low"}, default="auto"
        With "auto", that a cell is blank counts as evidence if the rows favour that. With "random"
        it never does: choose that if new rows will have blanks for other reasons. With "low", a
        blank is below the limit of detection.
    covariates : list of columns, default=()
        Those, such as age or batch, that are no part of a row's profile and are never normalised.
    priors : None, "equal", dict or sequence, default=None
        None takes the classes' shares. A sequence is in the order of `classes_`.
    costs : dict, default=None
        `{(true, predicted): cost}`. Other mistakes cost 1. Costs change `predict` alone.
    missing, ranges, labels, event, threshold : optional
        As for `RobustLDA`.

    Attributes
    ----------
    form_ : str
        "linear", "additive", "quadratic", "ensemble" or "mixture".
    transforms_ : dict
        `{column: formula}`, such as `{"mass": "log(x)"}`, for the columns that have one.
    columns_ : list of str
        The columns that the rule uses: all, unless `max_columns` is given.
    subgroups_ : DataFrame
        A row for each subgroup of a class: its size, and its centre in the user's units.
    coef_, intercept_ : ndarray
        For the linear form alone: the rule, in the transformed columns. `means_`, `covariance_`
        and `transform` are of those columns too.

    References
    ----------
    T. Hastie and R. Tibshirani (1986). Generalized additive models.

    T. Hastie and R. Tibshirani (1996). Discriminant analysis by Gaussian mixtures.

    P. Geurts, D. Ernst and L. Wehenkel (2006). Extremely randomized trees.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(400) % 2
    >>> X = np.c_[np.exp(rng.normal(1.5 * y)), rng.normal(y)]
    >>> model = RobustDA().fit(X, y)
    >>> model.form_, model.transforms_
    ('linear', {'x0': 'log(x)'})
    """

    _takes_blanks = True

    def __init__(
        self,
        form: str = "auto",
        *,
        transforms: AskedTransforms = "auto",
        max_columns: int | None = None,
        blanks: str = "auto",
        covariates: Sequence[str | int] = (),
        priors: Priors = None,
        costs: Costs = None,
        missing: Missing = "auto",
        ranges: Ranges = None,
        labels: str = "auto",
        event: Label | None = None,
        threshold: Threshold = None,
    ) -> None:
        self.form = form
        self.transforms = transforms
        self.max_columns = max_columns
        self.blanks = blanks
        self.covariates = covariates
        self.priors = priors
        self.costs = costs
        self.missing = missing
        self.ranges = ranges
        self.labels = labels
        self.event = event
        self.threshold = threshold

    def _recipe(self) -> Recipe:
        flexible = Flexible(self.form, self.transforms, self.max_columns, self.blanks)
        return Recipe(
            priors=self.priors,
            costs=self.costs,
            flexible=flexible,
            covariates=self.covariates,
            **self._known(),
        )

    @property
    def form_(self) -> str:
        return self.model_.form

    @property
    def columns_(self) -> list[str]:
        return list(self.model_.schema.names)

    @property
    def transforms_(self) -> dict[str, str]:
        return self.model_.formulas

    @property
    def subgroups_(self) -> pd.DataFrame:
        from robustda.analysis.form import subgroup_frame

        return subgroup_frame(self.model_)
