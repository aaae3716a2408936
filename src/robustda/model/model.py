"""A fitted model.

A row's way through it: columns -> Schema -> Transforms -> Scorer -> Posteriors -> decision.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustda.candidates.base import Scorer
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete, not_finite, row_counts
from robustda.core.blocks import Block
from robustda.core.canonical import Canonical, canonical, separations
from robustda.core.columns.limits import Limits
from robustda.core.estimate import Estimate, Recorded, full_weight
from robustda.core.softmax import log_softmax, softmax
from robustda.core.threads import one_blas_thread
from robustda.data.baseline import Baseline
from robustda.data.schema import Schema
from robustda.data.transforms import Transforms
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.data.transforms.valid_ranges import ValidRanges
from robustda.errors import InputError, warn
from robustda.heldout.posteriors import Posteriors
from robustda.heldout.record.record import TrackRecord
from robustda.heldout.rows import HeldOut
from robustda.model.checks.checks import Checks
from robustda.model.choice import Choice
from robustda.model.scoring import Finish, Measure, unused_cells, weighed_readings
from robustda.model.settings import Settings
from robustda.text.words import counted


class ImpossibleCellsWarning(UserWarning):
    """Cells that lie beyond every class were doubted, or left out.

    Examples
    --------
    To stop at such a cell, make the warning an error:

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ImpossibleCellsWarning)
    """


class LinearFunctions(NamedTuple):
    """Each class's score is `coefficients @ x + intercepts`, where x is the transformed row."""

    coefficients: Floats
    intercepts: Floats


def _nothing() -> None:
    return None


def _no_checks() -> Checks:
    raise RuntimeError("A model has no checks until its fit has ended.")


@dataclass(frozen=True, eq=False)
class Model:
    """Data plus the rule. Its methods take encoded rows in the user's units; NaN is a blank.

    With `blanks=False` they refuse blank and infinite cells. The scorer and the limits are of
    the transformed columns.

    Attributes
    ----------
    counts
        The rows of each class, by sample weight, before any were set aside.
    threshold
        Any probability of the event from which that is predicted.
    limits
        The range of possible cells, for a model that leaves impossible ones out.
    shaping
        The columns that count in a row's distance: all but the rare levels.
    source
        Notes on the training file that help to read new ones. They are saved with the model.
    weigh
        Gives each row of a block of the training table its weight in the fit. It is not saved.
    choice
        What the chosen form and transforms gained, if there was a choice.
    held_out
        The sample and its out-of-fold scores. They are neither saved nor pickled.
    any_record, checks
        Their summaries, for new cases and for checking rows. These are worked out when first
        called for, and are saved. A file of format version 1 has no record.
    absences
        Likewise: (classes, columns), what the scores gain where a column has no say.
    baseline
        Likewise: how the training table's cells were spread. Older files have none.
    """

    schema: Schema
    classes: NDArray[Any]
    counts: Floats
    settings: Settings
    transforms: Transforms
    scorer: Scorer
    posteriors: Posteriors
    costs: Floats | None
    limits: Limits | None
    shaping: Ints
    source: dict[str, Any] = field(default_factory=dict)
    weigh: Callable[[Block], Floats] = full_weight
    choice: Choice | None = None
    held_out: HeldOut | None = None
    any_record: Callable[[], TrackRecord | None] = _nothing
    checks: Callable[[], Checks] = _no_checks
    absences: Callable[[], Floats | None] = _nothing
    baseline: Callable[[], Baseline | None] = _nothing
    threshold: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"held_out": None}

    @property
    def record(self) -> TrackRecord:
        if (record := self.any_record()) is None:
            raise InputError(
                "This needs the held-out scores that robustda 0.1 did not save with a model. Fit "
                "the model again, and save it anew."
            )
        return record

    @property
    def moments(self) -> Estimate:
        """The classes' centres and scatter before any regularising, and the weight that counted."""
        return self.scorer.fit.moments

    @property
    def shrinkage(self) -> float:
        return self.scorer.fit.shrinkage

    @property
    def pooling(self) -> float:
        return self.scorer.fit.pooling

    @property
    def missing_codes(self) -> dict[str, list[float]]:
        """By column, the values that count as blank."""
        step = self._as_given.find(MissingCodes)
        return step.by_column(self.schema.needed.encoded_names) if step else {}

    @property
    def ranges(self) -> dict[str, tuple[float | None, float | None]]:
        """By column, the range outside which a value counts as blank."""
        step = self._as_given.find(ValidRanges)
        return step.by_column(self.schema.needed.encoded_names) if step else {}

    @property
    def _as_given(self) -> Transforms:
        """The steps that take the user's own columns."""
        return self.transforms if self.schema.derived is None else self.schema.derived.transforms

    @property
    def form(self) -> str:
        return self.scorer.form

    @property
    def priors(self) -> Floats:
        return self.posteriors.priors

    @cached_property
    def event(self) -> int | None:
        """The position of the class to detect, if there is one."""
        return self.settings.recipe.event_among(self.classes.tolist(), self.counts)

    @property
    def takes_likeliest(self) -> bool:
        return self.costs is None and self.threshold is None

    @property
    def n_columns(self) -> int:
        """The encoded columns."""
        return len(self.schema.owners)

    @property
    def formulas(self) -> dict[str, str]:
        """By name, a formula in x for each column that is transformed."""
        names = self.schema.encoded_names
        return {names[j]: text for j, text in sorted(self.transforms.formulas(len(names)).items())}

    def behind(self, first: Transforms) -> Model:
        """This model of transformed rows, made to take the rows as they were."""
        if not first.steps:
            return self
        weigh = self.weigh
        if weigh is not full_weight and not isinstance(weigh, Recorded):
            weigh = partial(_weigh_transformed, first, weigh)
        return replace(
            self, transforms=Transforms(first.steps + self.transforms.steps), weigh=weigh
        )

    @cached_property
    def column_names(self) -> list[str]:
        """The names of the transformed columns, such as "log(mass)"."""
        return self.transforms.names(self.schema.encoded_names)

    @cached_property
    def canonical(self) -> Canonical:
        with one_blas_thread(self.n_columns**3):
            return canonical(self.scorer.normal)

    @property
    def pulls(self) -> Floats:
        """Each encoded column's weight in the canonical axes, whatever its units."""
        axes = self.canonical
        pulls = (axes.scalings * self.scorer.deviations[:, None]) ** 2 @ axes.eigenvalues
        return pulls * (self.moments.pooled.variances > 0)

    @cached_property
    def separations(self) -> Floats:
        """The Mahalanobis distance between each pair of centres."""
        return separations(self.scorer.normal)

    @cached_property
    def functions(self) -> LinearFunctions | None:
        """The rule written out, if it is linear."""
        if (functions := self.scorer.functions()) is None:
            return None
        intercepts = self.posteriors.scores(functions[1].copy())[:, 0]
        return LinearFunctions(functions[0] * (1 / self.posteriors.temperature), intercepts)

    def predict(self, values: Floats, blanks: bool = True) -> Ints:
        """The position in `classes` of the class with the least expected cost."""
        return self._apply(self._measure, self.decide, values, blanks)

    def predict_labels(self, values: Floats, blanks: bool = True) -> NDArray[Any]:
        return self.classes[self._apply(self._measure, self.decide, values, blanks)]

    def probabilities(self, values: Floats, blanks: bool = True) -> Floats:
        return self._apply(self._measure, self.chances, values, blanks)

    def log_probabilities(self, values: Floats, blanks: bool = True) -> Floats:
        return self._apply(self._measure, self._log_chances, values, blanks)

    def chances(self, scores: Floats) -> Floats:
        """The probabilities that (classes, rows) scores give."""
        return softmax(self.posteriors.capped(scores))

    def _log_chances(self, scores: Floats) -> Floats:
        return log_softmax(self.posteriors.capped(scores))

    def log_odds(self, values: Floats, blanks: bool = True) -> Floats:
        """Log posteriors up to a constant per row or, for two classes, their difference."""
        return self._apply(self._measure, _log_odds, values, blanks)

    def transform(self, values: Floats, blanks: bool = True) -> Floats:
        """(rows, axes): canonical scores, with blanks at their expected values."""
        return self._apply(self._projector, np.asarray, values, blanks)

    def block_scores(self, values: Floats) -> Floats:
        """(classes, rows): the rule's scores for one block of doubles, with no warning."""
        return self._measure.block(values)[0]

    def scores_without(self, values: Floats, unused: Mask) -> Floats:
        """The same, of transformed rows, in which those cells have no say."""
        return _partial_scores(self.scorer, self.posteriors, self.absences, values, unused)

    def decide(self, scores: Floats) -> Ints:
        """The cheapest class for each column of (classes, rows) scores; the first on a tie."""
        posteriors = self.posteriors
        if self.takes_likeliest:
            # Only a user's priors can make the cap change a class.
            tilted = posteriors.caps and posteriors.tilts.any()
            return (posteriors.capped(scores) if tilted else scores).argmax(axis=0)
        return self.risks(self.chances(scores)).argmin(axis=0)

    def risks(self, chances: Floats) -> Floats:
        """(classes, rows): what speaks against each class. A threshold outranks costs."""
        risks = -chances if self.costs is None else self.costs.T @ chances
        if self.threshold is not None and self.event is not None:
            risks[self.event] = np.inf
            risks -= risks.min(axis=0)
            risks[self.event] = self.threshold - chances[self.event] - 1e-300
        return risks

    def as_used(self, values: Floats) -> tuple[Floats, Mask]:
        """The transformed rows, and the cells that the rule leaves out: blank or impossible."""
        values = self.transforms.forward(values)
        return values, unused_cells(self.limits, values)[0]

    @cached_property
    def _measure(self) -> Measure:
        """It holds no reference to the model, which could then not be freed at once."""
        scorer, posteriors, g = self.scorer, self.posteriors, len(self.classes)
        # Which reading of a cell is likelier must not depend on a user's priors.
        even = partial(
            _partial_scores, scorer, replace(posteriors, priors=np.ones(g)), self.absences
        )
        partly = partial(_doubting, even, self.limits, posteriors.log_priors)
        whole = partial(_scores, scorer, posteriors)
        return Measure(self.transforms, self.limits, whole, partly, scorer.width)

    @property
    def _projector(self) -> Measure:
        parts = self._projected, self._partly_projected, len(self.classes)
        return Measure(self.transforms, self.limits, *parts)

    def _projected(self, values: Floats) -> Floats:
        return self.canonical.scalings.T @ (values - self.canonical.origin).T

    def _partly_projected(self, values: Floats, blank: Mask) -> Floats:
        return self.canonical.scalings.T @ self.centred(values, blank).T

    def centred(self, values: Floats, blank: Mask) -> Floats:
        """Transformed rows less the canonical origin, with blanks at their expected values."""
        scorer = self.scorer
        residuals = scorer.residuals(values, blank) + (scorer.origin - self.canonical.origin)
        return complete(scorer.normal.pooled, residuals, blank).residuals

    def refuse_blanks(self, values: Floats) -> None:
        if not np.isfinite(values).all():
            raise self.schema.blank_error(not_finite(values), self.settings.method)

    def _apply(self, measure: Measure, finish: Finish, values: Floats, blanks: bool) -> Any:
        result, impossible = measure.apply(values, finish, None if blanks else self.refuse_blanks)
        if impossible:
            warn(
                f"{counted(impossible, 'cell')} that no class could have produced counted in part "
                "or as blank. diagnose() names the rows and columns.",
                ImpossibleCellsWarning,
                stacklevel=5,
            )
        return result


def _scores(scorer: Scorer, posteriors: Posteriors, values: Floats) -> Floats:
    return posteriors.scores(scorer.log_densities(values))


def _partial_scores(
    scorer: Scorer,
    posteriors: Posteriors,
    absences: Callable[[], Floats | None],
    values: Floats,
    blank: Mask,
) -> Floats:
    """A row with no cell left gets the priors."""
    scores = posteriors.scores(scorer.partial_log_densities(values, blank))
    if (shifts := absences()) is not None:
        columns = np.flatnonzero(shifts.any(axis=0))
        # A blank that counts as evidence has had its say.
        said = np.isnan(values[:, columns]) & np.isin(columns, scorer.telling_blanks())
        scores += shifts[:, columns] @ (blank[:, columns] & ~said).T
    if (blank[:, 0] & blank[:, -1]).any():  # A quick test that most blocks fail.
        scores[:, row_counts(blank) == blank.shape[1]] = posteriors.log_priors[:, None]
    return scores


def _doubting(
    even: Callable[[Floats, Mask], Floats],
    limits: Limits | None,
    log_priors: Floats,
    values: Floats,
    unused: Mask,
) -> Floats:
    return weighed_readings(even, limits, values, unused) + log_priors[:, None]


def _weigh_transformed(first: Transforms, weigh: Callable[[Block], Floats], block: Block) -> Floats:
    return weigh(first.of_block(block))


def _log_odds(scores: Floats) -> Floats:
    return scores[1] - scores[0] if len(scores) == 2 else scores
