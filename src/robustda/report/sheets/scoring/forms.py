"""Each form of rule as formulas: from the transformed cells to the classes' scores."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robustda.candidates.base import Mean, Points, Scorer
from robustda.core.arrays import Floats
from robustda.core.mixtures.blend import Blend
from robustda.core.mixtures.components import Components
from robustda.core.mixtures.normal_scores import NormalScores
from robustda.core.mixtures.splines import BENDS, STRETCHES, Splines
from robustda.model.model import Model
from robustda.report.sheets.scoring.grid import Grid, NoRoom, at, span
from robustda.report.sheets.scoring.steps import BOUNDLESS, transformed
from robustda.report.sheets.scoring.trees import voted


class _Row(NamedTuple):
    """The Working columns of the cells: as typed, transformed, and less the `origin` too."""

    grid: Grid
    labels: list[object]
    names: list[str]
    typed: list[int]
    cells: list[int]
    centred: list[int]
    origin: Floats


def class_scores(grid: Grid, model: Model, typed: list[int]) -> list[int]:
    """The Working columns of the log posteriors, up to a constant for each row."""
    labels, names, posteriors = model.classes.tolist(), model.column_names, model.posteriors
    cells = transformed(grid, model, typed)
    # A program that saves fewer digits must not move the origin: offsets can dwarf spreads.
    origin = np.array([float(f"{value:.14g}") for value in model.scorer.origin])
    grid.keep("column", names)
    line = grid.keep("origin, taken off each cell", origin)
    centred = grid.work("centred", names, (f"{at(x)}-{line.at(j)}" for j, x in enumerate(cells)))
    row = _Row(grid, labels, names, typed, cells, centred, origin)
    return _scores(row, model.scorer, posteriors.temperature, posteriors.offsets[:, 0])


def _scores(row: _Row, scorer: Scorer, temperature: float, offsets: Floats) -> list[int]:
    """The log densities over the temperature, plus the offsets."""
    grid, labels, slope = row.grid, row.labels, 1 / temperature
    if (functions := scorer.functions()) is not None:
        offsets = offsets + slope * scorer.log_densities(row.origin[None])[:, 0]
        sums = [
            f"SUMPRODUCT({span(row.centred)},{grid.keep(f'coefficients of {label}', own).whole})"
            for label, own in zip(labels, slope * functions[0], strict=True)
        ]
    elif (blend := scorer.blend()) is not None:
        sums = _blended(row, blend, slope)
    else:
        scale = grid.keep("one over the temperature", [slope]).at(0)
        sums = [f"{scale}*({own})" for own in _log_densities_of(row, scorer)]
    line = grid.keep("each class's constant, with its prior", offsets.clip(-BOUNDLESS))
    return grid.work("score of", labels, (f"{line.at(k)}+{own}" for k, own in enumerate(sums)))


def _log_densities_of(row: _Row, scorer: Scorer) -> list[str]:
    if (points := scorer.points()) is not None:
        return _added(row, points)
    if (voting := scorer.voting()) is not None:
        columns = voting.inputs.columns.tolist()
        cells, names = [row.cells[j] for j in columns], [row.names[j] for j in columns]
        ranks = _normal_scores(row.grid, voting.inputs.ranks, cells, names)
        return voted(row.grid, voting, ranks, row.labels)
    if (mean := scorer.mean()) is not None:
        return _averaged(row, mean)
    raise NoRoom(f"its form, {scorer.form}, has no formulas")


def _added(row: _Row, points: Points) -> list[str]:
    grid, curves, knots = row.grid, points.curves, points.curves.knots
    constants = grid.keep("points at the lowest values", curves.lowest)
    if not len(knots.starts):
        return [constants.at(k) for k in range(len(row.labels))]
    cells, columns = row.typed if points.undone.steps else row.cells, knots.columns[knots.starts]
    low = grid.keep("start of each stretch", knots.values[knots.starts])
    length = grid.keep("its length", np.diff(knots.values)[knots.starts])
    formulas = (
        f"MIN(MAX(({at(cells[j])}-{low.at(i)})/{length.at(i)},0),1)" for i, j in enumerate(columns)
    )
    ramps = span(grid.work("share of a stretch of", (row.names[j] for j in columns), formulas))
    return [
        f"{constants.at(k)}+SUMPRODUCT({ramps},{grid.keep(f'rises of {label}', rises).whole})"
        for k, (label, rises) in enumerate(zip(row.labels, curves.rises, strict=True))
    ]


def _averaged(row: _Row, mean: Mean) -> list[str]:
    grid, voices, chances = row.grid, [voice for voice in mean.voices if voice.weight], []
    weights = grid.keep("weight of each member", [voice.weight for voice in voices])
    for i, (scorer, _, temperature) in enumerate(voices):
        odds = odds_of(grid, _scores(row, scorer, temperature, mean.log_shares), row.labels)
        chances.append([f"{weights.at(i)}*{at(own)}/SUM({span(odds)})" for own in odds])
    shares = grid.keep("log of each class's share", mean.log_shares)
    return [
        f"LN({'+'.join(own)}+1E-300)-{shares.at(k)}"
        for k, own in enumerate(zip(*chances, strict=True))
    ]


def odds_of(grid: Grid, scores: list[int], labels: Sequence[object]) -> list[int]:
    """Against the best class. Some spreadsheets call an underflow an error."""
    gaps = (f"{at(score)}-MAX({span(scores)})" for score in scores)
    return grid.work("odds of", labels, (f"IF({gap}<-700,0,EXP({gap}))" for gap in gaps))


def _blended(row: _Row, blend: Blend, slope: float) -> list[str]:
    """Each class's weighted sum of log densities. A quadratic rule is the plainest blend."""
    grid, labels, _, _, cells, centred, origin = row
    members = [m for m in blend.members if m.weight]
    names, parts = [row.names[j] for j in blend.columns], []
    if blend.points is not None:
        lines = (
            grid.keep(f"points of {k}", slope * own)
            for k, own in zip(labels, blend.points, strict=True)
        )
        at_origin = grid.keep("points at the origin", slope * blend.points @ origin)
        parts.append(
            [
                f"SUMPRODUCT({span(centred)},{line.whole})+{at_origin.at(k)}"
                for k, line in enumerate(lines)
            ]
        )
    if len(names) < len(cells):
        cells, origin = [cells[j] for j in blend.columns], origin[blend.columns]
        centred = grid.work("centred", names, (at(centred[j]) for j in blend.columns))
    ranks = [] if blend.ranks is None else _normal_scores(grid, blend.ranks, cells, names)
    grid.reserve(sum(len(m.components.scatters) for m in members) * len(cells) ** 2, len(cells))
    weights = grid.keep("weight of each mixture", [slope * m.weight for m in members])
    for i, (_, components, ranked) in enumerate(members):
        centres = components.centres if ranked else components.centres - origin
        own = _log_densities(grid, components, centres, ranks if ranked else centred, labels)
        parts.append([f"{weights.at(i)}*{at(column)}" for column in own])
    if blend.splines is not None:
        own = _splines(grid, blend.splines, ranks, names, labels)
        scale = grid.keep("weight of the splines", [slope]).at(0)
        parts.append([f"{scale}*{at(column)}" for column in own])
    return ["+".join(terms) for terms in zip(*parts, strict=True)]


def _splines(
    grid: Grid, splines: Splines, ranks: list[int], names: Sequence[str], labels: Sequence[object]
) -> list[int]:
    means, edges = grid.keep("mean of each stretch", splines.means), [-BOUNDLESS, *BENDS, BOUNDLESS]
    held = [f"MIN(MAX({at(x)},{low}),{high})" for low, high in pairwise(edges) for x in ranks]
    formulas = (f"{formula}-{means.at(j)}" for j, formula in enumerate(held))
    lines = span(grid.work("a stretch of", list(names) * STRETCHES, formulas))

    def summed(label: str, weights: Floats) -> str:
        return f"SUMPRODUCT({lines},{grid.keep(label, weights).whole})"

    constants = grid.keep("constants of the splines", splines.constants)
    formulas_by_class = [
        f"{constants.at(k)}+{summed(f'slopes of {label}', splines.slopes[k])}"
        for k, label in enumerate(labels)
    ]
    if count := len(splines.patterns):
        sums = (summed("a pattern", pattern) for pattern in splines.patterns)
        patterns = span(grid.work("pattern", range(1, count + 1), sums))
        for k, label in enumerate(labels):
            products = grid.keep_matrix(f"products of {label}", splines.products[k])
            formulas_by_class[k] += f"+SUMPRODUCT(MMULT({patterns},{products})*{patterns})"
    return grid.work("splines of", labels, formulas_by_class)


def _normal_scores(
    grid: Grid, ranks: NormalScores, cells: list[int], names: Sequence[str]
) -> list[int]:
    formulas = []
    for name, cell, knots, scores in zip(names, cells, ranks.knots, ranks.scores, strict=True):
        knots, first = np.unique(knots, return_index=True)
        slopes = np.r_[np.diff(scores[first]) / np.diff(knots), 0.0]
        x = grid.keep(f"knots of {name}", knots)
        y, slope = grid.keep("normal scores", scores[first]), grid.keep("slopes", slopes)
        value = f"MAX({at(cell)},{x.at(0)})"
        place = f"MATCH({value},{x.whole},1)"
        x0, y0, rise = (f"INDEX({line.whole},1,{place})" for line in (x, y, slope))
        formulas.append(f"{y0}+{rise}*({value}-{x0})")
    return grid.work("normal score of", names, formulas)


def _log_densities(
    grid: Grid, components: Components, centres: Floats, cells: list[int], labels: Sequence[object]
) -> list[int]:
    """The Working columns of one mixture's log density in each class."""
    p, owners, formulas = len(cells), [labels[k] for k in components.owners], []
    roots = [
        grid.keep_matrix("root of an inverse covariance", scatter.whiten(np.eye(p)))
        for scatter in components.scatters
    ]
    heights = grid.keep("log share, less half the log determinant", components.at_centres)
    if components.freedom is not None:
        freedom = grid.keep("degrees of freedom", [components.freedom]).at(0)
    for j, (owner, centre) in enumerate(zip(owners, centres, strict=True)):
        gaps = f"{span(cells)}-{grid.keep(f'a centre of {owner}', centre).whole}"
        distance = f"SUMPRODUCT(MMULT({gaps},{roots[j % len(roots)]})^2)"
        if components.freedom is not None:
            distance = f"({freedom}+{p})*LN({freedom}+{distance})"
        formulas.append(f"{heights.at(j)}-{distance}/2")
    terms = grid.work("log density of a part of", owners, formulas)
    if len(terms) == len(labels):
        return terms
    return grid.work("log density of", labels, (_log_sum(terms[own]) for own in components.slices))


def _log_sum(terms: list[int]) -> str:
    top = f"MAX({span(terms)})"
    # Gaps under -700 are zeroed before EXP, which could call them an error, and left out after it.
    gaps, counts = f"({span(terms)}-{top})", f"({span(terms)}-{top}>-700)"
    return f"{top}+LN(SUMPRODUCT({counts}*EXP({counts}*{gaps})))"
