"""The two rules of Okwonu and Othman's paper."""

from __future__ import annotations

from typing import Self

from numpy.typing import ArrayLike

from robustda.estimators import inputs
from robustda.estimators.linear import LinearDiscriminant
from robustda.methods.reweighted import Reweighted
from robustda.model.batches import Batches
from robustda.model.recipe import Costs, Priors, Recipe


class FisherLDA(LinearDiscriminant):
    """Fisher's classical linear discriminant, for two or more classes.

    Parameters
    ----------
    priors : None, "equal", dict or sequence, default=None
        None takes the classes' shares. A sequence is in the order of `classes_`.
    costs : dict, default=None
        `{(true, predicted): cost}`. Other mistakes cost 1. Costs change `predict` alone.

    References
    ----------
    R. A. Fisher (1936). The use of multiple measurements in taxonomic problems.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> FisherLDA().fit(X, y).score(X, y)
    0.98
    """

    def __init__(self, *, priors: Priors = None, costs: Costs = None) -> None:
        self.priors = priors
        self.costs = costs

    def _recipe(self) -> Recipe:
        return Recipe("classical", priors=self.priors, costs=self.costs)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch of rows. The rule is the one that `fit` gives on all the batches.

        The first call sets the columns, with the levels of any text ones, and the classes: give
        `classes` if its batch lacks some. The rule can be used once each class has had a row.

        Parameters
        ----------
        X : array or frame of shape (n, p)
        y : array of shape (n,)
        classes : array of shape (g,), optional
        sample_weight : array of shape (n,), optional

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = FisherLDA().partial_fit(X[:60], y[:60], classes=[0, 1, 2])
        >>> model.partial_fit(X[60:], y[60:]).score(X, y)
        0.98
        """
        earlier, frame = getattr(self, "_batches", (None, None))
        if frame is None and hasattr(self, "_model"):
            earlier = Batches.behind(self._model, self._training)
            frame = self._model.schema, self.classes_
        data = inputs.batch(X, y, sample_weight, classes, frame, type(self).__name__)
        batches = Batches.of(data, earlier)
        model = batches.model(data, self._recipe())
        if model is not None:
            self._adopt(model)
        self.classes_, self.n_features_in_ = data.classes, len(data.schema.features)
        self._batches = batches, (data.schema, data.classes)
        return self


class ReweightedLDA(LinearDiscriminant):
    """Okwonu and Othman's robust Fisher rule: drop the far rows once, and fit again.

    Its distances come from the classical fit, so a tight group of outliers hides itself from
    about 5 to 12% of the rows. `RobustLDA` does not have that limit.

    Parameters
    ----------
    alpha : float, default=0.975
        Rows beyond this chi-square quantile of the squared distance are set aside.
    epsilon : float, default=0
        Added to the diagonal of the inverse covariance.
    priors, costs : optional
        As for `FisherLDA`.

    References
    ----------
    F. Z. Okwonu and A. R. Othman. Comparative performance of classical Fisher linear discriminant
    analysis and robust Fisher linear discriminant analysis.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> X[7] *= 10
    >>> ReweightedLDA().fit(X, y).row_weights_[6:9]
    array([1., 0., 1.])
    """

    def __init__(
        self,
        alpha: float = 0.975,
        epsilon: float = 0,
        *,
        priors: Priors = None,
        costs: Costs = None,
    ) -> None:
        self.alpha = alpha
        self.epsilon = epsilon
        self.priors = priors
        self.costs = costs

    def _recipe(self) -> Recipe:
        return Recipe(Reweighted(self.alpha, self.epsilon), priors=self.priors, costs=self.costs)
