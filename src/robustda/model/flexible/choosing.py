"""From a sample to the scales, the form and the blend that its held-out rows favour."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.densities import Form
from robustda.data.transforms import Transforms
from robustda.data.transforms.scales import ColumnScales
from robustda.data.transforms.skew import choose_scales
from robustda.heldout.calibration import Calibration, promise_keeping
from robustda.model.choice import Choice, HeldOutResult
from robustda.model.flexible.screening import Screened, screen
from robustda.model.flexible.search import Blend, ShapeSearch, Tried, best_of
from robustda.model.flexible.trials import Result, Trials, clearly_positive
from robustda.model.flexible.views import SampleView
from robustda.model.model import Model

# A richer form must be ahead by this many standard errors, and this much log likelihood besides.
# Less wins a little accuracy, and gives up the rule that can be written down more often.
ERRORS, MARGIN = 1.0, 1.5
# Rows are weighed by their labels if wrong ones gain this much log likelihood, at this rate or
# more. Only at the higher rate do the probabilities allow for them: a poor fit looks much alike.
WRONG_LABEL_GAIN = 3.0
SUSPECT_RATE, PLAIN_RATE = 0.04, 0.1

PLAIN_FORMS: tuple[Form, ...] = ("linear", "quadratic")


class Mixture(NamedTuple):
    """A blend, and what makes probabilities of it.

    Attributes
    ----------
    noise
        The model of wrong labels by which the rows were weighed, if they were.
    right
        The chance that each row's label is right.
    """

    blend: Blend
    sharpness: float
    shifts: Floats
    log_shares: Floats
    noise: Calibration | None
    right: Floats


class Chosen(NamedTuple):
    """The plain model of the scaled columns: the answer itself, unless there is a `mixture`."""

    scales: Transforms
    plain: Model
    mixture: Mixture | None
    choice: Choice


def choose(
    sample: Block,
    counts: Floats,
    free: Ints,
    asked: str,
    fit_plain: Callable[[Transforms, Form], Model],
) -> Chosen:
    """Choose the form, unless one is `asked` for. The `free` columns may be scaled and ranked."""
    g, labels = len(counts), sample.labels
    views = {SampleView(screen(sample, counts), labels, g): Transforms()}
    given = view = next(iter(views))
    if (scales := _scales(sample, given.screened, free)) is not None:
        view = SampleView(screen(Block(scales.forward(sample.values), labels), counts), labels, g)
        views[view] = Transforms((scales,))
    search, ordinary = ShapeSearch(sample, counts, view.screened), view.screened.ordinary
    trials, mixture = search.trials, None
    best: dict[Form, Tried] = {}

    if asked in ("auto", "mixture"):
        wholes = [search.whole(each) for each in views]
        helps = best_of(wholes[-1]).result.ahead(best_of(wholes[0]).result, ordinary)
        whole, large = wholes[-1 if helps else 0], counts.sum() > 2 * len(sample)
        mixture = _mixture(search, whole, ranks=bool(len(free)), thrifty=large)
        best["mixture"] = Tried(whole[0].candidate, *trials.results([mixture.blend.log_densities]))
    plain = [search.plain(each, quadratic=asked in ("auto", "quadratic")) for each in views]
    for form in PLAIN_FORMS:
        if asked in ("auto", form):
            unscaled, scaled = _best_plain(plain[0], form), _best_plain(plain[-1], form)
            helps = scaled.result.ahead(unscaled.result, ordinary, margin=MARGIN)
            best[form] = scaled if helps else unscaled

    form = _plainest({form: tried.result for form, tried in best.items()}, ordinary)
    (candidate, result), baseline = best[form], _best_plain(plain[0], "linear").result
    model = fit_plain(views[candidate.view], form)
    if form != "mixture":
        own = _held_out_scores(model, sample, candidate.view)
        # The plain fit has its own way with dirt, so it is held to what its form promised.
        result = trials.results([own])[0]
        mended = view.screened.unknown.any(axis=1, where=~np.isnan(sample.values))
        if mixture and _falls_short(own, mixture, trials, ordinary & ~mended):
            form, (candidate, result) = "mixture", best["mixture"]
            model = fit_plain(views[candidate.view], form)
    if asked == "auto" and form != "linear" and mixture:
        linear = model if form == "mixture" else fit_plain(views[candidate.view], "linear")
        own = _held_out_scores(linear, sample, candidate.view)
        if _only_wrong_labels(own, mixture, trials):
            form, model, result = "linear", linear, trials.results([own])[0]
    if form == "linear" and candidate.view is given:
        baseline = result
    rows = int(np.count_nonzero(trials.weights))
    choice = Choice(rows, _summary(trials, baseline), _summary(trials, result))
    return Chosen(views[candidate.view], model, mixture if form == "mixture" else None, choice)


def _scales(sample: Block, screened: Screened, free: Ints) -> ColumnScales | None:
    rows = np.flatnonzero((screened.weights > 0) & (screened.clumps == 0))
    values = np.where(screened.unknown, np.nan, sample.values)[rows]
    found = choose_scales(values, sample.labels[rows], free)
    return ColumnScales(found) if found else None


def _mixture(search: ShapeSearch, whole: list[Tried], ranks: bool, thrifty: bool) -> Mixture:
    """Blend; and if many labels look wrong, weigh the rows by that and blend once more."""
    views, trials = [whole[0].candidate.view], search.trials
    if ranks:
        views.append(
            SampleView(views[0].screened, trials.labels, len(trials.log_shares), ranked=True)
        )
    blend = search.blend([whole, *map(search.whole, views[1:])], thrifty)
    sound, noise = (trials.calibrated(blend.log_densities, wrong) for wrong in (False, True))
    rate = _wrong_label_rate(sound, noise, trials)
    weighed, plain = rate > 0, rate > PLAIN_RATE
    if weighed:
        joint = noise.joint(blend.log_densities, trials.log_shares, trials.labels)
        search.right = np.maximum(joint[trials.labels, np.arange(len(trials.labels))], 1e-4)
        blend = search.blend(list(map(search.whole, views)), thrifty)
        sound, noise = (trials.calibrated(blend.log_densities, wrong) for wrong in (False, True))
    fit, scale = noise if plain else sound, 1.0
    if not plain:
        scores = fit.log_chances(blend.log_densities, trials.log_shares)
        scale = promise_keeping(scores, trials.labels, trials.weights)
    shifts = scale * (fit.shifts + trials.log_shares) - trials.log_shares
    noise_used = noise if weighed else None
    return Mixture(
        blend, scale * fit.sharpness, shifts, trials.log_shares, noise_used, search.right
    )


def _best_plain(tried: list[Tried], form: Form) -> Tried:
    return best_of([t for t in tried if (t.candidate.borrowed is None) == (form == "linear")])


def _plainest(results: dict[Form, Result], ordinary: Mask) -> Form:
    """Each form must beat the plainer one that stands. Far rows have no say, or dirt would."""
    forms: tuple[Form, ...] = (*PLAIN_FORMS, "mixture")
    standing, *richer = (form for form in forms if form in results)
    for form in richer:
        # Only a linear rule can be written down, so less is at stake between the other two.
        errors = ERRORS if standing == "linear" else ERRORS / 2
        if results[form].ahead(results[standing], ordinary, errors, MARGIN):
            standing = form
    return standing


def _held_out_scores(plain: Model, sample: Block, view: SampleView) -> Floats:
    """The sample's log densities under a plain fit. In a large table no row has pull on that."""
    if plain.held_out is not None and np.array_equal(plain.held_out.positions, sample.index):
        return plain.held_out.log_densities
    return plain.densities.log_densities(view.screened.blind)


def _only_wrong_labels(linear: Floats, mixture: Mixture, trials: Trials) -> bool:
    """Whether wrong labels under the linear rule explain all that the mixture found.

    Labels that all go wrong one way look like a subgroup that lies inside another class.
    """
    sound, noise = (trials.calibrated(linear, wrong) for wrong in (False, True))
    if not _wrong_label_rate(sound, noise, trials):
        return False
    rich = trials.calibrated(mixture.blend.log_densities, wrong_labels=True)
    gains = (noise.losses - rich.losses) * trials.weights[trials.weights > 0]
    return not clearly_positive(gains, ERRORS / 2, MARGIN)


def _wrong_label_rate(sound: Calibration, noise: Calibration, trials: Trials) -> float:
    """The share of wrong labels, or 0 unless they are many and explain the labels better."""
    gain = (sound.losses - noise.losses) @ trials.weights[trials.weights > 0]
    rate = float(1 - noise.tally.trace() / noise.tally.sum())
    return rate if gain > WRONG_LABEL_GAIN and rate > SUSPECT_RATE else 0.0


def _falls_short(log_densities: Floats, mixture: Mixture, trials: Trials, among: Mask) -> bool:
    """Whether a plain fit is behind the mixture on those rows, by more than noise."""
    if not trials.weights[among].any():
        return False
    sound = Trials(trials.labels, trials.weights * among, len(trials.log_shares))
    plain, rich = sound.results([log_densities, mixture.blend.log_densities])
    return rich.ahead(plain, among, ERRORS, MARGIN)


def _summary(trials: Trials, result: Result) -> HeldOutResult:
    """As a model would do, once its boundaries are placed."""
    fit, weights = trials.calibrated(result.scores, False), trials.weights[trials.weights > 0]
    hit_ratio = trials.hit_ratio(fit.sharpness * result.scores + fit.shifts[:, None])
    return HeldOutResult(hit_ratio, float(weights @ fit.losses / weights.sum()))
