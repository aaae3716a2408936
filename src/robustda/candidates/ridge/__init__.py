"""The linear rule for wide tables and spectra. See docs/wide-tables.md.

Its scatter is W + diag(level / emphasis), where W is the within-class sum of squares of the
standardised columns. The emphasis is even, or rests on the columns with a high F ratio.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from robustda.candidates.base import Candidate, Scorer, Tuned
from robustda.candidates.clouds import CloudRule, NormalFit
from robustda.candidates.normal import LinearScorer
from robustda.candidates.ridge.averaging import averaged, likeness, shares_of, unit_sized
from robustda.candidates.ridge.paths import LEVELS, Paths
from robustda.candidates.source import ROWS_PER_COLUMN, Shape, Source
from robustda.candidates.training import Training
from robustda.cleaning.screen import Reading
from robustda.core.arrays import Floats
from robustda.core.estimate import Estimate
from robustda.data.fields import Fields
from robustda.methods.shared.regularise import Regularised
from robustda.text.words import counted

# The log loss that each narrower emphasis must save.
FOCUS_COST = 2.0
# No column's emphasis is less than this share of an even one, so that its variance stays finite.
LEAST_EMPHASIS = 1e-4


class RidgeScorer(LinearScorer):
    """`shifts` offset the centres' sampling error, and `half` columns have half the emphasis."""

    kind = "ridge"
    gist = "one normal shape that all classes share, steadied by a ridge"

    def __init__(self, fit: NormalFit, shifts: Floats, half: int) -> None:
        super().__init__(fit)
        self.shifts, self.half = shifts, half
        self.at_origin += shifts[:, None]
        self.at_zero += shifts[:, None]

    def saved(self) -> dict[str, Any]:
        return {"shifts": self.shifts, "half_of_emphasis": self.half}

    @classmethod
    def restored(cls, fields: Fields, fit: NormalFit) -> Self:
        shifts = fields.array("shifts", len(fit.rule.centres))
        return cls(fit, shifts, fields.value("half_of_emphasis", int))

    def remarks(self) -> list[str]:
        if 4 * self.half >= len(self.origin):
            return []
        columns = counted(len(self.origin), "column")
        return [f"The rule uses all {columns}, and puts half of its emphasis on {self.half:,}."]

    def methods(self) -> list[str]:
        return [
            "The pooled covariance of the standardised variables was regularised by a ridge, which "
            "may be lighter for variables with a high F ratio. The ridge was chosen by held-out "
            "log loss."
        ]


@dataclass(frozen=True, eq=False)
class Ridge(Candidate):
    """`variances` are added to the covariance, which is then scaled by one less the shrinkage."""

    variances: Floats | None = None
    shrinkage: float = 0.0
    shifts: Floats | None = None
    half: int = 0

    scorer = RidgeScorer
    readings = (Reading.CLUMPS,)
    spent_rows = 6.0
    good_enough = 0.05

    def suits(self, shape: Shape) -> bool:
        return shape.wide or shape.spectrum is not None

    def offer_views(self, source: Source, leads: Callable[[Training], bool]) -> None:
        if source.fixed is not None:
            leads(source.cleaned(source.given, diagonal=True))
            return
        source.preparation.offer_views(
            source.shape.spectrum, lambda view: leads(source.cleaned(view, diagonal=True))
        )

    def rough(self, data: Training) -> Floats:
        return averaged(_paths(data).even.scores, data.evidence).scores

    def tuned(self, data: Training) -> Tuned:
        return data.once(Ridge, partial(self._closest, data))

    def _closest(self, data: Training) -> Tuned:
        """The one rule that comes closest to an average of the good ones."""
        paths, evidence, (n, p) = _paths(data), data.evidence, data.given.values.shape
        # With rows to spare, the ridge finds the telling columns by itself, soonest in a spectrum.
        focus = n < (ROWS_PER_COLUMN * p if data.screen.spectrum is None else p)
        tried = [paths.even, *(paths.focused() if focus else ())]
        averages = [averaged(path.scores, evidence) for path in tried]
        mix = shares_of(np.array([a.loss + FOCUS_COST * k for k, a in enumerate(averages)]))
        emphasis, path = paths.even_emphasis, paths.even
        if focus:
            emphasis, path = mix @ paths.emphases(1.0), paths.mixed(mix)
        target = np.tensordot(mix, [average.scores for average in averages], 1)
        best = likeness(unit_sized(path.scores, evidence), target, evidence).argmax()

        level, even = LEVELS[best] / paths.freedom, 1 / max(int(np.count_nonzero(paths.scales)), 1)
        shrinkage = float(level / (level + even))
        variances = level / np.maximum(emphasis, LEAST_EMPHASIS * even) * paths.scales**2
        half = int(np.sort(emphasis)[::-1].cumsum().searchsorted(0.5)) + 1
        # The path's scores are for sums of squares, and the rule's for a covariance.
        divisor = paths.freedom / (1 - shrinkage)
        found = Ridge(variances, shrinkage, divisor * path.shifts[best], half)
        return Tuned(found, divisor * path.scores[best])

    def held_out(self, data: Training) -> Floats:
        return self.tuned(data).log_densities

    def fit(self, data: Training) -> Scorer:
        assert self.shifts is not None
        return RidgeScorer(self._rule(data).fit, self.shifts, self.half)

    def distances(self, data: Training, scorer: Scorer) -> Floats:
        return self._rule(data).distances()

    def _rule(self, data: Training) -> CloudRule:
        return data.once(self, partial(CloudRule, data.clouds(False), self._regularised))

    def _regularised(self, moments: Estimate) -> Regularised:
        assert self.variances is not None
        kept, g = 1 - self.shrinkage, len(moments.centres)
        # A constant column gets a variance so large that it plays no part.
        ridge = np.where(self.variances > 0, 0.0, np.maximum(moments.middle**2, 1.0))
        scatter = moments.pooled.scaled(kept, kept * self.variances).with_ridge(ridge)
        influence = np.full((1, g), kept / max(moments.freedom, 1))
        return Regularised(moments.changed(scatters=(scatter,)), influence, self.shrinkage, 1.0)


def _paths(data: Training) -> Paths:
    return data.once(Paths, partial(Paths, data.rows, data.folds))
