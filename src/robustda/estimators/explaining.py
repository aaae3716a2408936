"""How every estimator explains itself: row by row, in a report, and in a notebook."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from robustda.analysis.sparse import fit_within_limit
from robustda.core.arrays import Ints
from robustda.core.blocks import Block
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.data.table import Categories, Label
from robustda.errors import InputError, muted, warn
from robustda.estimators import inputs
from robustda.model.model import Model
from robustda.model.recipe import Recipe, class_place

if TYPE_CHECKING:
    from robustda.analysis.explanation.reasons import Reasons
    from robustda.report.result import Report

# A refit whose probabilities are further than this from the model's is another rule.
SAME_RULE = 1e-6


class ExplainingMixin:
    """`explain`, `report`, and the findings that a notebook shows. Every estimator has these."""

    _training: Block | None
    _groups: Ints | None

    @property
    def model_(self) -> Model:
        raise NotImplementedError

    def _recipe(self) -> Recipe:
        raise NotImplementedError

    def explain(self, X: ArrayLike, towards: Label | None = None) -> Reasons:
        """The columns that decided each row, and those that matter over all the rows.

        A row's log odds, of its predicted class against the next likeliest, are shared out among
        the columns. It works alike for every form of rule.

        Parameters
        ----------
        X : array or frame of shape (n, p)
        towards : label, optional
            Share out every row's log odds of this class, so that a contribution keeps its sign
            from row to row. Among several classes, they are its mean log odds against the others.

        Returns
        -------
        Reasons

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> reasons = FisherLDA().fit(X, y).explain(X)
        >>> reasons.contributions.shape, reasons.importance.index[0]
        ((150, 4), 'petal length (cm)')
        """
        from robustda.analysis.explanation.reasons import reasons

        model = self.model_
        place = None if towards is None else class_place("towards", model.classes.tolist(), towards)
        found = reasons(model, self._in_memory(X), place)
        return replace(found, index=X.index) if isinstance(X, pd.DataFrame) else found

    def scorecard(self) -> pd.DataFrame:
        """An additive or linear rule, as the points that each value adds to each class's score.

        A case's scores are the line "(constant)" plus, for each column, the points of its level,
        or those on the straight line between the two nearest values. Each probability is
        proportional to exp(score). Past its first and last values an additive rule stays level,
        and a linear one goes on. An additive rule also has a line "(blank)" for each column.

        Returns
        -------
        DataFrame
            With `column`, `value` in the user's units, and the points for each class.

        Raises
        ------
        InputError
            If the rule has another form.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import RobustDA
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> RobustDA(form="additive").fit(X, y).scorecard().columns.tolist()
        ['column', 'value', 0, 1, 2]
        """
        from robustda.analysis.explanation.scorecard import scorecard

        if (card := scorecard(self.model_)) is None:
            raise InputError(
                f"The rule's form is {self.model_.form}, so it has no score card. Fit with "
                'RobustDA(form="additive") for a rule that has one.'
            )
        return card.frame()

    def report(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        order: ArrayLike | None = None,
    ) -> Report:
        """Validate the rule on its training rows, and give the report that `robustda fit` writes.

        Straight after a fit to at most 200,000 cells, it needs no arguments.

        Parameters
        ----------
        X : array or frame of shape (n, p), optional
            The training rows. A pandas frame's index names them in the report.
        y, sample_weight, groups : array of shape (n,), optional
            As they were given to `fit`. A group's rows stay in one fold.
        order : list of labels, optional
            The classes' order in the tables and figures.

        Returns
        -------
        Report
            Print it, leave it as the last line of a notebook cell, or `save` it.

        Raises
        ------
        InputError
            If these rows do not give the rule that was fitted.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> FisherLDA().fit(X, y).report(X, y).save("iris.html")
        """
        from robustda.analysis.specification import Provenance, Specification, StudyData
        from robustda.analysis.study import Study
        from robustda.report.result import Report

        model, given = self.model_, self._given_rows(X, y, sample_weight)
        kept = given.labels >= 0
        if given.weights is not None:
            kept &= given.weights > 0
        block, numbers = given.take(kept), np.flatnonzero(kept) + 1
        schema, values, recipe = model.schema, block.values, self._recipe()
        if schema.among or schema.derived:
            schema, values = inputs.candidate_values(X, schema)
            values = values[kept]
        rows = ArrayRows(values, block.labels, len(model.classes), block.weights)
        source = Provenance(
            numbers,
            numbers,
            name=type(self).__name__,
            target=str(getattr(y, "name", None) or "class"),
            unlabelled=int(np.count_nonzero(given.labels < 0)),
            identifiers=_identifiers(X, kept),
        )
        if not rows.counts.all():
            raise _other_rows()
        codes = (
            self._groups if X is None and groups is None else inputs.group_codes(groups, len(kept))
        )
        data = Dataset(schema, model.classes, rows, groups=None if codes is None else codes[kept])
        data = data.counted()
        ordered, asked = inputs.in_order(data, recipe, order)
        study = Study(
            StudyData(ordered, ordered, source, model.source), Specification(asked, other_form=True)
        )
        # A rule that was fitted without the groups is another than the study's.
        ungrouped = codes is not None and not model.settings.groups
        with muted():
            same = study.model
            if ungrouped or order is not None:
                same = fit_within_limit(replace(data, groups=None) if ungrouped else data, recipe)[
                    0
                ]
            gaps = same.probabilities(block.values) - model.probabilities(block.values)
        if np.abs(gaps).max() > SAME_RULE:
            raise _other_rows()
        if ungrouped:
            warn(
                "The estimator was fitted without these groups, so the report is of the rule that "
                "fit(X, y, groups=groups) gives. Fit so, for answers that hold in new groups.",
                stacklevel=2,
            )
        return Report(study)

    def _in_memory(self, X: Any) -> Any:
        raise NotImplementedError

    def _given_rows(self, X: Any, y: Any, sample_weight: Any) -> Block:
        if X is not None and y is not None:
            values = np.asarray(self._in_memory(X), dtype=float)
            labels = inputs.known_labels(y, self.model_.classes, len(values))
            return Block(values, labels, inputs.checked_weights(sample_weight, len(values)))
        kept, others = self._training, (X, y, sample_weight)
        # Rows of weight 0 were not kept, and without them the others would be misnumbered.
        whole = kept is not None and len(kept) == len(getattr(self, "row_weights_", kept))
        if kept is None or not whole or any(other is not None for other in others):
            raise InputError("report needs both X and y: the rows that the model was fitted to.")
        return kept

    def _findings_html(self) -> str:
        from robustda.report.glance import glance

        return glance(self.model_, self._training) if hasattr(self, "_model") else ""

    @property
    def _repr_html_(self) -> Any:
        diagram = super()._repr_html_  # type: ignore[misc]
        return lambda: self._findings_html() + diagram()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        if "text/html" in bundle:
            bundle["text/html"] = self._findings_html() + bundle["text/html"]
        return bundle


def _identifiers(X: Any, kept: Any) -> Categories | None:
    """The report counts rows from 1, so a pandas frame's index is shown beside that."""
    if not isinstance(X, pd.DataFrame):
        return None
    prefix = "index " if X.index.dtype.kind in "iu" else ""
    return Categories(np.flatnonzero(kept), tuple(f"{prefix}{name}" for name in X.index))


def _other_rows() -> InputError:
    return InputError(
        "These rows do not give the rule that was fitted, so a report on them would describe "
        "another. Give the X, y, sample_weight and groups that fit was given, or fit again."
    )
