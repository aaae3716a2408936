"""The search for descriptions of the classes, and for the best blend of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.classes import expansion
from robustda.data.copies import copies
from robustda.model.flexible.candidates import FREEDOM, Candidate, Division
from robustda.model.flexible.screening import Screened
from robustda.model.flexible.splines import Ranked, SplineFit
from robustda.model.flexible.subgroups import Memberships, settled, split
from robustda.model.flexible.trials import Result, Trials
from robustda.model.flexible.views import SampleView

# Besides the level that the data's own noise suggests, this shrinkage is tried.
STRONG_SHRINKAGE = 0.3
# Subgroups are halved at most this often, and while the sums stay within these many operations.
MOST_SPLITS, MOST_OPERATIONS = 4, 1e9
# Subgroups are drawn without each of this many folds. More is steadier, and slower.
FOLDS = 4
# The log likelihood that each halving must gain.
SPLIT_COST = 1.0
# A halving that is this far behind the best ends the search at once.
HOPELESS = 6.0
# The splines' share of a blend before the rows have their say, and the most columns that get them.
SPLINE_SHARE, MOST_SPLINES = 0.4, 100
# A part with less weight than this in the blend is not worth its time.
LEAST_WEIGHT = 0.03
# Where scoring will take long, parts are dropped until this much log loss for each row is lost.
THRIFT = 0.001


class Tried(NamedTuple):
    candidate: Candidate
    result: Result


def best_of(tried: list[Tried]) -> Tried:
    """The lowest total loss. Rounding keeps the first of equals, whatever the columns' units."""
    return min(tried, key=lambda t: round(t.result.total, 6))


class Blend(NamedTuple):
    """Candidates and splines, the weight of each in turn, and their summed held-out scores.

    The first candidate is the best one of the columns themselves.
    """

    candidates: list[Candidate]
    splines: SplineFit | None
    weights: Floats
    log_densities: Floats


class ShapeSearch:
    """Tries descriptions of a screened sample, and scores each on the rows that are not gross.

    Attributes
    ----------
    right
        The chance that each row's label is right, by which it is weighed in every fit.
    unit
        A row's weight, so that the weights add up to the rows that are not copies.
    """

    def __init__(self, sample: Block, counts: Floats, screened: Screened) -> None:
        sets, labels = copies(sample), sample.labels
        self.copies = np.ones(len(sample)) if sets is None else 1.0 * np.bincount(sets)[sets]
        weights = expansion(labels, counts) / self.copies * (screened.weights > 0)
        self.trials = Trials(labels, weights, len(counts))
        self.unit = float(np.mean(1 / self.copies))
        self.right: Floats = np.ones(len(sample))

    def _tried(self, candidates: list[Candidate]) -> list[Tried]:
        results = self.trials.results([candidate.log_densities for candidate in candidates])
        return list(map(Tried, candidates, results))

    def _division(self, view: SampleView, members: Memberships) -> Division:
        return Division(view, members, view.screened.weights * self.right * self.unit, self.copies)

    def plain(self, view: SampleView, quadratic: bool) -> list[Tried]:
        """Linear and perhaps quadratic rules, from the ordinary rows, and with the tails."""
        members, ordinary = view.whole_classes(), view.screened.ordinary
        divisions = [self._division(view, members)]
        if view.screened.weights[~ordinary].any():
            divisions.append(
                Division(view, members, ordinary * self.right * self.unit, self.copies)
            )
        return self._tried(list(self._whole(divisions, (None,) if quadratic else ())))

    @staticmethod
    def _whole(divisions: list[Division], tails: tuple[float | None, ...]) -> Iterator[Candidate]:
        for division in divisions:
            least = division.least_shrinkage()
            for shrinkage in (least, max(STRONG_SHRINKAGE, 2 * least)):
                yield from division.candidates(shrinkage, pooled=True, tails=tails)

    def whole(self, view: SampleView) -> list[Tried]:
        """One component for each class and each clump: the best with own shapes, and with one."""
        tried = self._tried(list(self._whole([self._division(view, view.clumps())], (FREEDOM,))))
        own = [t for t in tried if t.candidate.borrowed is not None]
        return [best_of(own), best_of([t for t in tried if t.candidate.borrowed is None])]

    def divided(self, whole: Tried) -> Tried | None:
        """The best of ever finer subgroups, until halving brings nothing more.

        Rows that had a say in where the subgroups lie would flatter them, even when left out of
        their moments. So each fold is scored on subgroups that the other folds drew.
        """
        view, shrinkage = whole.candidate.view, whole.candidate.shrinkage
        # Copies count once here, so that no subgroup is one row many times.
        weights, (n, p) = view.screened.weights * self.right / self.copies, view.values.shape
        folds = view.folds(FOLDS)
        # The other folds stand in for the held-out one, so that subgroups have their true sizes.
        drawing = [weights * (folds != fold) * FOLDS / (FOLDS - 1) for fold in range(FOLDS)]
        drawn, totals = [view.clumps()] * FOLDS, [whole.result.total]
        found: list[tuple[Tried, Memberships]] = []
        for splits in range(1, MOST_SPLITS + 1):
            if 2 * sum(map(len, drawn[0])) * p * p * (n + 10 * p) > MOST_OPERATIONS:
                break
            halved = [
                split(view.values, view.slices, *pair, view.continuous)
                for pair in zip(drawing, drawn, strict=True)
            ]
            if not any(halved):
                break
            drawn = [new or old for new, old in zip(halved, drawn, strict=True)]
            divisions = [self._division(view, members) for members in drawn]
            found.append(
                (best_of(self._tried(Division.crossed(divisions, folds, shrinkage))), drawn[0])
            )
            totals.append(round(found[-1][0].result.total + SPLIT_COST * splits, 6))
            if splits - np.argmin(totals) >= 2 or totals[-1] > min(totals) + HOPELESS:
                break
        if not found:
            return None
        best, members = found[int(np.argmin(totals[1:]))]
        for _ in range(2):
            members = settled(view.values, view.slices, weights, members)
        return Tried(replace(best.candidate, division=self._division(view, members)), best.result)

    def blend(self, wholes: list[list[Tried]], thrifty: bool) -> Blend:
        """Of each view's whole classes and its subgroups, and of splines if a view is of ranks."""
        tried: list[Tried] = []
        for own, pooled in wholes:
            shaped = [own, *filter(None, [self.divided(own)])]
            tried += [*sorted(shaped, key=lambda t: round(t.result.total, 6)), pooled]
        results, splines = [t.result for t in tried], self._splines(tried[-1].candidate.view)
        usual, sizes = (
            [(1 - SPLINE_SHARE) / len(tried)] * len(tried),
            [t.candidate.size for t in tried],
        )
        if splines is not None:
            results += self.trials.results(splines.held_out)
            usual += [SPLINE_SHARE / len(splines.held_out)] * len(splines.held_out)
            sizes += [max(sizes) + 1] * len(splines.held_out)
        scores = np.array([result.scores for result in results])
        weights = self.trials.blended(scores, np.array(usual) / sum(usual))
        if thrifty:
            weights = self._thinned(scores, weights, np.argsort(sizes, kind="stable")[::-1])
        weights *= weights >= min(LEAST_WEIGHT, weights.max())
        sharpness = np.array([result.sharpness for result in results])
        candidates = [t.candidate for t in tried]
        return Blend(candidates, splines, weights * sharpness, np.tensordot(weights, scores, 1))

    def _splines(self, view: SampleView) -> SplineFit | None:
        if view.ranks is None or view.values.shape[1] > MOST_SPLINES:
            return None
        filled, unknown, weights = (
            view.screened.filled,
            view.screened.unknown,
            view.screened.weights,
        )
        sample = Ranked(
            view.ranks.forward(filled), unknown, view.labels, weights * self.right * self.unit
        )
        return SplineFit(sample, len(view.slices), self.copies)

    def _thinned(self, scores: Floats, weights: Floats, order: Ints) -> Floats:
        """Without the parts that the others can make up for, trying the costliest first."""

        def loss(weights: Floats) -> float:
            return self.trials.results([np.tensordot(weights, scores, 1)])[0].total

        allowed = loss(weights) + THRIFT * self.trials.weights.sum()
        for part in order.tolist():
            kept = (weights > 0) & (np.arange(len(weights)) != part)
            if weights[part] and kept.any():
                fewer = np.zeros(len(weights))
                fewer[kept] = self.trials.blended(scores[kept], weights[kept] / weights[kept].sum())
                weights = fewer if loss(fewer) <= allowed else weights
        return weights
