"""Learning a model's checks from its fit's own sample, weights and out-of-fold scores."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import Block
from robustda.core.columns.spread import tie_slack
from robustda.core.distance_tail import DistanceTail, tail_of
from robustda.core.threads import one_blas_thread
from robustda.heldout.calibration import even_transition
from robustda.heldout.listing import DOUBT
from robustda.heldout.posteriors import Posteriors
from robustda.heldout.rows import HeldOut
from robustda.model.checks.cell_learning import (
    common_answers,
    far_piles,
    learn_cells,
    unlearnt_bars,
)
from robustda.model.checks.checks import Checks
from robustda.model.checks.judge import MISFIT, Judge
from robustda.model.checks.subgroups import find_subgroups
from robustda.model.model import Model
from robustda.text.digits import rounded

# The share of wrong labels that is assumed where there are no held-out rows to show it.
ASSUMED_RATE = 0.02


def assumed_checks(model: Model, tail: DistanceTail) -> Checks:
    """On no evidence but the tail of the distances."""
    shares = (model.counts + 1e-9) / (model.counts + 1e-9).sum()
    labels = Posteriors(shares, 1.0, 0 * shares), even_transition(ASSUMED_RATE, shares), DOUBT[0]
    return Checks(*labels, tail, np.ones(model.n_columns), unlearnt_bars(model))


def learn_checks(model: Model, held: HeldOut) -> Checks:
    with one_blas_thread(), np.errstate(all="ignore"):
        sample, labels, g = held.sample, held.labels, len(model.classes)
        whole, piles = model.transforms.forward(sample.values), far_piles(model, sample.values)
        sample = piles.of_block(sample)
        values = model.transforms.forward(sample.values) if piles.steps else whole
        slack, blank = tie_slack(Block(values, labels), g), np.isnan(values)
        checks = assumed_checks(model, DistanceTail(np.ones(1), np.ones(1), 1.0, slack))
        judge = Judge(model, checks._replace(worth=_worth(model, slack)))
        nearest = judge.distances(values, blank).min(axis=0) * stretches(judge, held, whole)
        complete = judge.as_complete(nearest, blank)
        seen = ~blank.all(axis=1) & np.isfinite(complete)
        # A row with a slip shows nothing of how far sound rows lie.
        seen &= ~(held.mended & _plain_slips(model, values))
        kept = held.weights * ~held.mended
        tail = tail_of(complete[seen], kept[seen], slack) if seen.any() else checks.tail

        posteriors, scores, transition, doubt = held.listing()
        checks = judge.checks._replace(
            posteriors=posteriors, transition=transition, doubt=doubt, tail=tail
        )
        judge = Judge(model, checks)
        # Cells and subgroups are learnt from the rows that fit, each in the class that it fits.
        sound = tail.p_values(complete) >= MISFIT
        right, other = judge.label_probabilities(scores, labels)
        moved = sound & (right < doubt)
        labels = np.where(moved & ~_whole_class(moved, labels), other, labels)
        subgroups, members = find_subgroups(_sorted(sample, labels), g, judge.cells.numeric)
        sound &= ~np.isin(sample.index, members)
        sound |= _whole_class(~sound, labels)
        bars = learn_cells(model, _sorted(sample.take(sound), labels[sound]), slack)
        without_codes = model.transforms.of_codes()
        bars = bars._replace(common=common_answers(without_codes.forward(sample.values)))
        return checks._replace(bars=bars, subgroups=subgroups, piles=piles)


def stretches(judge: Judge, held: HeldOut, values: Floats) -> Floats:
    """How many times further each row of the sample is, in squared distance, once held out."""
    seen = judge.distances(values, np.isnan(values), slack=False).min(axis=0)
    return np.fmax(np.nan_to_num(held.distances.min(axis=0) / seen, posinf=1.0), 1)


def _plain_slips(model: Model, values: Floats) -> Mask:
    """The rows that have a cell which is surely a slip."""
    if model.limits is None or (ends := model.limits.ends) is None:
        return np.zeros(len(values), dtype=bool)
    return row_counts((values < ends[0]) | (values > ends[1])) > 0


def _whole_class(marked: Mask, labels: Ints) -> Mask:
    """The rows of the classes in which every row is marked."""
    return (np.bincount(labels, ~marked) == 0)[labels]


def _sorted(rows: Block, labels: Ints) -> Block:
    return Block(rows.values, labels, None, rows.index).take(np.argsort(labels, kind="stable"))


def _worth(model: Model, slack: Floats) -> Floats:
    """The share of each shaping column's variance, given the others, that is not slack."""
    scatter, worth = model.scorer.normal.with_slack(slack).pooled, np.zeros(len(slack))
    worth[model.shaping] = np.clip(1 - slack * scatter.precisions, 0, 1)[model.shaping]
    return rounded(worth, 3)
