"""The estimators to use on data that may be dirty."""

from __future__ import annotations

from numpy.typing import ArrayLike

from robustda.data.table import Label
from robustda.estimators.base import Discriminant
from robustda.estimators.linear import LinearDiscriminant
from robustda.methods import Method
from robustda.model.recipe import Costs, Missing, Priors, Ranges, Recipe, Threshold


class RobustLDA(LinearDiscriminant):
    """Linear discriminant analysis that outliers, bad cells and wrong labels do not move.

    It takes blanks and text columns. At prediction, a cell that no class could have produced is
    left out like a blank, with a warning.

    Parameters
    ----------
    method : str or Method, default="auto"
        A name from `robustda.methods.NAMES`, or a method object with its options.
    shrinkage : None, "auto" or float from 0 to 1, default=None
        How far to shrink the covariance towards its diagonal. None leaves it to the method:
        "auto" for the default one, and none for the others.
    penalty : array of shape (p, p), default=None
        Added to the covariance, to make the coefficients smooth (Hastie, Buja and Tibshirani).
    priors, costs : optional
        As for `FisherLDA`. The default method corrects the default priors for wrong labels.
    missing : "auto", None, float, list of float or dict, default="auto"
        The values that stand for "not measured", and count as blank in fitting and predicting.
        With "auto", the default method looks for them and warns of what it finds. Give a code or
        a list of them for all columns, `{column: codes}` for some, or None for no codes.
    ranges : dict, default=None
        `{column: (low, high)}`, with None for an open end. A value outside counts as blank, and
        `diagnose` lists it. One inside counts, however extreme.
    labels : {"auto", "certain"}, default="auto"
        With "certain" no label is taken to be wrong, in the fit or by `diagnose`.
    event : label, default=None
        The class to detect. Of two it is by default the rarer, or that which is not 0, no or
        control.
    threshold : float or "youden", default=None
        Predict the event from this probability, whatever the costs. "youden" takes the one with
        the highest sensitivity plus specificity among held-out rows: see `threshold_`.

    Attributes
    ----------
    shrinkage_ : float
        The shrinkage that was used.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> dirty = X.copy()
    >>> dirty[::5] *= 10
    >>> bool(RobustLDA().fit(dirty, y).score(X, y) > 0.96)
    True
    """

    _takes_blanks = True

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        shrinkage: float | str | None = None,
        penalty: ArrayLike | None = None,
        priors: Priors = None,
        costs: Costs = None,
        missing: Missing = "auto",
        ranges: Ranges = None,
        labels: str = "auto",
        event: Label | None = None,
        threshold: Threshold = None,
    ) -> None:
        self.method = method
        self.shrinkage = shrinkage
        self.penalty = penalty
        self.priors = priors
        self.costs = costs
        self.missing = missing
        self.ranges = ranges
        self.labels = labels
        self.event = event
        self.threshold = threshold

    def _recipe(self) -> Recipe:
        options = self.priors, self.costs, self.shrinkage, self.penalty
        return Recipe(
            self.method,
            False,
            *options,
            **self._known(),
        )

    @property
    def shrinkage_(self) -> float:
        return self.model_.shrinkage


class RobustQDA(Discriminant):
    """As `RobustLDA`, with a covariance for each class.

    Parameters
    ----------
    method, shrinkage, penalty, priors, costs, missing, ranges, labels, event, threshold : optional
        As for `RobustLDA`. Shrinkage is towards the pooled diagonal, at each class's overall size.
    pooling : "auto" or float from 0 to 1, default="auto"
        Friedman's blend: 0 gives each class its own covariance, and 1 gives all the pooled one.
        "auto" chooses by leave-one-out scores, and so pools classes that are small or alike.

    Attributes
    ----------
    pooling_, shrinkage_ : float
        The values that were used.

    References
    ----------
    J. H. Friedman (1989). Regularized discriminant analysis.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> RobustQDA().fit(X, y).covariance_.shape
    (3, 13, 13)
    """

    _takes_blanks = True

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        pooling: float | str = "auto",
        shrinkage: float | str | None = None,
        penalty: ArrayLike | None = None,
        priors: Priors = None,
        costs: Costs = None,
        missing: Missing = "auto",
        ranges: Ranges = None,
        labels: str = "auto",
        event: Label | None = None,
        threshold: Threshold = None,
    ) -> None:
        self.method = method
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.penalty = penalty
        self.priors = priors
        self.costs = costs
        self.missing = missing
        self.ranges = ranges
        self.labels = labels
        self.event = event
        self.threshold = threshold

    def _recipe(self) -> Recipe:
        options = self.priors, self.costs, self.shrinkage, self.penalty, self.pooling
        return Recipe(
            self.method,
            True,
            *options,
            **self._known(),
        )

    @property
    def shrinkage_(self) -> float:
        return self.model_.shrinkage

    @property
    def pooling_(self) -> float:
        return self.model_.pooling
