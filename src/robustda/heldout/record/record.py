"""A rule's track record: summaries of its held-out rows, which hold no row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import block_slices
from robustda.core.softmax import one_against_rest, softmax
from robustda.core.threads import one_blas_thread
from robustda.data.fields import Fields
from robustda.heldout.posteriors import Posteriors
from robustda.heldout.record.curves import CHANCES, OrderedValues, TailCurves
from robustda.heldout.record.members import within_tails
from robustda.heldout.rows import HeldOut

# A class's own distances and those of all classes weigh the same where it has this many rows
# further out. Fewer follows a class's own tail, and also chance.
BORROWED_ROWS = 4.0
# The tail of the log distances is fitted to this share of the rows, and at least this many.
TAIL_SHARE, TAIL_ROWS = 0.1, 10
LIGHTEST_TAIL = 0.05
# A class's odds count as no more than this times its typicality, so that a row far from every
# class gets an empty set. More gives smaller sets where classes overlap, and fewer empty ones.
TYPICALITY_ODDS = 5.0
# Sets aim this many standard errors above their level. More makes a shortfall rarer.
SAFETY = 0.4
# Unless wrong labels are evident, a label counts as wrong under the first chance of being right,
# and only if more than the second share are like it. Hard cases alone do not come to that.
PLAINLY_WRONG, HARD_CASES = 0.15, 0.04
# A row fits no class if it is less typical than this of each.
NO_CLASS = 0.005
# Shares need two tables of classes by classes.
MOST_CLASSES = 200


def log_distances(distances: Floats, cells: Ints, n_columns: int) -> Floats:
    """The logarithms of squared distances, as though every row were complete."""
    if (cells != n_columns).any():
        distances = chi2.equivalent(distances, cells, n_columns)
    return np.log(np.nan_to_num(distances, nan=1e300, neginf=1e300).clip(1e-12, 1e300))


def strangeness(log_odds: Floats, typicality: Floats) -> Floats:
    """How much speaks against a class: that others are likelier, or that the row is far from it."""
    return -np.minimum(log_odds, np.log(TYPICALITY_ODDS * typicality))


@dataclass(frozen=True, eq=False)
class Mixing:
    """How a class's rows spread their probabilities, under equal priors, over all classes.

    Attributes
    ----------
    confusion
        [called, true]: the mean probability. Its inverse turns a row's probabilities into
        unbiased votes for its class.
    variances
        [class, true]: the variance of those votes.
    """

    confusion: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """What new members of each class can be expected to look like.

    Attributes
    ----------
    sizes
        The held-out rows behind each class's summaries.
    cells
        The number of cells that the median row had.
    distances, strangeness
        The distribution of a member's log squared distance, and of its `strangeness`.
    slips
        The share of the rows that had a cell out of range.
    """

    sizes: Floats
    cells: float
    distances: TailCurves
    strangeness: TailCurves
    mixing: Mixing | None
    slips: float

    @staticmethod
    def of(held: HeldOut, posteriors: Posteriors, counts: Floats, n_columns: int) -> TrackRecord:
        with one_blas_thread(), np.errstate(all="ignore"):
            return TrackRecord._of(held, posteriors, counts, n_columns)

    @staticmethod
    def _of(held: HeldOut, posteriors: Posteriors, counts: Floats, n_columns: int) -> TrackRecord:
        g, labels = len(counts), held.labels
        neutral = replace(posteriors, priors=counts / counts.sum())
        own = log_distances(_own(held.distances, labels), held.cells, n_columns)
        own, weights = within_tails(held, np.exp(own), 1.0 - _mislabelled(held))
        weights *= held.worth
        members = [np.flatnonzero((labels == k) & (weights > 0)) for k in range(g)]
        sizes = np.bincount(labels, weights, g).astype(float)
        distances = _distance_curves(_samples(np.log(own), weights, members, sizes), n_columns)
        typicality = np.ones(len(labels))
        for k, rows in enumerate(members):
            typicality[rows] = distances.of_class(k, np.log(own[rows]))
        log_odds = _own_log_odds(held, neutral)
        # A set that is not empty holds the likeliest class, however untypical of it the row is.
        typicality[(log_odds > 0) & (typicality >= NO_CLASS)] = 1.0
        against = strangeness(log_odds, typicality)
        mixing = None
        if g <= MOST_CLASSES:
            best = distances.chances(log_distances(held.distances, held.cells, n_columns)).max(
                axis=0
            )
            scores = neutral.scores(held.log_densities.copy())
            fitting = weights * np.where(best >= NO_CLASS, 1, 1e-6)
            mixing = _mixing(softmax(scores - np.log(counts)[:, None]), fitting, members, sizes)
        curves = _strangeness_curves(_samples(against, weights, members, sizes))
        cells, slips = float(np.median(held.cells)), round(float(held.mended.mean()), 4)
        return TrackRecord(sizes.round(3), cells, distances, curves, mixing, slips)

    def saved(self) -> dict[str, Any]:
        return {
            "sizes": self.sizes,
            "cells": self.cells,
            "distances": self.distances.values,
            "strangeness": self.strangeness.values,
            "mixing": self.mixing and vars(self.mixing),
            "slips": self.slips,
        }

    @staticmethod
    def restored(fields: Fields, g: int) -> TrackRecord:
        mixing = None
        if fields.value("mixing") is not None:
            part = fields.section("mixing")
            mixing = Mixing(*(part.array(k, g, g, least=0) for k in ("confusion", "variances")))
        distances, against = (
            TailCurves.restored(fields, key, g) for key in ("distances", "strangeness")
        )
        sizes, cells = fields.array("sizes", g, least=0), fields.number("cells", 0)
        slips = fields.number("slips", 0) if fields.has("slips") else 0.0
        return TrackRecord(sizes, cells, distances, against, mixing, slips)


def _mislabelled(held: HeldOut) -> Mask:
    """The rows whose labels are doubted, unless they could be just the hard cases."""
    right, noise = held.listing().right(held.labels), held.noise()
    if noise is not None and noise.evident:
        return right < held.listing().doubt
    plain = right < PLAINLY_WRONG
    return plain & (plain.mean() > HARD_CASES)


def _own(values: Floats, labels: Ints) -> Floats:
    return values[labels, np.arange(len(labels))]


def _own_log_odds(held: HeldOut, posteriors: Posteriors) -> Floats:
    """In blocks, since there may be thousands of classes."""
    parts = []
    for rows in block_slices(len(held.labels), len(held.log_densities)):
        scores = posteriors.scores(held.log_densities[:, rows].copy())
        parts.append(_own(one_against_rest(scores), held.labels[rows]))
    return np.concatenate(parts)


def _samples(
    values: Floats, weights: Floats, members: Sequence[Ints], sizes: Floats
) -> list[OrderedValues | None]:
    """Each class's values. The only row of a class cannot be held out, and shows nothing."""
    return [
        OrderedValues.of(values[rows], weights[rows], size) if size > 1 else None
        for rows, size in zip(members, sizes, strict=True)
    ]


def _distance_curves(samples: list[OrderedValues | None], n_columns: int) -> TailCurves:
    """Each class's quantiles, which lean on the shape common to all where its rows are few."""
    known = [sample for sample in samples if sample]
    if not known:
        points = np.log([chi2.quantile(1 - chance, n_columns) for chance in CHANCES])
        return TailCurves.of([points] * len(samples))
    overall = OrderedValues.joined(known).at(0.5)
    places = [
        overall + (s.at(0.5) - overall) * s.size / (s.size + BORROWED_ROWS) if s else overall
        for s in samples
    ]
    pooled = OrderedValues.joined(
        [s.moved(-place) for s, place in zip(samples, places, strict=True) if s]
    )
    tail = min(max(TAIL_SHARE, TAIL_ROWS / pooled.size), 0.5)
    # Hill's estimate: the mean excess of the logarithms is their rise for each unit of log chance.
    excess = pooled.at(tail * np.linspace(0.01, 0.99, 50)).mean() - pooled.at(tail)
    slope = float(np.clip(excess, LIGHTEST_TAIL, 1))
    shape, curves = pooled.extended(CHANCES, slope), []
    for sample, place in zip(samples, places, strict=True):
        curve = place + shape
        if sample:
            seen = np.maximum(CHANCES, 1 / (sample.size + 1))
            beyond = sample.size * np.minimum(seen, 1 - seen)
            gaps = sample.at(seen) - (place + pooled.extended(seen, slope))
            curve += gaps * beyond / (beyond + BORROWED_ROWS)
        curves.append(curve)
    return TailCurves.of(curves)


def _strangeness_curves(samples: list[OrderedValues | None]) -> TailCurves:
    """Each class's own quantiles, as in class-conditional conformal prediction (Vovk, 2012).

    No class is ruled out more readily than by the quantiles of all rows, or by typicality alone.
    Past the strangest row the slope is 1, as it is for odds that are right and for a typicality.
    """
    least = strangeness(np.full(len(CHANCES), np.inf), CHANCES)
    if known := [sample for sample in samples if sample]:
        least = np.maximum(least, OrderedValues.joined(known).extended(CHANCES, 1.0))
    curves = []
    for sample in samples:
        if sample is None:
            curves.append(least - np.log(CHANCES))  # Nothing is known of it, so rule it out warily.
            continue
        margin = np.minimum(SAFETY * np.sqrt((1 - CHANCES) / (CHANCES * sample.size)), 1)
        curves.append(np.maximum(sample.extended(CHANCES / (1 + margin), 1.0), least))
    return TailCurves.of(curves)


def _mixing(even: Floats, weights: Floats, members: Sequence[Ints], sizes: Floats) -> Mixing:
    g = len(members)
    shares = [weights[rows] / weights[rows].sum() for rows in members]
    confusion = np.array(
        [
            even[:, m] @ w if len(m) else np.eye(g)[k]
            for k, (m, w) in enumerate(zip(members, shares, strict=True))
        ]
    ).T
    # The trace keeps classes that are alike invertible, with the huge variances that they deserve.
    inverse = np.linalg.inv(confusion + 1e-9 * np.eye(g))
    variances = np.empty((g, g))
    for k, (rows, share) in enumerate(zip(members, shares, strict=True)):
        truth = np.eye(g)[:, [k]]
        seen = (inverse @ even[:, rows] - truth) ** 2 @ share
        # One imagined row, called anything, keeps a few faultless rows from promising no error.
        variances[:, k] = (sizes[k] * seen + ((inverse - truth) ** 2).mean(axis=1)) / (sizes[k] + 1)
    return Mixing(confusion.round(6), variances.round(6))
