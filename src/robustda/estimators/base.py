"""What the estimators share: scikit-learn's contract over a `Model`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
)
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score

from robustda.analysis.diagnosis.suspects import diagnose
from robustda.analysis.sparse import fit_within_limit, own_columns
from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.estimate import row_weights
from robustda.data.dataset import Dataset
from robustda.data.schema import Schema
from robustda.errors import InputError, users_input, warn
from robustda.estimators import frames, inputs
from robustda.estimators.explaining import ExplainingMixin
from robustda.estimators.new_cases import NewCasesMixin
from robustda.methods import Method, options_of, with_options
from robustda.model.codes import code_notices
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.model.storage import save_model
from robustda.output import PathLike

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame

    from robustda.analysis.tables.summary import Summary

# A table up to this size is kept, so that `summary()` needs no arguments. It is never saved or
# pickled.
REMEMBERED_CELLS = 200_000
#: The parameters that all the robust estimators pass to their recipes as they are.
KNOWN = ("missing", "ranges", "labels", "event", "threshold")


class Discriminant(NewCasesMixin, ExplainingMixin, ClassifierMixin, BaseEstimator):
    """A classifier whose parameters make a `Recipe`, and whose fit is a `Model`.

    Attributes
    ----------
    classes_ : ndarray of shape (g,)
    priors_ : ndarray of shape (g,)
    means_ : ndarray of shape (g, p)
    covariance_ : ndarray of shape (p, p), or (g, p, p) for a quadratic rule
    row_weights_ : ndarray of shape (n,)
        How much each training row counted, from 0 to 1. Under 0.05 means set aside. Not saved.
        After a fit to Dask data it is a Dask array, and is not pickled either.
    feature_names_in_ : ndarray of str
        Present if X was a frame.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the squared standardised canonical coefficients, in any units.
    missing_codes_ : dict of str to list of float
        By column, the values that stand for "not measured" and count as blank.
    threshold_ : float or None
        The probability from which the event is predicted, if one was asked for.
    encoded_names_ : ndarray of str, of shape (p,)
        The columns of `means_` and `coef_`. A text column has one for each level but its commonest.
    """

    _takes_blanks: ClassVar[bool] = False
    _model: Model
    _training: Block | None

    def _recipe(self) -> Recipe:
        raise NotImplementedError

    def _known(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in KNOWN}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters and, if `deep`, a method object's options, such as `method__support`."""
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(method := params.get("method"), Method):
            params |= {f"method__{name}": value for name, value in options_of(method).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, or the method's options.

        Examples
        --------
        >>> from robustda import RobustLDA
        >>> RobustLDA("mcd").set_params(method__support=0.7).method.support
        0.7
        """
        nested = [name for name in params if name.startswith("method__")]
        options = {name.removeprefix("method__"): params.pop(name) for name in nested}
        if options:
            if "method" not in self.get_params(deep=False):
                raise InputError(f"{type(self).__name__} has no method to give {nested[0]} to.")
            params["method"] = with_options(params.get("method", vars(self)["method"]), options)
        with users_input():
            return super().set_params(**params)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the rule.

        Parameters
        ----------
        X : array or frame of shape (n, p)
            A Dask array or frame is read where it is, and only summaries and a bounded sample are
            brought here.
        y : array of shape (n,)
            Text, whole numbers, booleans or categories.
        sample_weight : array of shape (n,), optional
            It counts rows: 0 removes a row and 2 repeats it. Shares, such as weights that sum to
            1, are scaled up to the number of rows.
        groups : array of shape (n,), optional
            A label for each row, such as its subject. Whole groups are then held out, so that the
            probabilities and sets hold for new groups. Under method auto, a group of many rows
            does not outweigh the others.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> FisherLDA().fit(X, y).classes_
        array([0, 1, 2])
        """
        if inputs.is_lazy(X):
            return self._fit_lazily(X, y, sample_weight, groups)
        data, kept = inputs.dataset(X, y, sample_weight, groups)
        data = self._fit_data(data)
        if data.rows.n_rows * data.rows.n_columns <= REMEMBERED_CELLS:
            block, self._groups = data.block, data.groups
            self._training = Block(
                np.array(block.values, float), block.labels.copy(), block.weights
            )
        weights = row_weights(self._model.weigh, data.rows)
        if kept is None:
            self.row_weights_ = weights
        else:
            self.row_weights_ = np.zeros(len(kept))
            self.row_weights_[kept] = weights
        return self

    def _fit_lazily(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        from robustda.estimators.dask import rows

        self._recipe().checked_method(in_memory=False)
        data = rows.dataset(X, y, sample_weight, groups)
        self._fit_data(data)
        weigh = self._model.weigh
        if self._model.schema.among:
            weigh = partial(_weigh_own_columns, self._model, data.schema)
        assert isinstance(data.rows, rows.LazyRows)
        self.row_weights_ = data.rows.weights(weigh)
        return self

    def _fit_data(self, data: Dataset) -> Dataset:
        """Fit, and give the columns of the table that the model has."""
        model, own = fit_within_limit(data, self._recipe())
        self._adopt(model)
        if data.schema.named:
            self.feature_names_in_ = np.array(data.schema.names, dtype=object)
        self._name_codes()
        return own

    def _name_codes(self) -> None:
        if isinstance(self._model.settings.recipe.missing, str):
            for notice in code_notices(self.missing_codes_):
                warn(notice, stacklevel=3)

    def _adopt(self, model: Model) -> Self:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self._model = model
        self._training = self._groups = None
        self.__dict__.pop("_batches", None)
        self.classes_, self.priors_, self.means_ = (
            model.classes,
            model.priors,
            model.moments.centres,
        )
        schema = model.schema.needed
        self.n_features_in_ = len(schema.features) if schema.among is None else schema.among[0]
        if schema.named and schema.among is None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        return self

    @property
    def model_(self) -> Model:
        """The fitted model, as the command line and the analysis functions take it."""
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit first."
            ) from None

    @property
    def covariance_(self) -> Floats:
        matrices = np.array([scatter.dense() for scatter in self.model_.scorer.normal.scatters])
        return matrices if self.model_.scorer.normal.quadratic else matrices[0]

    @property
    def missing_codes_(self) -> dict[str, list[float]]:
        return self.model_.missing_codes

    @property
    def threshold_(self) -> float | None:
        return self.model_.threshold

    @property
    def encoded_names_(self) -> NDArray[Any]:
        return np.array(self.model_.schema.encoded_names, dtype=object)

    @property
    def feature_importances_(self) -> Floats:
        schema = self.model_.schema
        pulls = schema.in_whole_table(np.bincount(schema.owners, self.model_.pulls).astype(float))
        return pulls / (pulls.sum() or 1.0)

    def _run(self, call: Callable[..., NDArray[Any]], X: Any) -> NDArray[Any]:
        model = self.model_
        if type(X) is not np.ndarray and inputs.is_lazy(X):
            from robustda.estimators.dask import scoring

            return scoring.apply(call, model, self._takes_blanks, X, type(self).__name__)
        values = inputs.new_values(X, model.schema, type(self).__name__)
        return call(model, values, self._takes_blanks)

    def _in_memory(self, X: Any) -> Any:
        if inputs.is_lazy(X):
            raise InputError("This needs the rows in memory. Give X.compute(), or a sample of it.")
        return inputs.new_values(X, self.model_.schema, type(self).__name__)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class, unless `costs` or a `threshold` say otherwise.

        Parameters
        ----------
        X : array or frame of shape (n, p)

        Returns
        -------
        ndarray of shape (n,)

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> FisherLDA().fit(X, y).predict(X[::50])
        array([0, 1, 2])
        """
        return self._run(Model.predict_labels, X)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Posterior probabilities, with a column for each of `classes_`.

        Parameters
        ----------
        X : array or frame of shape (n, p)

        Returns
        -------
        ndarray of shape (n, g)

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> FisherLDA().fit(X, y).predict_proba(X[[70]]).round(2)
        array([[0.  , 0.25, 0.75]])
        """
        return self._run(Model.probabilities, X)

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Log posteriors, which keep their precision where the probabilities underflow.

        Parameters
        ----------
        X : array or frame of shape (n, p)

        Returns
        -------
        ndarray of shape (n, g)

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> FisherLDA().fit(X, y).predict_log_proba(X[[70]]).round()
        array([[-62.,  -1.,  -0.]])
        """
        return self._run(Model.log_probabilities, X)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Log posteriors up to a constant per row; for two classes, the second's log odds.

        Parameters
        ----------
        X : array or frame of shape (n, p)

        Returns
        -------
        ndarray of shape (n, g), or (n,) for two classes

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> FisherLDA().fit(X[50:], y[50:]).decision_function(X[[70]]).round(1)
        array([0.3])
        """
        return self._run(Model.log_odds, X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows, by weight, whose class is predicted.

        Parameters
        ----------
        X : array or frame of shape (n, p)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        float

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> FisherLDA().fit(X, y).score(X, y)
        0.98
        """
        if not inputs.is_lazy(X):
            predicted = self.predict(X)
            with users_input():
                return float(accuracy_score(y, predicted, sample_weight=sample_weight))
        from robustda.estimators.dask import scoring

        return scoring.score(
            self.model_, self._takes_blanks, X, y, sample_weight, type(self).__name__
        )

    def diagnose(self, X: ArrayLike, y: ArrayLike | None = None) -> IntoFrame:
        """Which rows to check, and why: a frame with one row for each row of X.

        Parameters
        ----------
        X : array or frame of shape (n, p)
        y : array of shape (n,), optional

        Returns
        -------
        DataFrame
            Polars for Polars input, Dask for Dask input, and otherwise pandas.
            `verdict` is "ok", "bad_cell" (see `column`,
            `value`, `expected` and `note`), "wrong_label" (see `suggested`; this needs y),
            "outlier" or "no_data". `distance` is from the nearest class, and `p_value` is the
            chance that a sound row lies as far. `predicted` and its `probability` are the rule's.
            `label_probability` is the chance that the label is right, and `subgroup` numbers the
            groups of rows that lie apart, which `note` describes.

        Notes
        -----
        Check the listed rows at their source. Deleting them and validating again flatters the rule.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import RobustLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> X[7, 0] *= 10
        >>> RobustLDA().fit(X, y).diagnose(X, y).loc[7, ["verdict", "column"]].tolist()
        ['bad_cell', 'x0']
        """
        model = self.model_
        if inputs.is_lazy(X):
            from robustda.estimators.dask import scoring

            return scoring.diagnose(model, X, y, type(self).__name__)
        values = inputs.new_values(X, model.schema, type(self).__name__)
        labels = None if y is None else inputs.known_labels(y, model.classes, len(values))
        return frames.frame_like(X, diagnose(model, values, labels).columns())

    def summary(self, X: ArrayLike | None = None, y: ArrayLike | None = None) -> Summary:
        """The tables that SPSS and SAS print, with the robust and classical values side by side.

        Print the result, or take a table as a frame, such as `summary().anova`. After `load`, or
        a fit to over 200,000 cells, give the training X and y for the tables that need the rows.

        Parameters
        ----------
        X : array or frame of shape (n, p), optional
        y : array of shape (n,), optional

        Returns
        -------
        Summary

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> "box_m" in FisherLDA().fit(X, y).summary()
        True
        """
        from robustda.analysis.tables.summary import summarise

        model = self.model_
        if X is None and y is None:
            return summarise(model, self._training)
        if X is None or y is None:
            raise InputError("summary takes both X and y, or neither.")
        values = inputs.new_values(X, model.schema, type(self).__name__)
        labels = inputs.known_labels(y, model.classes, len(values))
        return summarise(model, Block(np.asarray(values, float), labels))

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `robustda.load` or `robustda predict`.

        Parameters
        ----------
        path : str or path-like

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True)
        >>> FisherLDA().fit(X, y).save("rule.json")
        """
        model = self.model_
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("robustda."))
        save_model(replace(model, settings=replace(model.settings, estimator=ours.__name__)), path)

    def export(self, path: PathLike) -> None:
        """Write the rule for use without Python. It gives the probabilities of `predict_proba`.

        Parameters
        ----------
        path : str or path-like
            Ending in .html for a calculator, .js for a module, .sql for a query, or .xlsx.

        Raises
        ------
        InputError
            If that format cannot hold this rule. The first two hold any.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import RobustLDA
        >>> RobustLDA().fit(*load_iris(return_X_y=True, as_frame=True)).export("rule.html")
        """
        from robustda.export import export_model

        export_model(self.model_, path)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if inputs.is_lazy(state.get("row_weights_")):  # Its graph may hold the training rows.
            del state["row_weights_"]
        return state | {"_training": None, "_groups": None} if "_training" in state else state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_blanks
        return tags


def _weigh_own_columns(model: Model, schema: Schema, block: Block) -> Floats:
    return model.weigh(block.with_values(own_columns(model, schema, block.values)))
