"""From a sample to the scales, the form and the blend that its held-out rows favour."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.calibration import Calibration
from robustda.core.densities import Form
from robustda.core.rows import Block
from robustda.model.choice import Choice, HeldOutResult
from robustda.model.flexible.candidates import View
from robustda.model.flexible.screening import Screened, screen
from robustda.model.flexible.search import Blend, Search, Tried, best_of
from robustda.model.flexible.skew import choose_scales
from robustda.model.transforms.scales import ColumnScales

# A richer form must be ahead by this many standard errors, and this much log likelihood besides.
# Less wins a little accuracy, and gives up the rule that can be written down more often.
ERRORS, MARGIN = 1.5, 2.0
# The same for transforms, which the columns' own likelihood has vouched for already.
SCALE_ERRORS = 0.0


class Chosen(NamedTuple):
    """`blend`, `search`, `calibration` and `right` describe the mixture, whether it won or not."""

    scales: ColumnScales | None
    choice: Choice
    form: Form
    blend: Blend
    search: Search
    calibration: Calibration
    noisy: bool
    right: Floats


def choose(sample: Block, counts: Floats, free: Ints, form: str, ranks: bool) -> Chosen:
    """`free` are the columns that may get a scale, and `ranks` allows normal scores."""
    g, labels, right = len(counts), sample.labels, np.ones(len(sample))
    screened = screen(sample, counts)
    raw = view = View(screened, labels, g, ranked=False)
    scales = _scales(sample, screened, free)
    if scales is not None:
        screened = screen(Block(scales.forward(sample.values), labels), counts)
        view = View(screened, labels, g, ranked=False)
    search = Search(sample, counts, screened)
    start = search.whole(view, right, clumps=True)
    if scales is not None:
        unscaled = search.whole(raw, right, clumps=True)
        kind = _linear if form == "linear" else best_of
        if not search.ahead(kind(start[1]).losses, kind(unscaled[1]).losses, SCALE_ERRORS):
            scales, view, start, screened = None, raw, unscaled, raw.screened
    views = [view, *([View(screened, labels, g, ranked=True)] if ranks else [])]

    def blended(right: Floats) -> Blend:
        members = search.members(view, right, start)
        for other in views[1:]:
            members += search.members(other, right, search.whole(other, right, clumps=True))
        return search.blend(members)

    blend = blended(right)
    noise = search.label_noise(blend.log_densities)
    for _ in range(1 if noise else 0):
        right = search.right_labels(noise, blend.log_densities)
        start = search.whole(view, right, clumps=True)
        blend = blended(right)
        noise = search.calibrated(blend.log_densities, True)
    calibration = noise or search.calibrated(blend.log_densities, False)

    plain = search.whole(view, right, clumps=False)[1] if screened.clumps.any() else start[1]
    linear = _linear(plain)
    quadratic = best_of([t for t in plain if t.candidate.freedom is None and t.candidate.borrowed])
    as_given = linear if view is raw else _linear(search.whole(raw, right, clumps=False)[1])
    sharpness, losses = search.trials.tempered(blend.log_densities[None][:, :, search.rows])
    scores = {
        "linear": (linear.sharpness * linear.candidate.log_densities, linear.losses),
        "quadratic": (quadratic.sharpness * quadratic.candidate.log_densities, quadratic.losses),
        "mixture": (sharpness[0] * blend.log_densities, losses[0]),
    }
    if form == "auto":
        form = _plainest(search, {name: pair[1] for name, pair in scores.items()})
    if form == "linear" and view is not raw and not search.ahead(linear.losses, as_given.losses, 0):
        scales, scores["linear"] = (
            None,
            (as_given.sharpness * as_given.candidate.log_densities, as_given.losses),
        )
    given = as_given.sharpness * as_given.candidate.log_densities, as_given.losses
    choice = Choice(len(search.rows), _result(search, *given), _result(search, *scores[form]))
    return Chosen(scales, choice, form, blend, search, calibration, noise is not None, right)


def _scales(sample: Block, screened: Screened, free: Ints) -> ColumnScales | None:
    rows = np.flatnonzero((screened.weights > 0) & (screened.clumps == 0))
    values = np.where(screened.unknown, np.nan, sample.values)[rows]
    found = choose_scales(values, sample.labels[rows], free)
    return ColumnScales(found) if found else None


def _linear(tried: list[Tried]) -> Tried:
    return best_of([t for t in tried if t.candidate.borrowed is None])


def _plainest(search: Search, losses: dict[str, Floats]) -> Form:
    def ahead(richer: str, plainer: str) -> bool:
        return search.ahead(losses[richer], losses[plainer], ERRORS, MARGIN)

    if ahead("quadratic", "linear") and not search.ahead(
        losses["mixture"], losses["quadratic"], ERRORS, MARGIN
    ):
        return "quadratic"
    return "mixture" if ahead("mixture", "linear") or ahead("quadratic", "linear") else "linear"


def _result(search: Search, scores: Floats, losses: Floats) -> HeldOutResult:
    labels, weights, log_shares = search.trials
    hits = (scores[:, search.rows] + log_shares[:, None]).argmax(axis=0) == labels
    return HeldOutResult(*(float(weights @ x / weights.sum()) for x in (100 * hits, losses)))
