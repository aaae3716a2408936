"""Figures of a fitted estimator.

Each function draws on the Matplotlib axes `ax`, or on a new figure, and returns the axes. `X` and
`y` are as for `fit`; rows without a label are left out. Suspects are ringed, and the worst carry
their index in a pandas frame, or else their position.

Examples
--------
>>> from sklearn.datasets import load_iris
>>> from robustda import RobustLDA, plots
>>> X, y = load_iris(return_X_y=True)
>>> plots.canonical_plane(RobustLDA().fit(X, y), X, y).get_xlabel()[:16]
'Canonical axis 1'
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from robustda.analysis.diagnosis.suspects import diagnose
from robustda.analysis.explanation import curves
from robustda.analysis.explanation.reasons import evenly_drawn, typical_reasons
from robustda.analysis.explanation.reasons import reasons as row_by_row
from robustda.analysis.tables.case_tables import confusion_counts
from robustda.analysis.tables.effects import closest_pair
from robustda.analysis.tables.summary import refit
from robustda.analysis.validation.overfitting import flattered_scores
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import CLASSICAL
from robustda.core.blocks import Block
from robustda.core.roc import Roc
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.data.schema import column_name, positions
from robustda.errors import InputError
from robustda.estimators import inputs
from robustda.estimators.base import Discriminant
from robustda.model.model import Model
from robustda.report.figures import event, explaining, outliers, performance, scores
from robustda.report.figures.scene import SUSPECTS, Scene
from robustda.text.words import quote, quoted

__all__ = [
    "canonical_plane",
    "class_map",
    "confusion_matrix",
    "contributions",
    "distances",
    "effect",
    "importance",
    "reasons",
    "roc",
    "separation",
]


def separation(
    estimator: Discriminant,
    X: ArrayLike,
    y: ArrayLike,
    *,
    classes: tuple[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The discriminant scores of two classes, with the cut-off that priors and costs give.

    Given the training rows of a table with many columns, it draws their held-out scores.

    Parameters
    ----------
    classes : pair of labels, optional
        By default, the two classes that are closest.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> separation(RobustLDA().fit(X, y), X, y).figure.savefig("separation.png")
    """
    scene = _unflattered(_scene(estimator, X, y), X)
    model = scene.model
    pair = closest_pair(model.separations) if classes is None else _places(model, classes)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(f"classes must name two different classes. It is {classes!r}.")
    scores.separation(ax := _axes(ax), scene, scene.model, (pair[0], pair[1]))
    return ax


def canonical_plane(
    estimator: Discriminant, X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """The rows on the first two canonical axes, with centres, 95% ellipses and class regions.

    The regions are those of the rule on these two scores alone. With two classes, the second
    axis is the main direction of variation within them. Given the training rows of a table with
    many columns, it draws their held-out scores.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> canonical_plane(RobustLDA().fit(X, y), X, y).figure.savefig("canonical_plane.png")
    """
    scene = _unflattered(_scene(estimator, X, y), X)
    scores.canonical_plane(ax := _axes(ax), scene)
    return ax


def distances(
    estimator: Discriminant, X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Robust against classical distances of the rows from their classes.

    The fit that the estimator is not, the classical or the default robust one, is made from X
    and y. Rows at the top left are outliers that the classical fit hides.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> distances(RobustLDA().fit(X, y), X, y).figure.savefig("distances.png")
    """
    scene = _scene(estimator, X, y)
    if scene.model.settings.declared.robust:
        robust, classical = scene.model, refit(scene.model, scene.block, CLASSICAL)
    else:
        robust, classical = refit(scene.model, scene.block, "auto"), scene.model
    outliers.distances(ax := _axes(ax), scene, robust, classical)
    return ax


def class_map(
    estimator: Discriminant,
    X: ArrayLike,
    y: ArrayLike,
    *,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's farness from its class against the probability of the best other class.

    Parameters
    ----------
    label : optional
        Draw the rows of this class alone.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> class_map(RobustLDA().fit(X, y), X, y).figure.savefig("class_map.png")
    """
    scene = _scene(estimator, X, y)
    among = None if label is None else scene.labels == _places(scene.model, [label])[0]
    outliers.class_map(ax := _axes(ax), scene, among)
    return ax


def confusion_matrix(
    estimator: Discriminant, X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """True against predicted classes. Give held-out rows for an honest picture.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> confusion_matrix(RobustLDA().fit(X, y), X, y).figure.savefig("confusion_matrix.png")
    """
    model, (block, _) = estimator.model_, _labelled(estimator, X, y)
    counts = confusion_counts(block, model.predict(block.values), len(model.classes))
    performance.confusion(ax := _axes(ax), model.classes.tolist(), counts)
    return ax


def contributions(estimator: Discriminant, *, ax: Axes | None = None) -> Axes:
    """How well each leading column separates the classes: alone, and added to the others.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> contributions(RobustLDA().fit(X, y)).figure.savefig("contributions.png")
    """
    model = estimator.model_
    performance.contributions(ax := _axes(ax), model)
    return ax


def roc(estimator: Discriminant, X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The ROC curve for the second of two classes. Give held-out rows for an honest picture.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> roc(RobustLDA().fit(X, y == 2), X, y == 2).figure.savefig("roc.png")
    """
    model, (block, _) = estimator.model_, _labelled(estimator, X, y)
    if len(model.classes) != 2 or np.ptp(block.labels) != 1:
        raise InputError(
            "An ROC curve needs a model of two classes, and rows of both. For more classes use "
            "confusion_matrix."
        )
    curve = Roc(model.log_odds(block.values), block.labels == 1, block.weights_or_ones)
    event.roc(ax := _axes(ax), model.classes[1], {model.settings.method: curve})
    return ax


def importance(estimator: Discriminant, X: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Each leading column's share of the evidence for the rows of X, for a rule of any form.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustDA
    >>> X, y = load_iris(return_X_y=True)
    >>> importance(RobustDA().fit(X, y), X).get_xlabel()
    'Share of the evidence, %'
    """
    found = typical_reasons(estimator.model_, _unlabelled(estimator, X))
    explaining.importance(ax := _axes(ax), found)
    return ax


def effect(
    estimator: Discriminant,
    X: ArrayLike,
    column: str | int | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The classes' mean probabilities if every row of X had each value of one column.

    Parameters
    ----------
    column : str, or int for an array, optional
        By default, the column that matters most.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustDA
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> effect(RobustDA().fit(X, y), X, "petal width (cm)").get_xlabel()
    'petal width (cm)'
    """
    model, block = estimator.model_, _unlabelled(estimator, X)
    names = model.schema.names
    if column is None:
        column = names[typical_reasons(model, block).ranking[0]]
    if (name := column_name(column, model.schema)) not in names:
        raise InputError(f"The model has no column {quote(column)}, only {quoted(names)}.")
    values = block.values[evenly_drawn(block.labels, curves.ROWS)]
    explaining.effect(ax := _axes(ax), model, values, names.index(name))
    return ax


def reasons(estimator: Discriminant, X: ArrayLike, row: int = 0, *, ax: Axes | None = None) -> Axes:
    """What each column added to one row's log odds, of its class against the next likeliest.

    Parameters
    ----------
    row : int, default=0
        Its position in X.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustDA
    >>> X, y = load_iris(return_X_y=True)
    >>> reasons(RobustDA().fit(X, y), X, 120).get_xlabel()
    'Added to the log odds of 2 against 1'
    """
    values = _unlabelled(estimator, X).values
    if not isinstance(row, int | np.integer) or not -len(values) <= row < len(values):
        raise InputError(f"row must be a position in X, from 0 to {len(values) - 1}: {row!r}.")
    explaining.row_reasons(ax := _axes(ax), row_by_row(estimator.model_, values[[row]]), 0)
    return ax


def _unlabelled(estimator: Discriminant, X: Any) -> Block:
    values = inputs.new_values(X, estimator.model_.schema, type(estimator).__name__)
    return Block(values, np.zeros(len(values), dtype=np.intp))


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _labelled(estimator: Discriminant, X: ArrayLike, y: ArrayLike) -> tuple[Block, Any]:
    """The rows that have a label, and what the user calls them."""
    model = estimator.model_
    values = inputs.new_values(X, model.schema, type(estimator).__name__)
    block = Block(values, inputs.known_labels(y, model.classes, len(values)))
    known = block.labels >= 0
    if not known.any():
        raise InputError("y has no label. Give each row's class.")
    numbers = X.index if isinstance(X, pd.DataFrame) else np.arange(len(block))
    return (block, numbers) if known.all() else (block.take(known), numbers[known])


def _scene(estimator: Discriminant, X: ArrayLike, y: ArrayLike) -> Scene:
    model, (block, numbers) = estimator.model_, _labelled(estimator, X, y)
    return Scene(model, block, diagnose(model, block.values, block.labels).worst(SUSPECTS), numbers)


def _unflattered(scene: Scene, X: ArrayLike) -> Scene:
    """With held-out scores, if these are the training rows and their own scores would flatter."""
    model, block = scene.model, scene.block
    sizes = np.bincount(block.labels, minlength=len(model.classes))
    if not np.array_equal(sizes, model.counts):
        return scene
    schema, values = model.schema, block.values
    if schema.among or schema.derived:
        schema, values = inputs.candidate_values(X, schema)
        values = values[block.index]
    data = Dataset(schema, model.classes, ArrayRows(values, block.labels, len(sizes)))
    found = flattered_scores(data, {"rule": model}, Plan())
    return scene.held_out(found["rule"]) if found else scene


def _places(model: Model, labels: Any) -> list[int]:
    places = positions(model.classes.tolist(), list(labels))
    if -1 in places:
        raise InputError(f"{labels[places.index(-1)]!r} is not one of the model's classes.")
    return places
