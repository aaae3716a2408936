"""What a kind of rule is: a `Candidate` that is tried and fitted, and the `Scorer` that ships."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from robustda.candidates.clouds import NormalFit
from robustda.candidates.source import Shape, Source
from robustda.candidates.training import Training
from robustda.cleaning.screen import Reading
from robustda.core.arrays import Floats, Ints
from robustda.core.curves import Curves
from robustda.core.densities import Densities
from robustda.data.fields import Fields
from robustda.data.transforms import Transforms
from robustda.heldout.folds import Fold, gathered


class Part(NamedTuple):
    """A subgroup of a class, its centre and that of the `rest`, and their gaps in deviations."""

    label: int
    share: float
    centre: Floats
    rest: Floats
    gaps: Floats


class Points(NamedTuple):
    """Curves of the columns with some transforms `undone`, and their points' standard errors."""

    curves: Curves
    errors: Floats | None
    undone: Transforms


class Scorer(Densities):
    """Gives the classes' scores, saves itself, describes itself and writes itself out.

    Its distances and expected cells are those of the classes as normal clouds, unless it has a
    geometry of its own.
    """

    #: Its name in a model file, and the form by which users know it.
    kind: ClassVar[str]
    form: ClassVar[str]
    #: What it takes the classes to be, and the works on which it rests.
    gist: ClassVar[str]
    source: ClassVar[str] = "Fisher, 1936; Rao, 1948"
    #: Whether its normal clouds are the whole rule, or only a summary of it.
    is_normal: ClassVar[bool] = False
    #: Whether a reader can be given the whole rule.
    written_out: ClassVar[bool] = False

    def __init__(self, fit: NormalFit) -> None:
        super().__init__(fit.rule)
        self.fit = fit

    def saved(self) -> dict[str, Any]:
        """Its fields in the model file, besides the normal clouds."""
        return {}

    @classmethod
    def restored(cls, fields: Fields, fit: NormalFit) -> Self:
        return cls(fit)

    def functions(self) -> tuple[Floats, Floats] | None:
        """If the scores are linear: their coefficients, and their (classes, 1) values at zero."""
        return None

    def points(self) -> Points | None:
        """The scores as a sum of curves, if they are one."""
        return None

    def telling_blanks(self) -> Ints:
        """The columns whose being blank counts as evidence, the most telling first."""
        return np.arange(0)

    def parts(self) -> list[Part]:
        """The subgroups of the classes that have more than one."""
        return []

    def settings(self) -> list[str]:
        """Such as "shrinkage 0.1"."""
        return []

    def remarks(self) -> list[str]:
        """Sentences for the user, beyond the gist."""
        return []

    def methods(self) -> list[str]:
        """Its sentences for a methods paragraph, unless the `Method`'s own describe it."""
        return []


class Tuned(NamedTuple):
    """A candidate with its settings chosen, and its (classes, rows) out-of-fold log densities."""

    candidate: Candidate
    log_densities: Floats


class Candidate(ABC):
    """A kind of rule, with its settings. Only `scorer` and `fit` must be written."""

    scorer: ClassVar[type[Scorer]]
    #: The readings of the dirt to try it under.
    readings: ClassVar[tuple[Reading, ...]] = (Reading.TAILS,)
    #: The rows' worth of evidence that its tuning uses up.
    spent_rows: ClassVar[float] = 0.0
    #: If it comes first and misses under this share of the held-out rows, no other is tried.
    good_enough: ClassVar[float] = 0.0

    @classmethod
    def of(cls, shape: Shape) -> Self:
        """As it is to be tried on such a table."""
        return cls()

    @abstractmethod
    def fit(self, data: Training) -> Scorer:
        """From `data.rows`, the weighted and repaired sample. `data.summary.fit` is at hand."""

    def held_out(self, data: Training) -> Floats:
        """(classes, rows): each row's log densities under a fit that did not see it."""

        def scored(fold: Fold) -> Floats:
            cells, unknown = data.rows.values[fold.rows], data.unknown[fold.rows]
            return self.fit(data.without(fold)).partial_log_densities(cells, unknown)

        return gathered(data.folds.dealt, scored)

    def tuned(self, data: Training) -> Tuned:
        return Tuned(self, self.held_out(data))

    def rough(self, data: Training) -> Floats:
        """Out-of-fold scores that are good enough to choose transforms and a reading by."""
        return self.held_out(data)

    def retuned(self, data: Training, found: Tuned) -> Tuned:
        """Once `data` has the whole table, of which it held only a sample when it was `found`."""
        return found

    def distances(self, data: Training, scorer: Scorer) -> Floats:
        """(classes, rows): out-of-fold squared distances, in the scorer's geometry."""
        return data.summary.distances()

    def offer_views(self, source: Source, leads: Callable[[Training], bool]) -> None:
        """Hand over the transformed samples to try, plainest first. `leads` says if one is best."""
        for data in source.views:
            leads(data)

    def suits(self, shape: Shape) -> bool:
        """Whether to try it on such a table, when the user leaves the choice to the fit."""
        return not shape.wide

    def obstacle(self, shape: Shape, asked: bool) -> str | None:
        """Why it cannot be had for such a table, as a clause."""
        return None
