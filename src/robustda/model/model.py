"""A fitted model.

A row's way through it: columns -> Schema -> Transforms -> Densities -> Posteriors -> decision.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete, not_finite, row_counts
from robustda.core.blocks import Block
from robustda.core.canonical import Canonical, canonical, separations
from robustda.core.columns.limits import Limits
from robustda.core.densities import Densities, Form, LinearDensities
from robustda.core.distance_tail import DistanceTail
from robustda.core.estimate import Estimate, Recorded, full_weight
from robustda.core.softmax import log_softmax, softmax
from robustda.core.threads import one_blas_thread
from robustda.data.schema import Schema
from robustda.data.transforms import Transforms
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.errors import InputError, warn
from robustda.model.certainty.record import TrackRecord
from robustda.model.choice import Choice
from robustda.model.posteriors import HeldOut, Posteriors
from robustda.model.scoring import Finish, Measure, unused_cells
from robustda.model.settings import Settings
from robustda.text.words import counted

if TYPE_CHECKING:
    from robustda.model.judge.judge import Judge
    from robustda.model.judge.learning import Judging


class ImpossibleCellsWarning(UserWarning):
    """Cells that no class could have produced were left out.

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


@dataclass(frozen=True, eq=False)
class Model:
    """Data plus the rule. Its methods take encoded rows in the user's units; NaN is a blank.

    With `blanks=False` they refuse blank and infinite cells. The densities, moments, limits and
    tail are those of the transformed columns.

    Attributes
    ----------
    counts
        The rows of each class, by sample weight, before any were set aside.
    moments
        The classes' centres and scatter before any regularising, and the weight that counted.
    limits
        The range of possible cells, for a model that leaves impossible ones out.
    source
        Notes on the training file that help to read new ones. They are saved with the model.
    weigh
        Gives each row of a block of the training table its weight in the fit. It is not saved.
    held_out
        The sample's held-out scores. They are neither saved nor pickled.
    saved_record
        Their summaries, in a model that was loaded or unpickled, or those of held-out groups.
    choice
        What the chosen form and transforms gained, if there was a choice.
    judging, saved_judge
        The sample from which the judge of rows is learnt, which is neither saved nor pickled; and
        that judge, in a model that was loaded or unpickled.
    """

    schema: Schema
    classes: NDArray[Any]
    counts: Floats
    settings: Settings
    transforms: Transforms
    densities: Densities
    posteriors: Posteriors
    costs: Floats | None
    moments: Estimate
    limits: Limits | None
    tail: DistanceTail
    source: dict[str, Any] = field(default_factory=dict)
    weigh: Callable[[Block], Floats] = full_weight
    held_out: HeldOut | None = None
    saved_record: TrackRecord | None = None
    choice: Choice | None = None
    judging: Judging | None = None
    saved_judge: Judge | None = None

    def __getstate__(self) -> dict[str, Any]:
        summaries = {"saved_record": self.any_record, "saved_judge": self.any_judge}
        return vars(self) | summaries | {"held_out": None, "judging": None}

    @property
    def any_judge(self) -> Judge | None:
        """The judge of rows, learnt when first asked for. A file of robustda 0.1 has none."""
        return self.saved_judge if self.judging is None else self.judging.judge

    @cached_property
    def any_record(self) -> TrackRecord | None:
        """The summaries of the held-out scores, made when first asked for."""
        if self.held_out is None or self.saved_record is not None:
            return self.saved_record
        with one_blas_thread(), np.errstate(all="ignore"):
            return TrackRecord.of(self.held_out, self.posteriors, self.counts, self.n_columns)

    @property
    def record(self) -> TrackRecord:
        if self.any_record is None:
            raise InputError(
                "This needs the held-out scores that robustda 0.1 did not save with a model. Fit "
                "the model again, and save it anew."
            )
        return self.any_record

    @property
    def missing_codes(self) -> dict[str, list[float]]:
        """By column, the values that count as blank."""
        steps = [step for step in self.transforms.steps if isinstance(step, MissingCodes)]
        return steps[0].by_column(self.schema.encoded_names) if steps else {}

    @property
    def form(self) -> Form:
        return self.densities.form

    @property
    def priors(self) -> Floats:
        return self.posteriors.priors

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
            return canonical(self.densities.normal)

    @property
    def pulls(self) -> Floats:
        """Each encoded column's weight in the canonical axes, whatever its units."""
        axes = self.canonical
        pulls = (axes.scalings * self.densities.deviations[:, None]) ** 2 @ axes.eigenvalues
        return pulls * (self.moments.pooled.variances > 0)

    @cached_property
    def separations(self) -> Floats:
        """The Mahalanobis distance between each pair of centres."""
        return separations(self.densities.normal)

    @cached_property
    def functions(self) -> LinearFunctions | None:
        """The rule written out, if it is linear."""
        densities = self.densities
        if not isinstance(densities, LinearDensities):
            return None
        intercepts = self.posteriors.scores(densities.at_zero.copy())[:, 0]
        return LinearFunctions(self.posteriors.sharpness * densities.coefficients, intercepts)

    def predict(self, values: Floats, blanks: bool = True) -> Ints:
        """The position in `classes` of the class with the least expected cost."""
        return self._apply(self._scorer, self.decide, values, blanks)

    def predict_labels(self, values: Floats, blanks: bool = True) -> NDArray[Any]:
        return self.classes[self._apply(self._scorer, self.decide, values, blanks)]

    def probabilities(self, values: Floats, blanks: bool = True) -> Floats:
        return self._apply(self._scorer, softmax, values, blanks)

    def log_probabilities(self, values: Floats, blanks: bool = True) -> Floats:
        return self._apply(self._scorer, log_softmax, values, blanks)

    def log_odds(self, values: Floats, blanks: bool = True) -> Floats:
        """Log posteriors up to a constant per row or, for two classes, their difference."""
        return self._apply(self._scorer, _log_odds, values, blanks)

    def transform(self, values: Floats, blanks: bool = True) -> Floats:
        """(rows, axes): canonical scores, with blanks at their expected values."""
        return self._apply(self._projector, np.asarray, values, blanks)

    def block_scores(self, values: Floats) -> Floats:
        """(classes, rows): the rule's scores for one block of doubles, with no warning."""
        return self._scorer.block(values)[0]

    def decide(self, scores: Floats) -> Ints:
        """The cheapest class for each column of (classes, rows) scores; the first on a tie."""
        if self.costs is None:
            return scores.argmax(axis=0)
        return (self.costs.T @ softmax(scores)).argmin(axis=0)

    def as_used(self, values: Floats) -> tuple[Floats, Mask]:
        """The transformed rows, and the cells that the rule leaves out: blank or impossible."""
        values = self.transforms.forward(values)
        return values, unused_cells(self.limits, values)[0]

    @cached_property
    def _scorer(self) -> Measure:
        """It holds no reference to the model, which could then not be freed at once."""
        rule = self.densities, self.posteriors
        parts = partial(_scores, *rule), partial(_partial_scores, *rule), self.densities.width
        return Measure(self.transforms, self.limits, *parts)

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
        densities = self.densities
        residuals = densities.residuals(values, blank) + (densities.origin - self.canonical.origin)
        return complete(densities.normal.pooled, residuals, blank).residuals

    def refuse_blanks(self, values: Floats) -> None:
        if not np.isfinite(values).all():
            raise self.schema.blank_error(not_finite(values), self.settings.method)

    def _apply(self, measure: Measure, finish: Finish, values: Floats, blanks: bool) -> Any:
        result, impossible = measure.apply(values, finish, None if blanks else self.refuse_blanks)
        if impossible:
            warn(
                f"{counted(impossible, 'cell')} that no class could have produced counted as "
                "blank. diagnose() names the rows and columns.",
                ImpossibleCellsWarning,
                stacklevel=5,
            )
        return result


def _scores(densities: Densities, posteriors: Posteriors, values: Floats) -> Floats:
    return posteriors.scores(densities.log_densities(values))


def _partial_scores(
    densities: Densities, posteriors: Posteriors, values: Floats, blank: Mask
) -> Floats:
    """A row with no cell left gets the priors."""
    scores = posteriors.scores(densities.partial_log_densities(values, blank))
    if (blank[:, 0] & blank[:, -1]).any():  # A quick test that most blocks fail.
        scores[:, row_counts(blank) == blank.shape[1]] = posteriors.log_priors[:, None]
    return scores


def _weigh_transformed(first: Transforms, weigh: Callable[[Block], Floats], block: Block) -> Floats:
    return weigh(first.of_block(block))


def _log_odds(scores: Floats) -> Floats:
    return scores[1] - scores[0] if len(scores) == 2 else scores
