"""Hit ratios on rows that a rule did not see, and how far they can be trusted."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustda.analysis.drift import Drift
from robustda.analysis.measures.aim import Aim
from robustda.analysis.measures.intervals import WORDS, Measures, shown
from robustda.analysis.validation.intervals import Difference
from robustda.analysis.validation.rivals import CLASSICAL, PAPERS
from robustda.analysis.validation.score import Score
from robustda.analysis.validation.shuffling import Permutations
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.deferred import Deferred
from robustda.data.table import Categories, Label
from robustda.errors import InputError
from robustda.model.model import Model
from robustda.text.terminal import Printable, aligned, wrapped
from robustda.text.words import figure, listed, p_equals, quote

if TYPE_CHECKING:
    import pandas as pd

MOST_STRATA = 100


@dataclass(frozen=True, eq=False)
class Strata:
    """A column, such as of sites, with a value for each row of the data."""

    name: str
    values: Categories

    def __post_init__(self) -> None:
        if (count := len(np.unique(self.values.codes))) > MOST_STRATA:
            raise InputError(
                f"The measures can be given for at most {MOST_STRATA} values, and "
                f"{quote(self.name)} has {count:,}. Group them into bands first."
            )


def _natural(level: Label) -> tuple[float, str]:
    """Numbers in their order, even as text."""
    try:
        return float(level), ""
    except ValueError:
        return math.inf, str(level)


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
    aim: Aim = field(default_factory=Aim)
    strata: Strata | None = None
    shifts: Callable[[], Drift | None] = field(default_factory=lambda: Deferred.of(None))

    @property
    def measures(self) -> pd.DataFrame:
        """The chosen method's, by measure: `estimate`, `low` and `high`. Shares run from 0 to 1."""
        return self.measured().to_frame()

    @property
    def measures_by(self) -> pd.DataFrame | None:
        """The same for each value of `by`, if that was given."""
        import pandas as pd

        frames = {level: own.to_frame() for level, own in self.by_stratum.items()}
        return pd.concat(frames, names=[self.strata.name]) if self.strata else None

    @property
    def drift(self) -> pd.DataFrame | None:
        """For test rows, the columns that have shifted from the training table."""
        found = self.shifts()
        return found and found.to_frame()

    def measured(self, method: str | None = None) -> Measures:
        name = self.score(method).name
        return self._measures.setdefault(name, Measures(self.score(method), self.aim))

    @cached_property
    def _measures(self) -> dict[str, Measures]:
        return {}

    @cached_property
    def by_stratum(self) -> dict[Label, Measures]:
        if self.strata is None:
            return {}
        codes, levels = self.strata.values.codes[self.rows], (*self.strata.values.levels, "(blank)")
        present = sorted(np.unique(codes).tolist(), key=lambda k: (k < 0, _natural(levels[k])))
        return {
            levels[k]: Measures(self.lead.among(np.flatnonzero(codes == k)), self.aim)
            for k in present
        }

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
    def headline_by_chance(self) -> float:
        """The best that can be had without the columns, on the scale of `measures`."""
        if self.aim.costs is None:
            return 0.5 if self.aim.by_auc else self.chance / 100
        sizes = self.lead.margins[1]
        return float((sizes @ self.aim.costs).min() / sizes.sum())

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

    def gap(self, first: str, second: str) -> Difference:
        """How far the first method is ahead, in 100 times the headline measure."""
        return self.measured(first).gap(self.measured(second))

    def versus(self, first: str, second: str) -> str:
        """Two methods' headline measures and their gap, to end a sentence."""
        gap, name = self.gap(first, second), self.aim.headline
        own, other = (
            shown(name, self.measured(method)[name].estimate) for method in (first, second)
        )
        both = (
            f"{own} against {other}"
            if name == "hit_ratio"
            else f"an {WORDS[name]} of {own} against {other}"
        )
        if own == other:
            return f"{both}, so they do equally well"
        verdict = "more than noise" if gap.real else "within noise"
        size = ""
        if name == "hit_ratio":
            # The gap is that of the rounded ratios, so that the reader's own subtraction agrees.
            size = f" of {figure(abs(float(own[:-1]) - float(other[:-1])))} points"
        return f"{both}, a gap{size} that is {verdict} ({p_equals(gap.p_value)})"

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
        """The table of the headline measure, and what it shows."""
        headline, lead, notes = self.aim.headline, self.lead.name, list(self.notes)
        rows = self._hit_ratio_rows() if headline == "hit_ratio" else self._headline_rows()
        if separations:
            title = "held-out separation" if held_out else "separation"
            apart = {"method": title} | {k: figure(v, 2) for k, v in separations.items()}
            rows = [[*row, apart.get(row[0], "")] for row in rows]
        if headline == "hit_ratio" and not self.ok.all():
            share = figure(100 * self.ok.mean())
            notes.insert(0, f"ok rows: the {share}% that look sound without their labels.")
        rivals = [name for name in (CLASSICAL, PAPERS) if name in self.scores and name != lead]
        if rivals and contrast:
            notes.insert(0, self.contrast(lead, rivals[0]))
        notes += self.omissions
        if self.permutations is not None:
            notes.append(self.permutations.sentence)
        heading = f"{self.title} ({self.description})"
        return "\n".join([wrapped(heading), aligned(rows), *(wrapped(n, "  ") for n in notes)])

    @property
    def title(self) -> str:
        return {"hit_ratio": "Hit ratio, %", "auc": "AUC", "expected_cost": "Expected cost"}[
            self.aim.headline
        ]

    def _hit_ratio_rows(self) -> list[list[str]]:
        rows = [["method", "all rows", "95% interval", "ok rows"]]
        for name, found in self.to_dict().items():
            interval = f"{figure(found['low'])} to {figure(found['high'])}"
            rows.append([name, figure(found["hit_ratio"]), interval, figure(found["ok_hit_ratio"])])
        return [*rows, ["chance", figure(self.chance), "", ""]]

    def _headline_rows(self) -> list[list[str]]:
        headline = self.aim.headline
        rows = [["method", WORDS[headline], "95% interval", "balanced hit ratio", "hit ratio"]]
        for name in self.scores:
            own = self.measured(name)
            estimate, low, high = (figure(value, 3) for value in own[headline])
            ratios = (shown(key, own[key].estimate) for key in ("balanced_hit_ratio", "hit_ratio"))
            rows.append([name, estimate, f"{low} to {high}", *ratios])
        even = 100 / np.count_nonzero(self.lead.margins[1])
        return [
            *rows,
            [
                "chance",
                figure(self.headline_by_chance, 3),
                "",
                f"{figure(even)}%",
                f"{figure(self.chance)}%",
            ],
        ]

    def __str__(self) -> str:
        return self.text()
