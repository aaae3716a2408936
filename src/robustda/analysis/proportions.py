"""The classes' shares in a new sample, corrected for the rule's known mistakes.

Under equal priors, the mean probabilities of a sample are its shares times the held-out rows'
confusion table. Solving that for the shares does not need the probabilities to be right.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from robustda.analysis.new_cases import Cases
from robustda.analysis.validation.intervals import wilson
from robustda.core.arrays import Floats, Ints
from robustda.core.softmax import softmax
from robustda.errors import InputError
from robustda.heldout.record.record import MOST_CLASSES, NO_CLASS, Mixing, TrackRecord
from robustda.model.model import Model
from robustda.text.words import counted

# A row with less than this share of the usual cells is a fragment, which the confusion table does
# not describe. Its probabilities are taken at their word.
WHOLE_ENOUGH = 0.85
# The probabilities of fragments that are kept. Past this they are thinned, to bound the memory.
FRAGMENT_CELLS = 2_000_000
WHOLE, FRAGMENT, MISFIT, EMPTY = range(4)
MOST_STEPS = 50
# A share is drawn half way to equality once its variance is this many times that of a blind guess.
# Less helps rules that can hardly tell the classes apart, and blurs what the others find.
HOPELESS = 4.0


class ClassShares(NamedTuple):
    """Each class's share of the rows that were used, and the rows that were not."""

    share: Floats
    low: Floats
    high: Floats
    rows: int
    fit_no_class: int
    blank: int

    @property
    def counts(self) -> dict[str, int]:
        return {"rows": self.rows, "fit_no_class": self.fit_no_class, "blank": self.blank}

    @property
    def left_out(self) -> str:
        """A sentence on the rows that were not shared out, if there are any."""
        reasons = {"fitting no class": self.fit_no_class, "with no value": self.blank}
        parts = [f"{counted(n, 'row')} {reason}" for reason, n in reasons.items() if n]
        return f"Left out of the shares: {' and '.join(parts)}." if parts else ""

    @property
    def notice(self) -> str:
        """A warning, where more rows fit no class than chance would leave, or none is left."""
        expected = NO_CLASS * (self.rows + self.fit_no_class)
        if self.fit_no_class > max(expected + 3 * expected**0.5, 1):
            return f"{self.left_out} The sample may hold slips, or a class that the model lacks."
        return "" if self.rows else self.left_out


def mixing_of(model: Model) -> Mixing:
    if model.record.mixing is None:
        raise InputError(
            f"Shares can be estimated for up to {MOST_CLASSES} classes, and this model has "
            f"{len(model.classes):,}. Group the classes, and fit again."
        )
    return model.record.mixing


def evidence(cases: Cases) -> Floats:
    """(classes + 1, rows): the probabilities under equal priors, and then the row's kind."""
    model = cases.model
    misfit = cases.measured_typicality.max(axis=0) < NO_CLASS
    tests = [cases.cells == 0, misfit, cases.cells < WHOLE_ENOUGH * model.record.cells]
    kinds = np.select(tests, [EMPTY, MISFIT, FRAGMENT], WHOLE)
    return np.vstack([softmax(cases.scores - np.log(model.counts)[:, None]), kinds])


@dataclass(frozen=True, eq=False)
class ShareEvidence:
    """What is kept of the rows of some samples. Those of more rows are added with `+`.

    Attributes
    ----------
    kinds
        (samples, 4): the rows of each kind.
    sums
        (samples, classes): the summed probabilities of the whole rows.
    fragments, owners, weights
        The probabilities of fragments, their samples, and how many rows each stands for.
    """

    kinds: Ints
    sums: Floats
    fragments: Floats
    owners: Ints
    weights: Floats

    @staticmethod
    def of(rows: Floats, samples: Ints | None = None, n_samples: int = 1) -> ShareEvidence:
        """From `evidence` with the rows on the first axis, and the sample that each belongs to."""
        samples = np.zeros(len(rows), np.intp) if samples is None else samples
        chances, kinds = rows[:, :-1], rows[:, -1].astype(np.intp)
        whole, parts = kinds == WHOLE, kinds == FRAGMENT
        return ShareEvidence(
            np.bincount(4 * samples + kinds, minlength=4 * n_samples).reshape(-1, 4),
            np.array([np.bincount(samples, whole * c, n_samples) for c in chances.T], float).T,
            chances[parts],
            samples[parts],
            np.ones(np.count_nonzero(parts)),
        )

    def __add__(self, other: ShareEvidence) -> ShareEvidence:
        fragments = np.concatenate([self.fragments, other.fragments])
        owners, weights = np.r_[self.owners, other.owners], np.r_[self.weights, other.weights]
        if fragments.size > FRAGMENT_CELLS:
            # Every sample keeps up to an equal part of half the room, drawn by weight.
            room = max(FRAGMENT_CELLS / (2 * fragments.shape[1] * len(self.kinds)), 1)
            rates = (weights * room / np.bincount(owners, weights)[owners]).clip(max=1)
            kept = np.random.default_rng(int(weights.sum())).random(len(rates)) < rates
            fragments, owners, weights = fragments[kept], owners[kept], (weights / rates)[kept]
        return ShareEvidence(
            self.kinds + other.kinds, self.sums + other.sums, fragments, owners, weights
        )

    def shares(self, model: Model, level: float, sample: int = 0) -> ClassShares:
        mixing, kinds, own = mixing_of(model), self.kinds[sample].tolist(), self.owners == sample
        counts = kinds[WHOLE] + kinds[FRAGMENT], kinds[MISFIT], kinds[EMPTY]
        fragments, weights = self.fragments[own], self.weights[own]
        if not kinds[WHOLE] + len(fragments):
            share, low, high = np.full((3, len(model.classes)), np.nan)
            return ClassShares(share, low, high, *counts)
        share = _likeliest(np.r_[mixing.confusion, fragments], np.r_[self.sums[sample], weights])
        noise = _noise(model.record, mixing, share, counts[0], fragments, weights)
        low, high = _interval(share, noise, counts[0], level)
        share = _steadied(share, noise)
        return ClassShares(share, np.minimum(low, share), np.maximum(high, share), *counts)


def _steadied(shares: Floats, noise: Floats) -> Floats:
    """Shares drawn towards equality, where their noise nears the spread of a blind guess."""
    g = len(shares)
    trust = 1 / (1 + (noise * g * g * (g + 1) / (g - 1) / HOPELESS) ** 2)
    # Classes that cannot be told apart divide their joint share, and take none from the rest.
    doubt = 1 - trust + 1e-300
    return trust * shares + doubt * (doubt @ shares) / doubt.sum()


def _likeliest(likelihoods: Floats, weights: Floats) -> Floats:
    """The shares that maximise `weights @ log(likelihoods @ shares)`, by Wang's (2007) steps."""
    from scipy.optimize import nnls

    g, seen = likelihoods.shape[1], weights > 1e-12 * weights.sum()
    likelihoods, weights = likelihoods[seen] + 1e-12, weights[seen] / weights.sum()
    shares, target = np.full(g, 1 / g), np.r_[np.zeros(len(weights)), 1]
    for _ in range(MOST_STEPS):
        now = likelihoods @ shares
        slopes = np.sqrt(weights)[:, None] * (likelihoods / now[:, None] - 2)
        aim = nnls(np.r_[slopes, np.ones((1, g))], target, maxiter=100 * g)[0]
        step = aim / aim.sum() - shares
        while weights @ np.log(likelihoods @ (shares + step) / now) < 0 and abs(step).max() > 1e-9:
            step /= 2
        shares = shares + step
        if abs(step).max() <= 1e-9:
            break
    return shares


def _noise(
    record: TrackRecord,
    mixing: Mixing,
    shares: Floats,
    rows: int,
    fragments: Floats,
    weights: Floats,
) -> Floats:
    """The variance that the rule's mistakes, and our doubt of their rates, add to each share."""
    by_row = mixing.variances @ shares
    noise = by_row / rows + mixing.variances @ (shares**2 / np.maximum(record.sizes, 1))
    if not len(fragments):
        return noise
    ratios = fragments / (fragments @ shares + 1e-12)[:, None]
    information = (ratios.T * weights) @ ratios / weights.sum() + 1e-9 * np.eye(len(shares))
    # The inverse information holds the sampling of the classes too, which is added later.
    worth = by_row / np.maximum(np.linalg.inv(information).diagonal() - shares, by_row)
    part = min(weights.sum() / rows, 1)
    return noise / (1 - part + part * worth + 1e-12)


def _interval(shares: Floats, noise: Floats, rows: int, level: float) -> tuple[Floats, Floats]:
    """Wilson's interval for that many rows, with the noise added to each arm in quadrature."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    low, high = (np.hypot(end - shares, z * noise**0.5) for end in wilson(shares, z**2 / rows))
    return (shares - low).clip(0), (shares + high).clip(max=1)
