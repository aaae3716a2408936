"""The rows in the rule's own coordinates: the separation plot and the canonical plane."""

from __future__ import annotations

from dataclasses import replace
from textwrap import fill

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from robustda.analysis.explanation.equation import cutoff_between
from robustda.analysis.form import subgroups
from robustda.analysis.tables.effects import closest_pair
from robustda.core import chi2
from robustda.core.arrays import Floats
from robustda.core.blocks import over_slices
from robustda.core.densities import normal_densities
from robustda.core.estimate import Estimate
from robustda.core.rank import regular_estimate
from robustda.core.scatter import DenseScatter
from robustda.core.softmax import softmax
from robustda.model.model import Model
from robustda.report.figures import sureness
from robustda.report.figures.labels import LabelPlacer
from robustda.report.figures.scene import POINTS, Scene
from robustda.report.figures.style import (
    GREY,
    INK,
    Span,
    colour,
    dress,
    key,
    legend,
    literal,
    short,
)

GRID = 120
# Beyond this many classes, regions and names would hide the points.
DRAWN_CLASSES = 60


def pair_scores(model: Model, values: Floats, pair: tuple[int, int]) -> tuple[Floats, float]:
    """Each row's log odds of the second class against the first, and the cut-off between them.

    These are the log odds of the printed rule. A class with no prior is given one, since it has
    no cut-off.
    """
    (a, b), g = pair, len(model.classes)
    cutoff = cutoff_between(model, a, b)
    if not model.priors[[a, b]].all():
        even = replace(model.posteriors, priors=np.full(g, 1 / g))
        model, cutoff = replace(model, posteriors=even), None

    def scored(rows: slice) -> list[Floats]:
        scores = model.block_scores(np.ascontiguousarray(values[rows], dtype=float))
        return [scores[b] - scores[a]]

    parts = over_slices(scored, len(values), values.shape[1] + g)
    return np.concatenate(parts), np.nan if cutoff is None else cutoff


def separation(ax: Axes, scene: Scene, model: Model, pair: tuple[int, int]) -> None:
    """Each of two classes as a histogram of all its scores, over a strip of its points."""
    labels = scene.block.labels
    scores, cutoff = pair_scores(model, scene.block.values, pair)
    among = np.isin(scene.labels, pair)
    span = scene.span(np.where(among, scores[scene.rows], np.nan), [cutoff])
    bins = int(np.clip(2.5 * np.isin(labels, pair).sum() ** 0.45, 12, 70))
    counts = [np.histogram(scores[labels == k], bins, span)[0] for k in pair]
    shares = [count / max(count.sum(), 1) for count in counts]
    tints = dict(zip(pair, map(colour, pair), strict=True))
    if len(set(tints.values())) == 1:
        tints[pair[1]] = colour(pair[1] + 1)
    for lane, (k, share) in enumerate(zip(pair, shares, strict=True)):
        base = 1.32 - lane
        heights = base + 0.6 * share / (np.max(shares) or 1)
        edges = np.linspace(*span, bins + 1)
        ax.stairs(heights, edges, baseline=base, fill=True, color=tints[k], alpha=0.45, lw=0)
    jitter = np.random.default_rng(0).uniform(0.04, 0.26, len(among))
    lanes = jitter + (scene.labels == pair[0])
    entries = scene.plot(
        ax, scores[scene.rows], lanes, (span, Span(0.05, 1.88)), among, tints.__getitem__
    )
    if np.isfinite(cutoff):
        ax.axvline(cutoff, color=INK, lw=1, ls="--")
        entries.insert(0, (Line2D([], [], color=INK, lw=1, ls="--"), f"cut-off, {cutoff:z.4g}"))
    names = [fill(name, 15) for name in short(model.classes[list(pair)].tolist(), 28)]
    turn = 90 if max(map(len, names)) > 3 else 0
    ax.set_yticks([1.45, 0.45], names, rotation=turn, va="center", ma="center", **literal(*names))
    ax.tick_params(axis="y", length=0)
    first, second = short(model.classes[list(pair)].tolist(), 16)
    dress(ax, f"Log odds of {second} against {first}", "")
    ax.spines["left"].set_visible(False)
    legend(ax, entries)


def tolerance(scene: Scene) -> float:
    """The share of a normal class inside its ellipse. Many wide ellipses would be a tangle."""
    return 0.5 if scene.many_classes else 0.95


def _plane(scene: Scene) -> tuple[Floats, Floats]:
    """Two uncorrelated axes (2, p) of unit pooled variance, and the drawn rows' scores on them.

    Two classes have one canonical axis. The second is then the direction in which the
    standardised columns vary most within classes, given the first.
    """
    model, scatter = scene.model, scene.model.scorer.normal.pooled
    axes = model.canonical.scalings.T[:2]
    if len(axes) == 1:
        second = np.random.default_rng(0).standard_normal(axes.shape) / scatter.deviations
        for _ in range(30):  # The power method, which needs no p x p matrix.
            second = scatter.times(second) / scatter.deviations**2
            second -= np.vdot(scatter.times(second), axes) * axes
            second /= np.sqrt(np.vdot(scatter.times(second), second))
        axes = np.vstack([axes, second])
    return axes, model.centred(*model.as_used(scene.values)) @ axes.T


def canonical_plane(ax: Axes, scene: Scene) -> None:
    """The rows on the first two axes, with each class's centre, ellipse and region."""
    model, estimate = scene.model, scene.model.scorer.normal
    if estimate.centres.shape[1] == 1:
        separation(ax, scene, model, closest_pair(model.separations))
        return
    axes, scores = _plane(scene)
    centres = (estimate.centres - model.canonical.origin) @ axes.T
    scatters = tuple(DenseScatter(scatter.times(axes) @ axes.T) for scatter in estimate.scatters)
    flat = regular_estimate(Estimate(centres, scatters, estimate.counts))
    turn = np.linspace(0, 2 * np.pi, 73)
    circle = np.sqrt(chi2.quantile(tolerance(scene), 2)) * np.c_[np.cos(turn), np.sin(turn)]
    roots = [np.linalg.cholesky(s.times(np.eye(2))) for s in flat.scatters]
    ellipses = centres[:, None] + circle @ np.swapaxes(roots, 1, 2)
    spans = [scene.span(scores[:, j], ellipses[:, :, j].ravel()) for j in (0, 1)]
    entries = scene.plot(ax, scores[:, 0], scores[:, 1], (spans[0], spans[1]))
    if len(centres) <= DRAWN_CLASSES:
        entries = [*_outlines(ax, scene, flat, ellipses, axes, spans), *entries]
        _centres(ax, scene, centres)
    if scene.unknowns:
        count = len(scene.unknowns.values)
        drawn = np.arange(0, count, count // POINTS + 1)
        places = model.centred(*model.as_used(scene.unknowns.values[drawn])) @ axes.T
        numbers = scene.unknowns.rows[drawn].tolist()
        entries.append(sureness.unknowns(ax, places, numbers, spans, drawn))
    shares = 100 * model.canonical.eigenvalues / (model.canonical.eigenvalues.sum() or 1)
    titles = [f"Canonical axis {j + 1} ({s:.1f}% of separation)" for j, s in enumerate(shares)]
    if len(titles) == 1:
        titles = ["Canonical axis", "Main variation within classes"]
    dress(ax, titles[0], titles[1])
    scene.class_legend(ax, entries)


def _outlines(
    ax: Axes, scene: Scene, flat: Estimate, ellipses: Floats, axes: Floats, spans: list[Span]
) -> list[tuple[Artist, str]]:
    """A normal class's ellipse and region, or a mixture's subgroups. Gives their legend."""
    model, centre = scene.model, (key("P", INK), "centre")
    if model.scorer.is_normal:
        _regions(ax, model, flat, spans)
        for k, ellipse in enumerate(ellipses):
            ax.plot(*ellipse.T, color=colour(k), lw=0.9 if scene.many_classes else 1.1, zorder=3)
        return [centre, (Line2D([], [], color=GREY, lw=1), f"{tolerance(scene):.0%} ellipse")]
    found = [] if scene.many_classes else subgroups(model)
    if not found:
        return [centre]
    places = model.centred(*model.as_used(np.array([part.centre for part in found]))) @ axes.T
    tints = [colour(part.label) for part in found]
    ax.scatter(
        places[:, 0],
        places[:, 1],
        70,
        tints,
        marker="X",
        edgecolors=INK,
        linewidths=0.7,
        zorder=4.5,
    )
    return [centre, (key("X", "white", INK, 7), "subgroup")]


def _regions(ax: Axes, model: Model, flat: Estimate, spans: list[Span]) -> None:
    """Where each class would be chosen from these two scores alone."""
    x, y = np.meshgrid(*(np.linspace(*span.limits, GRID) for span in spans))
    merit = normal_densities(flat).log_densities(np.c_[x.ravel(), y.ravel()])
    merit = model.posteriors.scores(merit).clip(-1e300)
    if not model.takes_likeliest:
        risks = model.risks(softmax(merit))
        merit = -np.log((risks - min(risks.min(), 0)).clip(1e-300))
    runner_up, best = np.sort(merit, axis=0)[-2:]
    for k in np.unique(merit.argmax(axis=0)).tolist():
        lead = merit[k] - np.where(merit[k] == best, runner_up, best)
        if lead.max() > 0:
            tint, levels = to_rgba(colour(k), 0.07), [0, 2 * lead.max()]
            region = ax.contourf(x, y, lead.reshape(x.shape), levels, colors=[tint], zorder=0)
            region.set(edgecolor=(GREY, 0.5), linewidth=0.5, antialiased=True, in_layout=False)


def _centres(ax: Axes, scene: Scene, centres: Floats) -> None:
    many = scene.many_classes
    ax.plot(*centres.T, "P", ms=6 if many else 8, mfc=INK, mec="white", mew=0.7, zorder=5)
    labels = LabelPlacer(ax, centres)
    for k, name in enumerate(short(scene.model.classes.tolist(), 12 if many else 22)):
        labels.write(name, centres[k], colour(k))
