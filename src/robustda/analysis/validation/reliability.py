"""Whether a rule's probabilities can be believed, judged on held-out rows."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.intervals import Ratio
from robustda.analysis.validation.score import Score
from robustda.core.arrays import Floats, Mask
from robustda.text.tables import Column, ResultTable, names
from robustda.text.words import figure

THRESHOLDS = (0.8, 0.9, 0.95, 0.99)
# The bands of the reliability figure. One with fewer rows than this joins the next.
EDGES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
LEAST_BAND = 15


class Calls(NamedTuple):
    """Some held-out rows: their likeliest class's mean probability, and how often it was right.

    `share` and `promised` are percentages.
    """

    rows: int
    rightly: int
    share: float
    promised: float
    right: Ratio

    @property
    def overstated(self) -> bool:
        return self.promised > self.right.high


def under_priors(validation: Validation) -> Score:
    """The chosen method's results, weighted so that the classes' shares are the priors given.

    Probabilities are a promise about such a population, and not about the table.
    """
    score, priors = validation.lead, validation.priors
    if priors is None:
        return score
    labels, weights = score.tested.labels, score.tested.weights
    weights = weights * priors[labels] / np.bincount(labels, weights).clip(1e-300)[labels]
    return replace(score, tested=replace(score.tested, weights=weights))


def _sureness(score: Score) -> Floats:
    return score.probabilities.max(axis=1)


def _calls(score: Score, among: Mask) -> Calls:
    tested = score.tested
    hits, weights = score.likeliest_hits, tested.weights[among]
    promised = 100 * weights @ _sureness(score)[among] / weights.sum() if weights.any() else np.nan
    share = 100 * weights.sum() / tested.weights.sum()
    counts = int(among.sum()), int((hits & among).sum())
    return Calls(*counts, float(share), float(promised), tested.ratio(hits, among))


def sure_calls(score: Score) -> dict[float, Calls]:
    """The rows that are called with at least each probability."""
    return {least: _calls(score, _sureness(score) >= least) for least in THRESHOLDS}


def bands(score: Score) -> list[Calls]:
    """The rows in bands of rising probability."""
    sureness, edges = _sureness(score), [0.0]
    for edge in EDGES:
        below, above = (sureness >= edges[-1]) & (sureness < edge), sureness >= edge
        if min(below.sum(), above.sum()) >= LEAST_BAND:
            edges.append(edge)
    places = np.searchsorted(edges, sureness, "right") - 1
    return [_calls(score, places == j) for j in range(len(edges))]


def verdict(score: Score) -> str:
    """One sentence on whether the sure calls were as right as they claimed."""
    calls = {least: found for least, found in sure_calls(score).items() if found.rows}
    if not calls:
        return f"No held-out row was called with a probability of {THRESHOLDS[0]} or more."
    for least, found in calls.items():
        if found.overstated:
            return (
                f"The probabilities are surer than the labels bear out: calls at {least} or more "
                f"promised {figure(found.promised)}% right, and {figure(found.right.percent)}% "
                "were. Wrong labels among the held-out rows would also show in this way."
            )
    return "The sure calls were right as often as they promised, within sampling error."


def sure_calls_table(score: Score) -> ResultTable:
    calls = list(sure_calls(score).values())
    intervals = (
        f"{figure(c.right.low)} to {figure(c.right.high)}" if c.rows else "" for c in calls
    )
    columns = (
        Column("rows called", np.array([c.rows for c in calls]), "count"),
        Column("of all, %", np.array([c.share for c in calls]), "percent"),
        Column("called rightly", np.array([c.rightly for c in calls]), "count"),
        Column("right, %", np.array([c.right.percent for c in calls]), "percent"),
        names("95% interval", intervals),
        Column("promised, %", np.array([c.promised for c in calls]), "percent"),
    )
    stub = names("probability at least", map(str, THRESHOLDS))
    note = "Promised is the mean probability of those calls."
    return ResultTable("Sure calls among the held-out rows", (stub,), columns, note)
