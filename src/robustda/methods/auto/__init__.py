"""The default fit. docs/default-fit.md gives the recipe, and the reason for each constant."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.estimate import Estimate, Recorded, SearchedEstimate
from robustda.core.rows import Block, Rows
from robustda.core.scatter import Scatter
from robustda.core.spread import Spread
from robustda.methods.auto.cleaner import Cleaner
from robustda.methods.auto.growth import core_rows, grow
from robustda.methods.auto.labels import LabelNoise, weigh_labels
from robustda.methods.auto.tails import Taper, readmit_tails
from robustda.methods.auto.workspace import Trial, Workspace
from robustda.methods.base import Method

# Label weights follow the boundary that the sample draws, so a large table in which wrong labels
# show is sampled again: up to this many times as many rows, and this many cells.
LABEL_SAMPLE_GROWTH = 20
LABEL_SAMPLE_CELLS = 600_000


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
    gist = (
        "the default, which sets gross rows aside, repairs stray cells and weighs doubtful labels"
    )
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
            "cells are replaced and doubtful labels count less."
        )

    def estimate(self, rows: Rows, quadratic: bool) -> SearchedEstimate:
        first = choices = _choose(rows, rows.sample(), quadratic)
        space, trial = first.space, first.trial
        evidence = space.evidence(trial)
        if rows.sampled:
            growth = min(LABEL_SAMPLE_CELLS / evidence.values.size, LABEL_SAMPLE_GROWTH)
            if first.noise is not None and growth > 2 and rows.counts.sum() > 2 * len(evidence):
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
            scatters=_unflattened(estimate, space.standard.spread),
            centres=np.where(estimate.counts[:, None] > 0, estimate.centres, medians),
            shares=choices.shares,
            evidence=evidence,
            spread=space.standard.spread,
        )


def _unflattened(estimate: Estimate, columns: Spread) -> tuple[Scatter, ...]:
    """Give back one step's worth of variance to a column that rejection has left all but flat.

    Without it, the column's rarer levels would rule a class out for good.
    """
    least = np.where(columns.ties < 1, columns.steps**2 / max(estimate.freedom, 10), 0.0)
    lacking = np.maximum(least - estimate.pooled.variances, 0)
    return (
        tuple(s.scaled(1, lacking) for s in estimate.scatters)
        if lacking.any()
        else estimate.scatters
    )


class _Choices(NamedTuple):
    space: Workspace
    trial: Trial
    taper: Taper
    noise: LabelNoise | None
    shares: Floats | None

    def cleaner(self) -> Cleaner:
        judge = self.space.in_original_units(self.trial)
        return Cleaner(judge, self.space.limits, self.space.most_wild, self.taper, self.noise)


def _choose(rows: Rows, sample: Block, quadratic: bool) -> _Choices:
    space = Workspace(sample, rows.counts, quadratic, rows.wide)
    trial, cutoff = grow(space, core_rows(space))
    trial, taper = readmit_tails(space, trial, cutoff)
    trial, noise, shares = weigh_labels(space, trial, cutoff)
    return _Choices(space, trial, taper, noise, shares)
