"""Methods ranked on the same folds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from robustda.analysis.measures.intervals import WORDS
from robustda.analysis.validation.cross_validation import validate
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.intervals import NOISE_LEVEL
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import FLEXIBLE, QUADRATIC, Entrant, named
from robustda.data.dataset import Dataset
from robustda.methods import NAMES, method_class
from robustda.model.recipe import Recipe
from robustda.text.terminal import Printable, aligned, wrapped
from robustda.text.words import figure

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """What `compare` gives: the methods from the best down. Print it for its table.

    Attributes
    ----------
    validation : Validation
        Each method's predictions and confusion matrix.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import compare
    >>> found = compare(*load_iris(return_X_y=True), ["classical", "mcd"], folds=3)
    >>> found.p_values[found.best]
    1.0
    """

    validation: Validation

    @property
    def best(self) -> str:
        """The name of the method that is best by the headline measure."""
        return self.validation.lead.name

    @cached_property
    def p_values(self) -> dict[str, float]:
        """For each method's gap to the best, adjusted by Holm's rule for the number of gaps."""
        others = list(self.validation.scores)[1:]
        plain = np.array([self.validation.gap(self.best, name).p_value for name in others])
        order, adjusted = np.argsort(plain), np.empty(len(plain))
        adjusted[order] = np.maximum.accumulate(plain[order] * np.arange(len(plain), 0, -1))
        return {self.best: 1.0} | dict(zip(others, np.minimum(adjusted, 1).tolist(), strict=True))

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """Each method's percentage, its gap to the best, and the seconds that a fit took.

        With costs or a rare class, the gap is in 100 times the `expected_cost` or the `auc`.
        """
        found, headline = self.validation, self.validation.aim.headline
        return {
            name: {headline: found.measured(name)[headline].estimate}
            | {
                "hit_ratio": score.hit_ratio.percent,
                "standard_error": score.hit_ratio.standard_error,
                "behind": found.gap(self.best, name).points,
                "p_value": self.p_values[name],
                "within_noise": self.p_values[name] >= NOISE_LEVEL,
                "seconds": score.seconds,
            }
            for name, score in self.validation.scores.items()
        }

    def to_frame(self) -> pd.DataFrame:
        """`to_dict`, with a row for each method."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.to_dict(), orient="index").rename_axis("method")

    def __str__(self) -> str:
        found, headline = self.validation, self.validation.aim.headline
        plain = headline == "hit_ratio"
        first = ["hit ratio", "s.e."] if plain else [WORDS[headline], "hit ratio, %"]
        rows = [["method", *first, "fit, ms", "behind", ""]]
        for name, row in self.to_dict().items():
            verdict = "within noise" if row["within_noise"] else "worse"
            behind = figure(row["behind"]) if plain else figure(row["behind"] / 100, 3)
            gap = ["", "best"] if name == self.best else [behind, verdict]
            second = row["standard_error" if plain else "hit_ratio"]
            rows.append(
                [
                    name,
                    figure(row[headline], 1 if plain else 3),
                    figure(second),
                    figure(1000 * row["seconds"]),
                    *gap,
                ]
            )
        chance = figure(found.chance) if plain else figure(found.headline_by_chance, 3)
        rows.append(["chance", chance, "", "", "", ""])
        notes = [*found.notes, *found.omissions]
        heading = f"{found.title} ({found.description})"
        return "\n".join([heading, aligned(rows, {0, 5}), *(wrapped(n, "  ") for n in notes)])


def every_method(n_classes: int) -> list[str]:
    """All the methods that suit that many classes, linear and quadratic."""
    scatter = [name for name in NAMES if not method_class(name).finds_direction]
    return [
        FLEXIBLE,
        *(NAMES if n_classes == 2 else scatter),
        *(name + QUADRATIC for name in scatter),
    ]


def compare(
    data: Dataset, methods: Iterable[Entrant] | None, base: Recipe, plan: Plan
) -> Comparison:
    """Rank the methods, or all of them. Those given by name take `base`'s other options."""
    recipes = named(every_method(len(data.classes)) if methods is None else methods, base)
    found = validate(data, recipes, plan, detailed=False)
    ranked = sorted(
        found.scores.items(), key=lambda pair: round(found.gap(found.lead.name, pair[0]).points, 9)
    )
    return Comparison(replace(found, scores=dict(ranked)))
