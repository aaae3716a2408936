"""Hit ratios on rows that a rule did not see, and how far they can be trusted."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustda.analysis.validation.intervals import Difference, Ratio, Tested
from robustda.analysis.validation.rivals import CLASSICAL, PAPERS
from robustda.analysis.validation.shuffling import Permutations
from robustda.core.arrays import Floats, Ints, Mask
from robustda.errors import InputError
from robustda.model.model import Model
from robustda.text.terminal import Printable, aligned, wrapped
from robustda.text.words import figure, listed, p_equals

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """What one method said of the tested rows.

    Attributes
    ----------
    name : str
    predicted : ndarray of shape (tested,)
        Positions in the classes.
    probabilities : ndarray of shape (tested, g)
        Empty in a comparison. With hundreds of classes and many rows, a row has only those of its
        likeliest classes and of its own, and `columns` says which they are.
    seconds : float
        The median time of a fit.
    places : ndarray of shape (tested, g), or None
        With many columns for the rows: where each row fell, as a mix of the classes' centres.
    columns : ndarray of the shape of `probabilities`, or None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import FisherLDA, validate
    >>> validate(FisherLDA(), *load_iris(return_X_y=True)).lead.probabilities.shape
    (150, 3)
    """

    name: str
    tested: Tested
    ok: Mask
    predicted: Ints
    probabilities: Floats
    seconds: float
    places: Floats | None = None
    columns: Ints | None = None

    def __repr__(self) -> str:
        return f"Score({self.name!r}, {self.hit_ratio})"

    @property
    def hits(self) -> Mask:
        return np.asarray(self.predicted == self.tested.labels)

    @property
    def own(self) -> Mask:
        """Which of the probabilities are those of each row's label."""
        classes = np.arange(self.tested.n_classes) if self.columns is None else self.columns
        return np.asarray(classes == self.tested.labels[:, None])

    @cached_property
    def likeliest_hits(self) -> Mask:
        """Whether the likeliest class, whatever the costs, is the row's label."""
        return self.own[np.arange(len(self.predicted)), self.probabilities.argmax(axis=1)]

    @cached_property
    def hit_ratio(self) -> Ratio:
        return self.tested.ratio(self.hits)

    @cached_property
    def ok_hit_ratio(self) -> Ratio | None:
        """Over the rows that looked sound to the fold's model, which did not see their labels."""
        return self.tested.ratio(self.hits, self.ok) if self.ok.any() else None

    @cached_property
    def _margins(self) -> tuple[Floats, Floats, Floats]:
        """By class, the weight of its hits, of its rows, and of the rows that were put in it."""
        labels, weights, g = self.tested.labels, self.tested.weights, self.tested.n_classes
        right, true = np.bincount(labels, weights * self.hits, g), np.bincount(labels, weights, g)
        return (
            right.astype(float),
            true.astype(float),
            np.bincount(self.predicted, weights, g).astype(float),
        )

    @property
    def confusion(self) -> Ints:
        """Counts by true class (rows) and predicted class (columns)."""
        g = self.tested.n_classes
        cells = self.tested.labels.astype(np.intp) * g + self.predicted
        return np.bincount(cells, minlength=g * g).reshape(g, g)

    @cached_property
    def sensitivity(self) -> Floats:
        """The percentage of each class's rows that were put in it."""
        right, true, _ = self._margins
        return _percent(right, true)

    @cached_property
    def specificity(self) -> Floats:
        """The percentage of the other classes' rows that were kept out of each class."""
        right, true, called = self._margins
        return 100 - _percent(called - right, true.sum() - true)


def _percent(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    return 100 * part / np.where(whole > 1e-9, whole, np.nan)


class KeptFold(NamedTuple):
    """A fold's rule, its tested rows with their places, and the classes that it knew."""

    model: Model
    values: Floats
    places: Ints
    classes: Ints


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Printable):
    """What `validate` gives: several methods' results on the same held-out rows.

    Print it for its table. Ratios are percentages.

    Attributes
    ----------
    classes : ndarray of shape (g,)
    description : str
        How the rows were held out.
    scores : dict of str to Score
        By method, the chosen one first.
    failures : dict of str to str
        Why each method that is missing from `scores` was left out.
    notes : tuple of str
    selected : dict of str to float, or None
        If columns were chosen in each fold, the share of the folds that chose each.
    priors : ndarray of shape (g,), or None
        The priors, if they were given.
    permutations : Permutations or None
        If labels were shuffled, the `hit_ratios` that each shuffle gave.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import FisherLDA, validate
    >>> found = validate(FisherLDA(), *load_iris(return_X_y=True), scheme="loo")
    >>> found.by_class()["sensitivity"].tolist()
    [100.0, 96.0, 98.0]
    """

    classes: NDArray[Any]
    description: str
    scores: dict[str, Score]
    failures: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    selected: dict[str, float] | None = None
    priors: Floats | None = None
    permutations: Permutations | None = None
    folds: Sequence[KeptFold] = ()

    @property
    def permutation_p(self) -> float | None:
        """The chance of a hit ratio as high with shuffled labels, if any were shuffled."""
        return None if self.permutations is None else self.permutations.p_value

    @property
    def lead(self) -> Score:
        """The chosen method's results."""
        return next(iter(self.scores.values()))

    @property
    def hit_ratio(self) -> float:
        """The chosen method's percentage over all rows."""
        return self.lead.hit_ratio.percent

    @property
    def rows(self) -> Ints:
        """The position of each tested row in the data. Repeated splits test a row many times."""
        return self.lead.tested.rows

    @property
    def labels(self) -> Ints:
        """Each tested row's position in `classes`."""
        return self.lead.tested.labels

    @property
    def ok(self) -> Mask:
        """Which tested rows looked sound without their labels."""
        return self.lead.ok

    @property
    def chance(self) -> float:
        """The hit ratio without the columns: always naming the class of the largest prior.

        Where the priors that were given tie, as equal ones do, those classes are named in turn.
        """
        sizes = np.bincount(self.labels, self.lead.tested.weights, len(self.classes))
        priors = sizes if self.priors is None else self.priors
        return float(100 * sizes[np.isclose(priors, priors.max())].mean() / sizes.sum())

    @property
    def chance_rule(self) -> str:
        """What `chance` is the hit ratio of, in words."""
        if self.priors is None:
            return "always naming the largest class"
        return "going by the priors alone"

    @property
    def omissions(self) -> list[str]:
        """`failures` as sentences, one for each reason."""
        by_reason: dict[str, list[str]] = {}
        for name, why in self.failures.items():
            by_reason.setdefault(why, []).append(name)
        return [f"Left out: {listed(names)}. {why}" for why, names in by_reason.items()]

    def mean_probabilities(self, rows: Ints) -> Floats:
        """The chosen method's mean held-out probabilities of those rows, which were all tested."""
        lead, g = self.lead, len(self.classes)
        places = np.full(self.rows.max() + 1, -1)
        places[rows] = np.arange(len(rows))
        tests = np.flatnonzero(places[self.rows] >= 0)
        places = places[self.rows[tests]]
        cells = places[:, None] * g + (
            np.arange(g) if lead.columns is None else lead.columns[tests]
        )
        sums = np.bincount(cells.ravel(), lead.probabilities[tests].ravel(), len(rows) * g)
        return sums.reshape(-1, g) / np.bincount(places, minlength=len(rows))[:, None]

    def score(self, method: str | None = None) -> Score:
        """That method's results, or else the chosen method's."""
        if method is not None and method not in self.scores:
            raise InputError(f"{method!r} was not validated. Choose from {listed(self.scores)}.")
        return self.lead if method is None else self.scores[method]

    def difference(self, first: str, second: str) -> Difference:
        """The first method's hit ratio less the second's, with McNemar's test."""
        return self.lead.tested.difference(self.score(first).hits, self.score(second).hits)

    def versus(self, first: str, second: str) -> str:
        """Two methods' hit ratios and their gap, to end a sentence."""
        gap = self.difference(first, second)
        own, other = (figure(self.score(name).hit_ratio.percent) for name in (first, second))
        if own == other:
            return f"{own}% against {other}%, so they do equally well"
        p_value = p_equals(gap.p_value)
        verdict = "more than noise" if gap.real else "within noise"
        # The gap is that of the rounded ratios, so that the reader's own subtraction agrees.
        size = figure(abs(float(own) - float(other)))
        return f"{own}% against {other}%, a gap of {size} points that is {verdict} ({p_value})"

    def contrast(self, first: str, second: str) -> str:
        """The difference between two methods, as a sentence."""
        return f"Beside {second}, {first} gets {self.versus(first, second)}."

    def to_dict(self) -> dict[str, dict[str, float]]:
        """Each method's hit ratio, standard error, interval, and hit ratio on the `ok` rows."""
        return {
            name: {
                "hit_ratio": score.hit_ratio.percent,
                "standard_error": score.hit_ratio.standard_error,
                "low": score.hit_ratio.low,
                "high": score.hit_ratio.high,
                "ok_hit_ratio": score.ok_hit_ratio.percent if score.ok_hit_ratio else math.nan,
            }
            for name, score in self.scores.items()
        }

    def to_frame(self) -> pd.DataFrame:
        """`to_dict`, with a row for each method."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.to_dict(), orient="index").rename_axis("method")

    def by_class(self, method: str | None = None) -> pd.DataFrame:
        """Each class's tested rows, sensitivity and specificity."""
        import pandas as pd

        score = self.score(method)
        columns = {
            "rows": score.confusion.sum(axis=1),
            "sensitivity": score.sensitivity,
            "specificity": score.specificity,
        }
        return pd.DataFrame(columns, pd.Index(self.classes, name="class"))

    def confusion(self, method: str | None = None) -> pd.DataFrame:
        """Counts of the tested rows by true class (rows) and predicted class (columns)."""
        import pandas as pd

        counts = self.score(method).confusion
        axes = (pd.Index(self.classes, name=name) for name in ("true", "predicted"))
        return pd.DataFrame(counts, *axes)

    def text(
        self,
        separations: dict[str, float] | None = None,
        contrast: bool = True,
        held_out: bool = False,
    ) -> str:
        """The table of hit ratios, and what it shows."""
        rows = [["method", "all rows", "95% interval", "ok rows"]]
        for name, found in self.to_dict().items():
            interval = f"{figure(found['low'])} to {figure(found['high'])}"
            rows.append([name, figure(found["hit_ratio"]), interval, figure(found["ok_hit_ratio"])])
        rows.append(["chance", figure(self.chance), "", ""])
        if separations:
            shown = {"method": "separation"} | {k: figure(v, 2) for k, v in separations.items()}
            rows = [[*row, shown.get(row[0], "")] for row in rows]
        lead, notes = self.lead.name, list(self.notes)
        if separations:
            pair = "the centres" if len(self.classes) == 2 else "the two closest centres"
            rows_used = " of held-out rows" if held_out else ""
            notes.insert(0, f"separation: the Mahalanobis distance between {pair}{rows_used}.")
        if not self.ok.all():
            share = figure(100 * self.ok.mean())
            notes.insert(0, f"ok rows: the {share}% that look sound without their labels.")
        rivals = [name for name in (CLASSICAL, PAPERS) if name in self.scores and name != lead]
        if rivals and contrast:
            notes.insert(0, self.contrast(lead, rivals[0]))
        notes += self.omissions
        if self.permutations is not None:
            notes.append(self.permutations.sentence)
        heading = f"Hit ratio, % ({self.description})"
        return "\n".join([wrapped(heading), aligned(rows), *(wrapped(n, "  ") for n in notes)])

    def __str__(self) -> str:
        return self.text()
