"""Spectra: each class's band, the rule's weights along it, and odd ones over their class."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from robustda.core.arrays import Floats
from robustda.data.spectra import Axis
from robustda.report.figures.scene import Scene
from robustda.report.figures.style import FAINT, INK, colour, dress, legend

#: The share of a class's spectra that its band holds at each point.
BAND = 0.8
# A band is taken from at most this many rows.
BAND_ROWS = 500


def _band(scene: Scene, axis: Axis, label: int) -> Floats:
    """(3, points): the low edge, the median and the high edge."""
    rows = np.flatnonzero(scene.block.labels == label)
    cells = scene.block.values[rows[:: len(rows) // BAND_ROWS + 1]][:, axis.columns]
    cells = np.sort(np.where(np.isfinite(cells), cells, np.nan), axis=0)
    last = np.maximum(np.isfinite(cells).sum(axis=0) - 1, 0)
    places = np.outer([(1 - BAND) / 2, 0.5, (1 + BAND) / 2], last).round().astype(np.intp)
    return np.take_along_axis(cells, places, axis=0)


def _draw_class(ax: Axes, scene: Scene, axis: Axis, label: int, shaded: bool) -> None:
    low, median, high = _band(scene, axis, label)
    if shaded:
        ax.fill_between(axis.places, low, high, color=colour(label), alpha=0.2, lw=0)
    ax.plot(axis.places, median, color=colour(label), lw=1.1)


def _dress(ax: Axes, axis: Axis, measure: str) -> None:
    ax.set_xlim(axis.places[0], axis.places[-1])
    dress(ax, "Wavelength or wavenumber" if axis.named else "Column", measure)


def _class_keys(scene: Scene) -> list[tuple[Line2D, str]]:
    if scene.many_classes:
        return []
    return [(Line2D([], [], color=colour(k)), name) for k, name in enumerate(scene.names)]


def class_spectra(ax: Axes, scene: Scene, axis: Axis) -> None:
    for label in range(len(scene.names)):
        _draw_class(ax, scene, axis, label, shaded=not scene.many_classes)
    _dress(ax, axis, "As measured")
    legend(ax, _class_keys(scene))


def weights(ax: Axes, scene: Scene, axis: Axis) -> None:
    """The log odds that one standard deviation at each point adds."""
    model, functions = scene.model, scene.model.functions
    assert functions is not None
    pulls = (functions.coefficients * np.sqrt(model.moments.pooled.variances))[:, axis.columns]
    ax.axhline(0, color=FAINT, lw=0.8)
    if len(pulls) == 2:
        ax.plot(axis.places, pulls[1] - pulls[0], color=INK, lw=1)
        legend(ax, [(Line2D([], [], color=INK), f"{scene.names[1]} against {scene.names[0]}")])
    else:
        for label, pull in enumerate(pulls - pulls.mean(axis=0)):
            ax.plot(axis.places, pull, color=colour(label), lw=0.8)
        legend(ax, _class_keys(scene))
    _dress(ax, axis, "Log odds per standard deviation")


def odd_spectrum(ax: Axes, scene: Scene, axis: Axis, row: int, name: str) -> None:
    label = int(scene.block.labels[row])
    _draw_class(ax, scene, axis, label, shaded=True)
    ax.plot(axis.places, scene.block.values[row, axis.columns], color=INK, lw=0.8)
    _dress(ax, axis, "As measured")
    band = Patch(color=colour(label), alpha=0.35, lw=0), scene.names[label]
    legend(ax, [(Line2D([], [], color=INK), name), band])
