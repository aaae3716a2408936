"""A fitted mixture: its scores and geometry, its fields in the model file, and its description."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np

from robustda.candidates.base import Part, Scorer
from robustda.candidates.clouds import NormalFit
from robustda.core.arrays import Floats, Mask
from robustda.core.densities import Densities
from robustda.core.expression import Cells, Expression
from robustda.core.mixtures.blend import Blend, Member
from robustda.core.mixtures.components import Components
from robustda.core.mixtures.normal_scores import NormalScores
from robustda.core.mixtures.splines import STRETCHES, Splines
from robustda.data.fields import Fields
from robustda.data.saved_scatters import ScatterReader, ScatterWriter
from robustda.errors import InputError
from robustda.text.words import counted


class MixtureScorer(Scorer):
    """The blend's first member is of the columns themselves, and gives the geometry."""

    kind = form = "mixture"
    gist = "a blend of shapes with heavy tails"
    source = "after Hastie and Tibshirani, 1996"

    def __init__(self, fit: NormalFit, blend: Blend) -> None:
        super().__init__(fit)
        self.blend, self._main = blend, blend.members[0].components
        per_column = 3 if blend.splines is None else 3 + STRETCHES
        most = max(len(member.components.owners) for member in blend.members)
        self.width = per_column * len(blend.columns) + most

    def log_densities(self, values: Floats) -> Floats:
        return self.blend.scores(values, None)

    def partial_log_densities(self, values: Floats, blank: Mask) -> Floats:
        return self.blend.scores(self.origin + self.residuals(values, blank), blank)

    def expressed(self, cells: Cells) -> Expression:
        return self.blend.expressed(cells)

    def distances(self, values: Floats, blank: Mask | None = None) -> Floats:
        """From the nearest component of each class."""
        own = self.blend.own
        found = self._main.measure(own(values), None if blank is None else own(blank))[0]
        return np.minimum.reduceat(found, [part.start for part in self._main.slices])

    def with_slack(self, slack: Floats) -> Densities:
        if not slack.any():
            return self
        first, *others = self.blend.members
        first = first._replace(components=self._main.with_slack(slack[self.blend.columns]))
        return MixtureScorer(self.fit, replace(self.blend, members=(first, *others)))

    def parts(self) -> list[Part]:
        """Of the member with subgroups that carries most weight."""
        blend, g = self.blend, len(self.normal.centres)
        divided = [m for m in blend.members if len(m.components.owners) > g and m.weight]
        shaped = [member for member in divided if len(member.components.scatters) > 1]
        if not divided:
            return []
        member, found = max(shaped or divided, key=lambda member: member.weight), []
        for k, own in enumerate(member.components.by_class):
            if len(own.shares) < 2:
                continue
            shares = own.shares[:, None]
            rest = (own.shares @ own.centres - shares * own.centres) / np.maximum(1 - shares, 1e-9)
            variances = np.array([own.scatter_of(j).deviations ** 2 for j in range(len(shares))])
            places = np.tile(self.normal.centres[k], (2, len(shares), 1))
            for place, centres in zip(places, (own.centres, rest), strict=True):
                ranks = blend.ranks if member.ranked else None
                place[:, blend.columns] = centres if ranks is None else ranks.inverse(centres)
            gaps = np.zeros_like(places[0])
            gaps[:, blend.columns] = np.abs(own.centres - rest) / np.sqrt(own.shares @ variances)
            found += [
                Part(k, float(own.shares[j]), places[0, j], places[1, j], gaps[j])
                for j in np.argsort(-own.shares, kind="stable")
            ]
        return found

    def remarks(self) -> list[str]:
        if self.blend.ranks is None:
            return []
        smooth = "" if self.blend.splines is None else ", with splines for what the shapes miss"
        return [f"Part of the blend works on the columns' ranks{smooth}."]

    def methods(self) -> list[str]:
        members = [member for member in self.blend.members if member.weight]
        most = max((np.bincount(member.components.owners).max() for member in members), default=1)
        shapes = sorted(
            "normal" if freedom is None else f"Student's t with {freedom:g} degrees of freedom"
            for freedom in {member.components.freedom for member in members}
        )
        sentences = [
            "In the mixture rule, each class's log density was a weighted sum of those of "
            f"{counted(len(members), 'mixture')}, with at most {counted(most, 'component')} in a "
            f"class ({' or '.join(shapes)})."
        ]
        if ranked := sum(member.ranked for member in members):
            sentences.append(
                f"The variables' normal scores took the place of their values in {ranked} of these."
            )
        if self.blend.splines is not None:
            sentences.append(
                "To this was added a ridge regression of the classes on piecewise linear functions "
                "of the normal scores and on products of such functions (after Hastie, Tibshirani "
                "and Buja, 1994)."
            )
        if self.blend.points is not None:
            sentences.append("Rare levels added their log odds, shrunk by empirical Bayes.")
        sentences.append(
            "The components' covariances were blended with the pooled one (Friedman, 1989), and "
            "the mixtures and their weights were chosen by held-out log loss."
        )
        if parts := self.parts():
            sentences.append(
                f"The subgroups reported are {len(parts):,} components of one of these mixtures."
            )
        return sentences

    def saved(self) -> dict[str, Any]:
        blend = self.blend
        members = [
            {
                "weight": weight,
                "on_normal_scores": ranked,
                "freedom": components.freedom,
                "classes": components.owners,
                "shares": components.shares,
                "centres": components.centres,
                "scatters": ScatterWriter()(components.scatters),
            }
            for weight, components, ranked in blend.members
        ]
        return {
            "columns": blend.columns,
            "members": members,
            "normal_scores": blend.ranks and vars(blend.ranks),
            "splines": blend.splines and vars(blend.splines),
            "points": blend.points,
        }

    @classmethod
    def restored(cls, fields: Fields, fit: NormalFit) -> Self:
        (g, width), ranks, splines = fit.rule.centres.shape, None, None
        columns = fields.positions("columns", width)
        if not len(columns) or (np.diff(columns) <= 0).any():
            raise InputError("the mixture's 'columns' do not rise")
        if fields.has("normal_scores"):
            ranks = normal_scores_from(fields.section("normal_scores"), len(columns))
            if fields.has("splines"):
                splines = _splines(fields.section("splines"), g, len(columns))
        members = tuple(_member(entry, g, len(columns)) for entry in fields.sections("members"))
        if not members or members[0].ranked or (ranks is None and any(m.ranked for m in members)):
            raise InputError("'members' lacks a part")
        points = fields.optional("points", g, width)
        return cls(fit, Blend(columns, members, ranks, splines, points))


def normal_scores_from(fields: Fields, p: int) -> NormalScores:
    knots = fields.array("knots", p, -1)
    if not knots.size or (np.diff(knots) < 0).any():
        raise InputError("'knots' do not rise")
    return NormalScores(knots, fields.array("scores", *knots.shape))


def _splines(fields: Fields, g: int, p: int) -> Splines:
    patterns = fields.array("patterns", -1, STRETCHES * p)
    return Splines(
        fields.array("means", STRETCHES * p),
        fields.array("constants", g),
        fields.array("slopes", g, STRETCHES * p),
        patterns,
        fields.array("products", g, len(patterns), len(patterns)),
    )


def _member(fields: Fields, g: int, p: int) -> Member:
    owners, scatters = fields.positions("classes", g), ScatterReader(p)(fields)
    count = len(owners)
    if (np.diff(owners) < 0).any() or len(set(owners)) < g or len(scatters) not in (1, count):
        raise InputError("a member does not have components for each class in turn")
    components = Components(
        owners,
        fields.array("shares", count, least=1e-300),
        fields.array("centres", count, p),
        scatters,
        None if fields.value("freedom") is None else fields.number("freedom", 1e-3),
    )
    components.at_centres  # noqa: B018 - a matrix that is no covariance fails here, not later
    return Member(fields.number("weight", 0), components, fields.value("on_normal_scores", bool))
