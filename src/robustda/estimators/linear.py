"""What the estimators with coefficients and canonical axes share."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from robustda.core.arrays import Floats
from robustda.estimators.base import Discriminant
from robustda.estimators.selectors import for_selectors
from robustda.model.model import Model


class LinearDiscriminant(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Discriminant):
    """A rule with one pooled scatter, which therefore has coefficients and canonical axes.

    Attributes
    ----------
    coef_ : ndarray of shape (g, p), or (1, p) for two classes
    intercept_ : ndarray of shape (g,), or (1,) for two classes
        `X @ coef_.T + intercept_` is `decision_function(X)` on ordinary rows.
    scalings_ : ndarray of shape (p, min(g - 1, p))
    xbar_ : ndarray of shape (p,)
        `(X - xbar_) @ scalings_` is `transform(X)` on ordinary rows.
    """

    def transform(self, X: ArrayLike) -> Floats:
        """Canonical scores, with unit pooled variance and the first class on the negative side.

        Parameters
        ----------
        X : array or frame of shape (n, p)

        Returns
        -------
        ndarray of shape (n, min(g - 1, p))

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> FisherLDA().fit(X, y).transform(X[[0]]).round(1)
        array([[-8.1, -0.3]])
        """
        return self._run(Model.transform, X)

    def _functions(self) -> tuple[Floats, Floats]:
        rule = self.model_.functions
        if rule is None:
            raise AttributeError(
                f"The rule's form is {self.model_.form}, so it has no coefficients. Fit with "
                'form="linear" for those. An additive rule has scorecard() in their place.'
            )
        if len(self.classes_) == 2:
            return np.diff(rule.coefficients, axis=0), np.diff(rule.intercepts)
        return rule.coefficients.copy(), rule.intercepts.copy()

    @property
    def coef_(self) -> Floats:
        return for_selectors(self._functions()[0], self.model_.schema)

    @property
    def intercept_(self) -> Floats:
        return self._functions()[1]

    @property
    def scalings_(self) -> Floats:
        return self.model_.canonical.scalings

    @property
    def xbar_(self) -> Floats:
        return self.model_.canonical.origin

    @property
    def explained_variance_ratio_(self) -> Floats:
        """Each canonical axis's share of the separation."""
        eigenvalues = self.model_.canonical.eigenvalues
        return eigenvalues / (eigenvalues.sum() or 1.0)

    @property
    def _n_features_out(self) -> int:
        return self.scalings_.shape[1]
