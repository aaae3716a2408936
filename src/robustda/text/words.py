"""Numbers, lists and plurals as words."""

from __future__ import annotations

from collections.abc import Iterable

from robustda.text.terminal import clip


def listed(names: Iterable[object], most: int = 8) -> str:
    """ "a, b and c", or "a, b and 7 more"."""
    shown = [clip(name) for name in names]
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: float, noun: str) -> str:
    """ "1 row", "1,200 rows", "3 classes"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def figure(value: float | None, digits: int = 1) -> str:
    """A number for a table, or a dash where there is none."""
    if value is None or value != value:
        return "-"
    return f"{value:.{digits}f}" if abs(value) < 1e6 else f"{value:.1e}"
