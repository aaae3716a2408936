"""The ensemble: a weighted mean of the probabilities of a mixture, an additive rule and trees."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from robustda.candidates.additive import Additive
from robustda.candidates.base import Candidate, Part, Scorer, Tuned
from robustda.candidates.clouds import NormalFit
from robustda.candidates.mixture import Mixture
from robustda.candidates.normal import Linear
from robustda.candidates.ridge import Ridge
from robustda.candidates.source import Shape, Source
from robustda.candidates.training import Training
from robustda.candidates.trees import Trees
from robustda.cleaning.screen import Reading
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.densities import Densities
from robustda.core.expression import Cells, Expression, lifted, softmax_of
from robustda.core.softmax import softmax
from robustda.data.fields import Fields
from robustda.errors import InputError
from robustda.heldout.calibration import Evidence, gaps_of
from robustda.heldout.grading import graded, mean_weights
from robustda.text.words import joined

# A member with less weight than this is not worth its time. In a table that is larger than its
# sample, nor is one that saves less than this log loss for each row.
LEAST_WEIGHT, THRIFT = 0.04, 0.002
# Trees keep a share for each leaf and class, which is too much past this many classes.
MOST_CLASSES = 50
MEMBERS: list[type[Candidate]] = [Mixture, Ridge, Linear, Additive, Trees]


class Voice(NamedTuple):
    scorer: Scorer
    weight: float
    temperature: float


class Mean(NamedTuple):
    """Of several rules' probabilities, each under these shares of the classes."""

    voices: tuple[Voice, ...]
    log_shares: Floats


class EnsembleScorer(Scorer):
    """Its first member gives the geometry, even if it has no weight."""

    kind = form = "ensemble"
    gist = "a mean of several rules' probabilities"
    source = "after Wolpert, 1992"

    def __init__(self, mean: Mean) -> None:
        self.mean, self._first = mean, mean.voices[0].scorer
        super().__init__(self._first.fit)
        self._voices = [voice for voice in mean.voices if voice.weight]
        self.width = max(voice.scorer.width for voice in mean.voices)

    def log_densities(self, values: Floats) -> Floats:
        return self._averaged([voice.scorer.log_densities(values) for voice in self._voices])

    def partial_log_densities(self, values: Floats, blank: Mask) -> Floats:
        return self._averaged([v.scorer.partial_log_densities(values, blank) for v in self._voices])

    def expressed(self, cells: Cells) -> Expression:
        log_shares = self.mean.log_shares
        chances = (
            softmax_of(scorer.expressed(cells) / temperature + log_shares) * weight
            for scorer, weight, temperature in self._voices
        )
        return sum(chances, lifted(1e-300)).log() - log_shares

    def _averaged(self, sets: list[Floats]) -> Floats:
        tempered = [gaps_of(own) / v.temperature for own, v in zip(sets, self._voices, strict=True)]
        weights = np.array([voice.weight for voice in self._voices])
        return _log_mean(tempered, weights, self.mean.log_shares)

    def distances(self, values: Floats, blank: Mask | None = None) -> Floats:
        return self._first.distances(values, blank)

    def with_slack(self, slack: Floats) -> Densities:
        return self._first.with_slack(slack)

    def parts(self) -> list[Part]:
        return self._first.parts() if self.mean.voices[0].weight else []

    def telling_blanks(self) -> Ints:
        return max((voice.scorer.telling_blanks() for voice in self._voices), key=len)

    def _weights(self) -> str:
        return joined(f"{voice.scorer.form} {voice.weight:.2f}" for voice in self._voices)

    def remarks(self) -> list[str]:
        return [f"Its members' weights are: {self._weights()}."]

    def methods(self) -> list[str]:
        opening = (
            "The probabilities were a weighted mean of those of several rules, each with its own "
            f"temperature. The weights ({self._weights()}) were fitted to held-out observations "
            "(after Wolpert, 1992)."
        )
        return [opening, *(line for voice in self._voices for line in voice.scorer.methods())]

    def saved(self) -> dict[str, Any]:
        members = [
            {"kind": scorer.kind, "weight": weight, "temperature": temperature} | scorer.saved()
            for scorer, weight, temperature in self.mean.voices
        ]
        return {"log_shares": self.mean.log_shares, "members": members}

    @classmethod
    def restored(cls, fields: Fields, fit: NormalFit) -> Self:
        kinds, voices = {each.scorer.kind: each.scorer for each in MEMBERS}, []
        for member in fields.sections("members"):
            if (kind := member.value("kind", str)) not in kinds:
                raise InputError(f"an ensemble has no member of the kind {kind!r}")
            weight, temperature = member.number("weight", 0), member.number("temperature", 1e-300)
            voices.append(Voice(kinds[kind].restored(member, fit), weight, temperature))
        if not any(voice.weight for voice in voices):
            raise InputError("no member of the ensemble has any weight")
        return cls(Mean(tuple(voices), fields.array("log_shares", len(fit.rule.centres))))


def _log_mean(tempered: list[Floats], weights: Floats, log_shares: Floats) -> Floats:
    """The log of the mean probabilities, with the classes' shares taken out again."""
    chances = [softmax(own + log_shares[:, None]) for own in tempered]
    return np.log(np.tensordot(weights, chances, 1) + 1e-300) - log_shares[:, None]


@dataclass(frozen=True, eq=False)
class Ensemble(Candidate):
    """`first` describes the classes' shapes, as richly as the table allows.

    Once it is tuned, `members` has each tuned candidate with its weight and temperature.
    """

    first: Candidate
    additive: Additive | None = None
    trees: Trees | None = None
    members: tuple[tuple[Candidate, float, float], ...] = ()
    scorer = EnsembleScorer
    readings = (Reading.CLUMPS,)

    @classmethod
    def of(cls, shape: Shape) -> Self:
        additive = Additive(shape.random_blanks, drawn=False)
        trees = Trees((), shape.random_blanks) if len(shape.data.classes) <= MOST_CLASSES else None
        if shape.wide:
            return cls(Ridge(), None if shape.very_wide or not trees else additive, trees)
        first = Linear() if Mixture().obstacle(shape, asked=False) else Mixture()
        return cls(first, None if additive.obstacle(shape, asked=False) else additive, trees)

    def suits(self, shape: Shape) -> bool:
        return not shape.very_wide

    def obstacle(self, shape: Shape, asked: bool) -> str | None:
        if self.trees or isinstance(self.first, Mixture):
            return None
        return f"{len(shape.data.classes):,} classes are too many for trees or a shape each"

    def offer_views(self, source: Source, leads: Callable[[Training], bool]) -> None:
        self.first.offer_views(source, leads)

    def rough(self, data: Training) -> Floats:
        return self.first.rough(data)

    def held_out(self, data: Training) -> Floats:
        return self.tuned(data).log_densities

    def tuned(self, data: Training) -> Tuned:
        found, blanks = [self.first.tuned(data)], tuple[int, ...]()
        if self.additive is not None:
            found.append(self.additive.tuned(data))
            blanks = self.additive.telling_blanks(data)
        if self.trees is not None:
            found.append(replace(self.trees, blanks=blanks).tuned(data))
        grades = graded([each.log_densities for each in found], data.evidence)
        tempered = [grade.scores for grade in grades]
        weights = _weights(tempered, data.evidence, data.counts.sum() > 2 * len(data.labels))
        members = tuple(
            (each.candidate, weight, grade.temperature)
            for each, weight, grade in zip(found, weights.tolist(), grades, strict=True)
        )
        mean = _log_mean(tempered, weights, data.evidence.log_shares)
        return Tuned(replace(self, members=members), mean)

    def fit(self, data: Training) -> Scorer:
        voices = (
            Voice(candidate.fit(data), weight, temperature)
            for place, (candidate, weight, temperature) in enumerate(self.members)
            if weight or not place
        )
        return EnsembleScorer(Mean(tuple(voices), data.evidence.log_shares))

    def distances(self, data: Training, scorer: Scorer) -> Floats:
        assert isinstance(scorer, EnsembleScorer)
        return self.members[0][0].distances(data, scorer.mean.voices[0].scorer)


def _weights(tempered: list[Floats], evidence: Evidence, thrifty: bool) -> Floats:
    """Without the members that the others can make up for, trying the costliest first."""

    def among(kept: Mask) -> tuple[Floats, float]:
        weights, own = np.zeros(len(kept)), [tempered[i] for i in np.flatnonzero(kept)]
        weights[kept] = mean_weights(own, evidence)
        mean = _log_mean(own, weights[kept], evidence.log_shares)
        return weights, graded([mean], evidence)[0].total if thrifty else 0.0

    weights, loss = among(np.ones(len(tempered), dtype=bool))
    for member in reversed(range(len(tempered))):
        kept = (weights > 0) & (np.arange(len(weights)) != member)
        if kept.any() and (thrifty or weights[member] < LEAST_WEIGHT):
            fewer, more_loss = among(kept)
            if more_loss <= loss + THRIFT * evidence.weights.sum():
                weights = fewer
    return weights
