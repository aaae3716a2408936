"""What every estimator says of new cases, besides their class."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike, NDArray

from robustda.analysis import new_cases, specimens
from robustda.analysis.drift import Drift, Tally
from robustda.analysis.proportions import ShareEvidence, evidence, mixing_of
from robustda.core.arrays import Floats, Mask
from robustda.errors import warn
from robustda.estimators import inputs
from robustda.model.model import Model


class NewCasesMixin:
    """Prediction sets, typicality, specimens, drift and shares. Every estimator has these."""

    @property
    def model_(self) -> Model:
        raise NotImplementedError

    def _run(self, call: Callable[..., NDArray[Any]], X: Any) -> NDArray[Any]:
        raise NotImplementedError

    def _in_memory(self, X: Any) -> Any:
        raise NotImplementedError

    def predict_set(self, X: ArrayLike, level: float = 0.95) -> Mask:
        """The classes that cannot be ruled out for each row: one, several or none.

        Several mean that the row is indeterminate. A set is empty only for a row that `diagnose`
        lists, and any other set holds the predicted class.

        Parameters
        ----------
        X : array or frame of shape (n, p)
        level : float, default=0.95
            The least share of each class's new rows whose set holds that class.

        Returns
        -------
        ndarray of bool, of shape (n, g)
            A column for each of `classes_`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import RobustLDA
        >>> model = RobustLDA().fit(*load_iris(return_X_y=True))
        >>> model.predict_set([[5.0, 3.4, 1.5, 0.2], [6.2, 2.8, 4.9, 1.6], [5, 5, 5, 0.2]], 0.99)
        array([[ True, False, False],
               [False,  True,  True],
               [False, False, False]])
        """
        return self._run(partial(new_cases.prediction_sets, level=level), X)

    def typicality(self, X: ArrayLike) -> Floats:
        """The chance that a member of each class lies as far from it as each row does.

        For the classical rule this is the F formula for a new case. For the others it is read
        from the distances of held-out training rows.

        Parameters
        ----------
        X : array or frame of shape (n, p)

        Returns
        -------
        ndarray of shape (n, g)
            P-values, with a column for each of `classes_`. A row's need not sum to 1.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> FisherLDA().fit(*load_iris(return_X_y=True)).typicality([[6.2, 2.8, 4.9, 1.6]]).round(2)
        array([[0.  , 0.46, 0.29]])
        """
        return self._run(new_cases.typicality, X)

    def predict_groups(
        self, X: ArrayLike, specimen: ArrayLike, level: float = 0.95
    ) -> pd.DataFrame:
        """One answer for each specimen, from the mean of its replicates' probabilities.

        Parameters
        ----------
        X : array or frame of shape (n, p)
        specimen : array of shape (n,)
            A row with a blank here is a specimen of its own.
        level : float, default=0.95
            Of the replicates' prediction sets.

        Returns
        -------
        pandas.DataFrame
            Indexed by specimen. `answer` is a class, "indeterminate" if its `set` has several, or
            "none of these" if most replicates fit no class. It has `predicted` and `p_<class>` too,
            the number of `replicates`, whether they `disagree`, and if so their `votes`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import RobustLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> RobustLDA().fit(X, y).predict_groups(X[[0, 1, 100]], ["a", "a", "b"])["answer"].tolist()
        [0, 2]
        """
        new_cases.check_level(level)
        values = self._in_memory(X)
        names = inputs.categories(specimen, len(values), "specimen")
        codes, named = specimens.specimen_codes(
            [names.levels[k] if k >= 0 else None for k in names.codes.tolist()]
        )
        sums = specimens.replicate_sums(self.model_, values, codes, level)
        index = pd.Index(named, name=getattr(specimen, "name", None) or "specimen")
        return pd.DataFrame(specimens.specimen_answers(self.model_, sums), index)

    def drift(self, X: ArrayLike) -> pd.DataFrame:
        """Which columns of a batch are spread otherwise than in the training table.

        A change in the classes' shares alone is not blamed on the columns.

        Parameters
        ----------
        X : array or frame of shape (n, p)

        Returns
        -------
        pandas.DataFrame
            Indexed by column, most shifted first, with the boolean `shifted`. `kind` is "values",
            "blanks" or "levels", `shift` is the gap in a share of the rows, and `note` says where.
            The `p_value` allows for the number of tests.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import RobustLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> RobustLDA().fit(X, y).drift(X * [1, 10, 1, 1]).query("shifted").index.tolist()
        ['x1']
        """
        return Drift.of(self.model_, Tally.of(self.model_, self._in_memory(X))).to_frame()

    def proportions(self, X: ArrayLike, level: float = 0.95) -> pd.DataFrame:
        """Estimate the classes' shares in the population that the rows of X were drawn from.

        Counting predictions is biased towards the training shares. This corrects for the rule's
        mistakes, and its intervals allow for how well those are known. Rows that fit no class are
        left out, with a warning if there are more than chance would give.

        Parameters
        ----------
        X : array or frame of shape (n, p)
        level : float, default=0.95
            Of the intervals.

        Returns
        -------
        pandas.DataFrame
            `share`, `low` and `high`, indexed by class. Its `attrs` count the `rows` that were
            used, those that `fit_no_class`, and the `blank` ones.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import RobustLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> RobustLDA().fit(X, y).proportions(X[30:100])["share"].round(1).tolist()
        [0.3, 0.7, 0.0]
        """
        model = self.model_
        new_cases.check_level(level)
        mixing_of(model)
        rows = self._run(partial(new_cases.by_blocks, evidence), X)
        if inputs.is_lazy(rows):
            from robustda.estimators.dask.partitions import Partitions, task, total

            mixtures = total(
                task(ShareEvidence.of, part) for part in Partitions.of(rows).parts
            ).compute()
        else:
            mixtures = ShareEvidence.of(rows)
        found = mixtures.shares(model, level)
        if found.notice:
            warn(found.notice, stacklevel=2)
        columns = {"share": found.share, "low": found.low, "high": found.high}
        frame = pd.DataFrame(columns, pd.Index(model.classes, name="class"))
        frame.attrs = found.counts
        return frame
