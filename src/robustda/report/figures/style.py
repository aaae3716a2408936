"""Colours, users' text, and the margin at which wild values sit."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from robustda.core.arrays import Floats, Ints, Mask
from robustda.text.names import told_apart
from robustda.text.terminal import width

# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness. Their yellow
# is too faint on white. Seven colours by six shapes tell 42 classes apart, in grey print too.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555")
SHAPES = ("o", "s", "^", "D", "v", "P")
INK, GREY, FAINT = "#1c2330", "#6b7280", "#c9ced6"
# A value is wild beyond this many median deviations from its class (5.4 standard ones). Normal data
# never get there; a smaller number pushes real tails to the margin.
FENCE = 8.0
# The share of an axis that is kept free at each end, for the values that are beyond it.
MARGIN = 0.06
# Matplotlib's own font has no Chinese, Japanese or Korean. These come with common systems.
FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Hiragino Sans",
    "PingFang SC",
    "Arial Unicode MS",
    "Droid Sans Fallback",
)


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def shape(k: int) -> str:
    return SHAPES[k % len(SHAPES)]


def short(names: Sequence[object], most: int = 22) -> list[str]:
    return told_apart(names, most)


@cache
def _fallbacks() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in FALLBACK_FONTS if name in installed]


def literal(*texts: str) -> dict[str, Any]:
    """Text properties that show users' text as it is: no mathematics, and no missing glyphs."""
    properties: dict[str, Any] = {"parse_math": False, "usetex": False}
    if not all(text.isascii() for text in texts):
        properties["fontfamily"] = [*rcParams["font.family"], *_fallbacks()]
    return properties


def dress(ax: Axes, x: str, y: str) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(x, **literal(x))
    ax.set_ylabel(y, **literal(y))


def key(marker: str, face: str, edge: str = "none", size: float = 5) -> Line2D:
    return Line2D([], [], ls="", marker=marker, ms=size, mfc=face, mec=edge)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **placing: Any) -> None:
    """By default in rows above the axes, where it hides nothing."""
    if not entries:
        return
    # Widths are in characters, and a key takes as much as five.
    widths = [width(text) + 5 for _, text in entries]
    room = ax.bbox.width * 72 / ax.figure.dpi / (0.42 * rcParams["font.size"])
    ncols = len(entries) if sum(widths) <= room else max(int(room // max(widths)), 1)
    above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": ncols}
    box = ax.legend(
        [handle for handle, _ in entries],
        ["-"] * len(entries),  # Matplotlib would drop a label that starts with an underscore.
        frameon=False,
        fontsize="small",
        handletextpad=0.4,
        handlelength=1.3,
        columnspacing=1.2,
        borderaxespad=0.2,
        **(placing or above),
    )
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **literal(label))


class Span(NamedTuple):
    """The range of an axis's ordinary values."""

    low: float
    high: float

    @staticmethod
    def of(values: Floats, groups: Ints, also: Sequence[float] | Floats = ()) -> Span:
        """That of the values which are not wild within their group, and of those `also` wanted."""
        ends = [float(value) for value in also if np.isfinite(value)]
        order = np.argsort(groups, kind="stable")
        parts = np.split(values[order], np.flatnonzero(np.diff(groups[order])) + 1)
        parts = [kept for part in parts if len(kept := part[np.isfinite(part)])]
        steps = [np.abs(part - np.median(part)) for part in parts]
        pooled = np.concatenate([*steps, [0.0]])
        usual = np.median(pooled[pooled > 0]) if pooled.any() else 0.0
        for part, step in zip(parts, steps, strict=True):
            own = np.median(step) if len(step) > 8 else 0.0
            inside = part[step <= FENCE * max(own, usual)]
            ends += [inside.min(), inside.max()] if len(inside) else []
        low, high = min(ends, default=0.0), max(ends, default=0.0)
        pad = 0.0 if high - low > 1e-9 * abs(high) else max(abs(high), 1.0) / 2
        return Span(low - pad, high + pad)

    @property
    def limits(self) -> tuple[float, float]:
        room = MARGIN * (self.high - self.low)
        return self.low - room, self.high + room

    def place(self, values: Floats) -> tuple[Floats, Mask]:
        """The values with the wild ones moved to the margin, and which those are."""
        room = 0.7 * MARGIN * (self.high - self.low)
        placed = np.clip(values, self.low - room, self.high + room)
        return placed, (placed != values) & ~np.isnan(values)
