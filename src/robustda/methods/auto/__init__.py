"""The default fit. docs/default-fit.md gives the recipe, and the reason for each constant."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.classes import MOST_SCORES
from robustda.core.estimate import Checks, Estimate, Recorded, SearchedEstimate
from robustda.core.rows import Rows
from robustda.core.scatter import Scatter
from robustda.methods.auto.cleaner import Cleaner
from robustda.methods.auto.growth import core_rows, grow
from robustda.methods.auto.labels import LabelNoise, weigh_labels
from robustda.methods.auto.lenient import Judged, guarded
from robustda.methods.auto.swamped import swamping_rows
from robustda.methods.auto.tails import readmit_tails
from robustda.methods.auto.workspace import Workspace
from robustda.methods.base import Method

# Label weights follow the boundary that the sample draws, and blanks are filled as it says. So a
# large table with wrong labels or a mostly blank column is sampled again: up to this many times as
# many rows, and this many cells.
SAMPLE_GROWTH = 20
SAMPLE_CELLS = 600_000


@dataclass(frozen=True)
class Auto(Method):
    """Find the core of each class, grow it back, repair stray cells and weigh the labels.

    Every choice is made on the standard sample. A table that is larger than that then takes one
    pass, in which each row is weighed by those choices.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(Auto()).fit(X, y).score(X, y) > 0.9
    True
    """

    name = "auto"
    blanks = "handled"
    streams = True
    default_shrinkage = "auto"
    gist = "a robust fit that sets gross rows aside, repairs stray cells and weighs doubtful labels"
    trusted_tests = frozenset({"box_m", "screened"})
    references = (
        "Hubert, M., Rousseeuw, P. J. and Verdonck, T. (2012). A deterministic algorithm for "
        "robust location and scatter. Journal of Computational and Graphical Statistics 21, "
        "618-637.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated by robustda's default method: a "
            "high-breakdown fit from deterministic starts (after Hubert, Rousseeuw and Verdonck, "
            "2012), reweighted with a cut-off that adapts to the tails, in which single outlying "
            "cells are replaced and plainly wrong labels count less. A lenient fit that omits "
            "only gross rows replaced it if that classified held-out rows better."
        )

    def estimate(self, rows: Rows, quadratic: bool) -> SearchedEstimate:
        first = choices = _choose(rows, rows.sample(), quadratic)
        space, trial = first.judged.space, first.judged.trial
        evidence = space.evidence(trial)
        if rows.sampled:
            most = min(SAMPLE_CELLS / rows.n_columns, MOST_SCORES / rows.n_classes)
            growth = min(most / len(evidence), first.wanted_growth())
            if growth > 2 and rows.counts.sum() > 2 * len(evidence):
                choices = _choose(rows, rows.sample(growth * space.sizes), quadratic)
            estimate = choices.cleaner().estimate(rows)
        elif rows.in_memory:
            weights = np.zeros(rows.n_rows)
            weights[evidence.index] = trial.weights
            estimate = space.estimate(trial).changed(weigh=Recorded(weights))
        else:
            estimate = space.estimate(trial).changed(weigh=first.cleaner())
        medians = space.standard.spread.medians
        return SearchedEstimate.of(estimate).changed(
            scatters=_unflattened(estimate, choices.judged.space),
            centres=np.where(estimate.counts[:, None] > 0, estimate.centres, medians),
            shares=None if choices.noise is None else choices.noise.shares,
            evidence=evidence,
            spread=space.standard.spread,
            checks=Checks(first.judged.ordinary, choices.doubted),
        )


def _unflattened(estimate: Estimate, space: Workspace) -> tuple[Scatter, ...]:
    """Give back the variance that a column has lost to rejection, or to its blanks.

    A tied column keeps one step's worth, or its rarer levels would rule a class out for good.
    """
    columns = space.standard.spread
    least = np.where(columns.ties < 1, columns.steps**2 / max(estimate.freedom, 10), 0.0)
    lacking = np.maximum(least - estimate.pooled.variances, 0) + _doubt_of_blanks(space)
    if not lacking.any():
        return estimate.scatters
    return tuple(scatter.scaled(1, lacking) for scatter in estimate.scatters)


def _doubt_of_blanks(space: Workspace) -> Floats | float:
    """Variance for columns that are seen in few rows, whose centres and slopes are then rough.

    It is on the scale of the whole column, since a few cells can be close within classes by chance.
    """
    if not space.blank.any():
        return 0.0
    n, scales = len(space.blank), space.standard.scales
    seen = n - space.blank.sum(axis=0)
    medians = space.standard.spread.medians
    whole = np.where(space.standard.spread.ties < 1, scales**2, 0.0) + medians.var(axis=0)
    share = np.minimum((space.n_classes + 2) / np.maximum(seen, 1), 1)
    # In a wide table, blanks stand at their class's median and have no spread at all.
    return (1 - seen / n) * whole * (1.0 if space.wide else share * (1 - seen / n))


class _Choices(NamedTuple):
    judged: Judged
    doubted: bool
    noise: LabelNoise | None

    def wanted_growth(self) -> float:
        if self.noise is not None:
            return SAMPLE_GROWTH
        filled = 1 - self.judged.space.blank.mean(axis=0).max()
        return 1 / max(float(filled), 1 / SAMPLE_GROWTH)

    def cleaner(self) -> Cleaner:
        space, trial, taper, screen, _ = self.judged
        judge = space.in_original_units(trial)
        return Cleaner(judge, space.limits, space.most_wild, taper, screen, self.noise)


def _choose(rows: Rows, sample: Block, quadratic: bool) -> _Choices:
    space = Workspace(sample, rows.counts, quadratic, rows.wide)
    trial, cutoff = grow(space, core_rows(space))
    if swamped := swamping_rows(space, trial, cutoff):
        swamping, true = swamped
        space = Workspace(sample, rows.counts, quadratic, rows.wide, swamping)
        trial, cutoff = grow(space, ((trial.weights > 0) & ~swamping) | true)
    judged = guarded(space, *readmit_tails(space, trial, cutoff))
    trial, doubted, noise = weigh_labels(judged)
    return _Choices(judged._replace(trial=trial), doubted, noise)
