"""Figures that show which rows are odd: the distance plot and the class map."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from robustda.analysis.diagnosis.suspects import diagnose
from robustda.core import chi2
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.softmax import log_softmax
from robustda.model.model import Model
from robustda.report.figures.scene import Scene
from robustda.report.figures.style import FAINT, GREY, Span, dress

# The customary cut-off of the distance plot (Rousseeuw and Van Driessen, 1999).
CUTOFF = 0.975
FARNESS_TICKS = (0.5, 0.75, 0.9, 0.99, 0.999)
FAR = 0.99


def _own_distances(scene: Scene, model: Model) -> tuple[Floats, Ints]:
    """The drawn rows' squared distances from their labelled classes, as the tables have them, and
    their numbers of cells."""
    cells = np.count_nonzero(~np.isnan(model.transforms.forward(scene.values)), axis=1)
    found = diagnose(model, scene.values, scene.labels).from_own ** 2
    return np.where(cells > 0, found, np.nan), cells.clip(1)


def distances(ax: Axes, scene: Scene, robust: Model, classical: Model) -> None:
    """Each row's Mahalanobis distance from its class under the two fits."""
    x, y = (np.sqrt(_own_distances(scene, m)[0]) for m in (classical, robust))
    cutoff = np.sqrt(chi2.quantile(CUTOFF, scene.values.shape[1]))
    spans = scene.span(x, [1.4 * cutoff]), scene.span(y, [1.4 * cutoff])
    entries = scene.plot(ax, x, y, spans)
    ax.axline((cutoff, cutoff), slope=1, color=FAINT, lw=0.8, zorder=0)
    ax.axhline(cutoff, color=GREY, lw=0.8, ls="--", zorder=0)
    ax.axvline(cutoff, color=GREY, lw=0.8, ls="--", zorder=0)
    dress(ax, "Classical distance from own class", "Robust distance from own class")
    scene.class_legend(ax, entries)


def class_map(ax: Axes, scene: Scene, among: Mask | None = None) -> None:
    """Farness from the labelled class against the probability of the best other one.

    After Raymaekers, Rousseeuw and Hubert (2022), with farness from the model's calibration.
    """
    from scipy.special import expit, ndtri

    model, own = scene.model, (scene.labels, np.arange(len(scene.labels)))
    farness = 1 - model.checks().tail.p_values(*_own_distances(scene, model))
    scores = log_softmax(model.block_scores(scene.values))
    given = scores[own]
    scores[own] = -np.inf
    other = expit(scores.max(axis=0) - given)

    def position(shares: Floats) -> Floats:
        # The half-normal quantile, which spreads out the far rows and keeps zero in sight.
        return ndtri((1 + shares) / 2)

    spans = Span(0, float(position(np.array(0.9998)))), Span(0, 1)
    entries = scene.plot(ax, position(farness).clip(max=10), other, spans, among)
    ax.axhspan(0.5, spans[1].limits[1], color=FAINT, alpha=0.25, lw=0, zorder=0)
    ax.axvline(float(position(np.array(FAR))), color=GREY, lw=0.8, ls="--", zorder=0)
    ticks = (0, *FARNESS_TICKS)
    ax.set_xticks(position(np.array(ticks)), [f"{tick:g}" for tick in ticks])
    dress(ax, "Farness from the labelled class", "Probability of another class")
    scene.class_legend(ax, entries)
