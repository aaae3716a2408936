"""The search for descriptions of the classes, and for the best blend of them."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.candidates.mixture.levels import LevelPoints
from robustda.candidates.mixture.shapes import Description, Division, described
from robustda.candidates.mixture.subgroups import Memberships, settled, split
from robustda.candidates.mixture.views import SampleView
from robustda.candidates.training import Training
from robustda.core.arrays import Floats, Ints
from robustda.heldout.folds import Fold
from robustda.heldout.grading import Grade, blend_weights, graded

# Besides the level that the data's own noise suggests, this shrinkage is tried.
STRONG_SHRINKAGE = 0.3
# Subgroups are halved at most this often, and while the sums stay within these many operations.
MOST_SPLITS, MOST_OPERATIONS = 4, 1e9
# The log likelihood that each halving must gain.
SPLIT_COST = 1.0
# The weight of the rare levels' points before the rows have their say.
LEVEL_SHARE = 0.7
# A part with less weight than this in the blend is not worth its time.
LEAST_WEIGHT = 0.03
# Where scoring will take long, parts are dropped until this much log loss for each row is lost.
THRIFT = 0.001


class _Tried(NamedTuple):
    description: Description
    grade: Grade


def _total(tried: _Tried) -> float:
    return tried.grade.total


class Found(NamedTuple):
    """The parts of a blend with their weights, and the sum of their out-of-fold scores.

    Attributes
    ----------
    members
        The first is the best description of the columns themselves.
    levels
        The weight of the rare levels' points.
    """

    members: list[tuple[float, Description]]
    levels: float
    log_densities: Floats


class ShapeSearch:
    """Tries descriptions of a sample. Its rows' weights add up to the independent rows."""

    def __init__(self, data: Training) -> None:
        self._data, self._folds, self._evidence = data, data.folds, data.evidence
        self._weights = data.worths

    def plain_scores(self) -> Floats:
        return min(self._plain, key=_total).description.log_densities

    def blended(self, ranks: bool) -> Found:
        """Of the columns and, with `ranks`, their normal scores. The better get subgroups too."""
        data, tried = self._data, []
        wholes = [self._plain, *([self._whole(SampleView(data, ranked=True))] if ranks else ())]
        best = min((own for own, _ in wholes), key=_total)
        for own, pooled in wholes:
            divided = self._divided(own) if own is best else []
            tried += [*sorted([own, *divided], key=_total), pooled]
        grades = [each.grade for each in tried]
        usual = [1 / len(tried)] * len(tried)
        costs = [len(each.description.division.groups.owners) for each in tried]
        sets, slopes = [grade.scores for grade in grades], [1 / g.temperature for g in grades]
        if len(data.screen.columns) < len(data.schema.owners):
            rows = data.schema, data.screen.columns, data.rows, data.unknown, self._folds.worth
            sets.append(LevelPoints(*rows).held_out(self._folds))
            usual, costs, slopes = [*usual, LEVEL_SHARE], [*costs, 0], [*slopes, 1.0]

        scores = np.array(sets)
        weights = blend_weights(scores, self._evidence, np.array(usual))
        if data.counts.sum() > 2 * len(data.labels):
            weights = self._thinned(scores, weights, np.argsort(costs, kind="stable")[::-1])
        weights *= weights >= min(LEAST_WEIGHT, weights.max())
        shaped, levels = np.split(weights * slopes, [len(tried)])
        members = list(zip(shaped.tolist(), (each.description for each in tried), strict=True))
        return Found(members, float(levels.sum()), np.tensordot(weights, scores, 1))

    @cached_property
    def _plain(self) -> list[_Tried]:
        return self._whole(SampleView(self._data))

    def _graded(self, descriptions: list[Description]) -> list[_Tried]:
        grades = graded([each.log_densities for each in descriptions], self._evidence)
        return list(map(_Tried, descriptions, grades))

    def _division(
        self, view: SampleView, members: Memberships, fold: Fold | None = None
    ) -> Division:
        """A row is taken out of its own subgroup in closed form, but a group must be left out."""
        kept = fold.kept if fold is not None and self._folds.grouped else 1.0
        return Division(view, members, self._weights * kept, self._folds.together)

    def _whole(self, view: SampleView) -> list[_Tried]:
        """One component for each class and each clump: the best with own shapes, and with one."""
        members, folds = view.clumps(), self._folds.quickest
        whole = self._division(view, members)
        divisions = [self._division(view, members, f) for f in folds] if len(folds) > 1 else [whole]
        least, found = whole.least_shrinkage(), []
        for shrinkage in (least, max(STRONG_SHRINKAGE, 2 * least)):
            found += described(whole, divisions, folds, shrinkage, pooled=True)
        tried = self._graded(found)
        own = [each for each in tried if each.description.borrowed is not None]
        pooled = [each for each in tried if each.description.borrowed is None]
        return [min(own, key=_total), min(pooled, key=_total)]

    def _divided(self, whole: _Tried) -> list[_Tried]:
        """The best of ever finer subgroups, if there are any, until halving brings nothing more.

        Rows that had a say in where the subgroups lie would flatter them, even when left out of
        their moments. So each fold is scored on subgroups that the other folds drew.
        """
        view, shrinkage = whole.description.view, whole.description.shrinkage
        folds = self._folds.dealt
        # Copies count once here, so that no subgroup is one row many times.
        weights = (
            self._weights if self._folds.grouped else self._data.weights / self._folds.together
        )
        # The other folds stand in for the held-out one, so that subgroups have their true sizes.
        drawing = [weights * fold.kept / fold.kept.mean() for fold in folds]
        drawn, totals, (n, p) = [view.clumps()] * len(folds), [whole.grade.total], view.values.shape
        found: list[tuple[_Tried, Memberships]] = []
        for splits in range(1, MOST_SPLITS + 1):
            if 2 * sum(map(len, drawn[0])) * p * p * (n + 10 * p) > MOST_OPERATIONS:
                break
            pairs = zip(drawing, drawn, strict=True)
            halved = [split(view.values, view.slices, *pair, view.continuous) for pair in pairs]
            if not any(halved):
                break
            drawn = [new or old for new, old in zip(halved, drawn, strict=True)]
            divisions = [self._division(view, *pair) for pair in zip(drawn, folds, strict=True)]
            tried = self._graded(described(divisions[0], divisions, folds, shrinkage, pooled=False))
            found.append((min(tried, key=_total), drawn[0]))
            totals.append(found[-1][0].grade.total + SPLIT_COST * splits)
            if totals[-1] >= totals[-2]:
                break
        if not found:
            return []
        best, members = found[int(np.argmin(totals[1:]))]
        for _ in range(2):
            members = settled(view.values, view.slices, weights, members)
        return [
            _Tried(replace(best.description, division=self._division(view, members)), best.grade)
        ]

    def _thinned(self, scores: Floats, weights: Floats, order: Ints) -> Floats:
        """Without the parts that the others can make up for, trying the costliest first."""

        def loss(weights: Floats) -> float:
            return graded([np.tensordot(weights, scores, 1)], self._evidence)[0].total

        allowed = loss(weights) + THRIFT * self._evidence.weights.sum()
        for part in order.tolist():
            kept = (weights > 0) & (np.arange(len(weights)) != part)
            if weights[part] and kept.any():
                fewer, usual = np.zeros(len(weights)), weights[kept] / weights[kept].sum()
                fewer[kept] = blend_weights(scores[kept], self._evidence, usual)
                weights = fewer if loss(fewer) <= allowed else weights
        return weights
