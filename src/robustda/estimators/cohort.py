"""A fitted estimator on another cohort."""

from __future__ import annotations

from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from robustda.analysis import evaluation
from robustda.analysis.validation.cross_validation import assess
from robustda.analysis.validation.hit_ratios import Validation
from robustda.core.blocks import Block
from robustda.data.table import Label
from robustda.errors import InputError
from robustda.estimators import inputs
from robustda.estimators.base import Discriminant
from robustda.model.model import Model
from robustda.output import PathLike
from robustda.text.words import counted


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Validation):
    """What `evaluate` gives: a `Validation` of one rule, which can be saved as a page.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import FisherLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> evaluate(FisherLDA().fit(X[::2], y[::2]), X[1::2], y[1::2]).drift["shifted"].any()
    np.False_
    """

    model: Model = field(kw_only=True)

    def save(self, path: PathLike) -> None:
        """Write the report.

        Parameters
        ----------
        path : str or path-like
            An HTML file.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> evaluate(FisherLDA().fit(X[::2], y[::2]), X[1::2], y[1::2]).save("cohort.html")
        """
        from robustda.report.evaluation_page import write_evaluation

        write_evaluation(self.model, self, path)

    def __str__(self) -> str:
        return evaluation.text(self.model, self)


def evaluate(
    estimator: Discriminant,
    X: ArrayLike,
    y: ArrayLike,
    *,
    event: Label | None = None,
    threshold: float | None = None,
    by: ArrayLike | str | None = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> Evaluation:
    """Measure a fitted rule, unchanged, on rows that it has not seen.

    Parameters
    ----------
    estimator : Discriminant
        Fitted, or loaded.
    X : array or frame of shape (n, p)
    y : array of shape (n,)
        Rows with a blank label are left out.
    event, threshold : optional
        The class to detect, and the probability from which it is predicted. By default the model's.
    by : array of shape (n,) or column name, optional
        Such as each row's sex or site, for `measures_by`.
    groups, sample_weight : array of shape (n,), optional
        Each row's subject and its weight, which the intervals allow for.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from robustda import RobustLDA
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> found = evaluate(RobustLDA().fit(X[::2], y[::2]), X[1::2], y[1::2], event=0, threshold=0.2)
    >>> found.measures.columns.tolist()
    ['estimate', 'low', 'high']
    """
    if not isinstance(estimator, Discriminant):
        raise InputError(f"Give one of robustda's fitted estimators, not {estimator!r}.")
    model, values = (
        evaluation.with_decision(estimator.model_, event, threshold),
        estimator._in_memory(X),
    )
    n = len(values)
    rows = Block(
        values, inputs.known_labels(y, model.classes, n), inputs.checked_weights(sample_weight, n)
    )
    design = inputs.group_codes(groups, n), inputs.strata(by, X, n)
    described = counted(int((rows.labels >= 0).sum()), "row")
    found = assess({model.settings.method: model}, rows, described, None, *design)
    return Evaluation(**vars(found), model=model)
