"""Choosing the shrinkage and the pooling of normal clouds, by their out-of-fold Brier scores."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.candidates.clouds import CloudRule, Clouds
from robustda.cleaning.core import LEAST_RIDGE
from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.classes import expansion
from robustda.core.softmax import softmax
from robustda.heldout.calibration import Evidence, calibrate
from robustda.methods.shared.correlations import FEW_ROWS, LEAST_SHRINKAGE, Correlations

SHRINKAGES = (0.1, 0.5)
POOLINGS = (1.0, 0.5, 0.2, 0.05, 0.005)
# The standard errors by which a setting must lower the loss to replace the cautious one.
SHRINKAGE_EVIDENCE, POOLING_EVIDENCE = 0.5, 1.0
# Past this many rows per column a covariance is well measured: shrinking it takes ever stronger
# evidence, and pooling is no longer the cautious choice.
PLENTY = 60


class _Setting(NamedTuple):
    shrinkage: float
    pooling: float
    rule: CloudRule
    losses: Floats
    deviance: float


class Tuning:
    """Tries settings on the rows that count in the fit. "auto" stands for one to be chosen."""

    def __init__(
        self, clouds: Clouds, shrinkage: float | str, pooling: float | str, penalty: Floats | None
    ) -> None:
        self._clouds, self._penalty, self._moments = clouds, penalty, clouds.moments
        self._shrinkage, self._pooling = shrinkage, pooling if clouds.moments.quadratic else 1.0
        self._freedom = self._moments.freedom * clouds.folds.worth
        self._columns = clouds.given.shape[1]
        self._rules: dict[tuple[float, float], CloudRule] = {}

    def rough(self) -> CloudRule:
        """With middling settings in the place of those that are to be chosen."""
        pooling = POOLINGS[2] if isinstance(self._pooling, str) else self._pooling
        return self._rule(self._least, pooling)

    @cached_property
    def best(self) -> CloudRule:
        pooling, counts = self._pooling, self._moments.counts * self._clouds.folds.worth
        plenty = PLENTY * self._columns
        # In a table far larger than its sample, the least pooling leaves a large class its own
        # spread and still gives a small one the pooled.
        if isinstance(pooling, str) and counts.max() > max(plenty, len(self._clouds.used)):
            pooling = POOLINGS[-1]
        if isinstance(pooling, str):
            tried = self._tried([(self._least, level) for level in POOLINGS])
            best = min(tried, key=_deviance) if counts.min() > plenty else tried[0]
            best = _better(best, tried, POOLING_EVIDENCE)
            # Among settings that classify alike, the likelihood decides.
            alike = (t for t in tried if np.abs(t.losses - best.losses).sum() <= 0.25)
            pooling = min(alike, key=_deviance).pooling
        if not isinstance(self._shrinkage, str):
            return self._rule(self._least, pooling)
        levels = [self._least, *(level for level in SHRINKAGES if level > self._least)]
        first, *others = self._tried([(level, pooling) for level in levels])
        if self._few_rows:
            others += self._descent(first)
        return _better(
            first, others, SHRINKAGE_EVIDENCE * max(self._freedom / plenty, 1) ** 0.5
        ).rule

    @property
    def _few_rows(self) -> bool:
        return self._freedom <= FEW_ROWS * self._columns

    @cached_property
    def _evidence(self) -> Evidence:
        used, counts = self._clouds.used, self._moments.counts + 1e-9
        weights = used.weights_or_ones * expansion(used.labels, counts, used.weights_or_ones)
        return Evidence.of(used.labels, weights * self._clouds.folds.worth, len(counts))

    @cached_property
    def _correlations(self) -> Correlations:
        rows = Block(self._clouds.used.values, self._evidence.labels, self._evidence.weights)
        # A filled cell keeps to an exact relation only as closely as the cleaning's ridge allows.
        filled = (self._clouds.given != rows.values).any(axis=1).mean()
        return Correlations(self._moments, rows, 2 * LEAST_RIDGE * filled)

    @cached_property
    def _least(self) -> float:
        if isinstance(self._shrinkage, str):
            return self._correlations.least_shrinkage(self._freedom)
        return self._shrinkage

    def _rule(self, shrinkage: float, pooling: float) -> CloudRule:
        if (shrinkage, pooling) not in self._rules:
            self._rules[shrinkage, pooling] = self._clouds.shrunk(shrinkage, pooling, self._penalty)
        return self._rules[shrinkage, pooling]

    def _tried(self, settings: list[tuple[float, float]]) -> list[_Setting]:
        rules, evidence = [self._rule(*setting) for setting in settings], self._evidence
        sets = np.array([rule.filled_log_densities() for rule in rules])
        sets[:, :, evidence.weights == 0] = 0.0
        if self._few_rows or self._moments.quadratic:
            # Such rules differ most in how sure they are, which says nothing of which is right.
            doubts = [-np.expm1(-fit.losses) for fit in calibrate(sets, evidence)]
        else:
            doubts = [1 - evidence.own(softmax(s + evidence.log_shares[:, None])) for s in sets]
        losses = [self._clouds.folds.by_unit(evidence.weights * each**2) for each in doubts]
        deviances = (-evidence.own(sets) @ evidence.weights).tolist()
        found = zip(settings, rules, losses, deviances, strict=True)
        return [_Setting(*setting, rule, loss, total) for setting, rule, loss, total in found]

    def _descent(self, start: _Setting) -> list[_Setting]:
        """Ever less shrinkage, until the loss rises. Spectra differ in faint directions."""
        tried, floor = [start], max(self._correlations.least_eigenvalue, 10 * LEAST_SHRINKAGE)
        while tried[-1].shrinkage > floor:
            tried += self._tried([(tried[-1].shrinkage / 10, start.pooling)])
            if _better(tried[-1], tried[:-1], POOLING_EVIDENCE) is not tried[-1]:
                break
        return tried[1:]


def _deviance(setting: _Setting) -> float:
    return setting.deviance


def _better(cautious: _Setting, others: Sequence[_Setting], errors: float) -> _Setting:
    """The lowest loss among those that beat the cautious choice by that many standard errors."""

    def beats(setting: _Setting) -> bool:
        gains = cautious.losses - setting.losses
        return bool(gains.sum() > errors * np.sqrt(gains @ gains) + 1e-3)

    return min(filter(beats, others), key=lambda s: float(s.losses.sum()), default=cautious)
