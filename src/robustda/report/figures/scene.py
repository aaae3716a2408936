"""A model with labelled rows, and the choice of the rows that a figure shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from robustda.analysis.unknowns import Classified
from robustda.analysis.validation.held_out_scores import HeldOutScores
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.model.model import Model
from robustda.report.figures.labels import LabelPlacer
from robustda.report.figures.style import INK, Span, colour, key, legend, shape, short
from robustda.text.terminal import clip

# More points than these add ink and bytes, and show nothing new.
POINTS = 1800
SUSPECTS = 200
LEAST_CLASS_POINTS = 25
NUMBERED = 6
LEGEND_CLASSES = 8


class Points(Artist):
    """Draws nothing, but tells the page where rows are, so that pointing at one names it.

    `rows` are positions in the study's data. The rows without a label count down from -1.
    """

    def __init__(self, places: Floats, rows: Ints) -> None:
        super().__init__()
        self.places, self.rows = places, rows
        self.set_in_layout(False)


@dataclass(frozen=True, eq=False)
class Scene:
    """Rows that all have labels.

    Attributes
    ----------
    suspects
        The positions of the rows to ring, worst first, which the legend calls `ringed`.
    numbers
        What the reader calls each row, for the worst to be named.
    unknowns
        Other rows, which have no label.
    """

    model: Model
    block: Block
    suspects: Ints
    numbers: Sequence[object] | Ints | None = None
    ringed: str = "suspect"
    unknowns: Classified | None = None

    @cached_property
    def names(self) -> list[str]:
        return short(self.model.classes.tolist())

    def held_out(self, scores: HeldOutScores) -> Scene:
        """The same rows, each where a rule that had not seen it put it."""
        return replace(self, model=scores.model, block=scores.block, unknowns=None)

    @property
    def many_classes(self) -> bool:
        return len(self.names) > LEGEND_CLASSES

    @cached_property
    def sample(self) -> Ints:
        """A seeded sample of the rows, in proportion, with a floor for rare classes."""
        labels = self.block.labels
        floor = min(LEAST_CLASS_POINTS, POINTS / len(self.names))
        rates = np.maximum(POINTS / len(labels), floor / np.bincount(labels).clip(1))
        return np.flatnonzero(np.random.default_rng(0).random(len(labels)) < rates[labels])

    @cached_property
    def rows(self) -> Ints:
        """The rows that are drawn as points: the worst suspects, worst first, then the sample."""
        return np.r_[self.suspects, np.setdiff1d(self.sample, self.suspects)].astype(np.intp)

    @cached_property
    def values(self) -> Floats:
        return np.asarray(self.block.values[self.rows], dtype=float)

    @cached_property
    def labels(self) -> Ints:
        return self.block.labels[self.rows]

    def span(self, values: Floats, also: Sequence[float] | Floats = ()) -> Span:
        """The ordinary range of a measure of `rows`, judged on the sample, which is unbiased."""
        fair = np.isin(self.rows, self.sample)
        return Span.of(values[fair], self.labels[fair], also)

    def plot(
        self,
        ax: Axes,
        x: Floats,
        y: Floats,
        spans: tuple[Span, Span],
        among: Mask | None = None,
        tint: Callable[[int], str] = colour,
    ) -> list[tuple[Artist, str]]:
        """Draw `rows` by class, with rings on the suspects. Gives more legend entries."""
        (x, wild_x), (y, wild_y) = spans[0].place(x), spans[1].place(y)
        shown = np.isfinite(x + y) & (True if among is None else among)
        wild, crowded = (wild_x | wild_y) & shown, shown.sum() > POINTS / 3
        size, alpha = (2.8, 0.4 if self.many_classes else 0.6) if crowded else (4, 0.8)
        for k in np.unique(self.labels[shown]).tolist():
            own = shown & (self.labels == k)
            tame = own & ~wild
            ax.plot(x[tame], y[tame], shape(k), c=tint(k), ms=size, mew=0, alpha=alpha)
            if (own & wild).any():
                ax.plot(x[own & wild], y[own & wild], "x", c=tint(k), ms=4, mew=1.2)
        ax.add_artist(Points(np.c_[x, y][shown], self.rows[shown]))
        ax.set(xlim=spans[0].limits, ylim=spans[1].limits)
        entries: list[tuple[Artist, str]] = []
        ringed = np.flatnonzero(shown[: len(self.suspects)])
        if len(ringed):
            self._ring(ax, x[ringed], y[ringed], self.rows[ringed])
            entries.append((key("o", "none", INK, 7), self.ringed))
        if wild.any():
            entries.append((key("x", INK, INK, 4), "off the scale"))
        return entries

    def _ring(self, ax: Axes, x: Floats, y: Floats, rows: Ints) -> None:
        size, line = (62, 0.8) if len(rows) < 40 else (34, 0.45)
        rings = ax.scatter(x, y, size, facecolors="none", edgecolors=INK, linewidths=line, zorder=4)
        rings.set_clip_on(False)
        rings.set_in_layout(False)
        if self.numbers is not None:
            places, room = np.c_[x, y], NUMBERED
            labels = LabelPlacer(ax, places)
            for place, row in zip(places[: 3 * NUMBERED], rows, strict=False):
                room -= room and labels.write(clip(self.numbers[row], 12), place)

    def class_legend(self, ax: Axes, more: Sequence[tuple[Artist, str]]) -> None:
        """The classes, if they are few enough to look up, and the other entries."""
        classes = [(key(shape(k), colour(k)), name) for k, name in enumerate(self.names)]
        legend(ax, [*(() if self.many_classes else classes), *more])
