"""Numbers, lists and plurals as words."""

from __future__ import annotations

from collections.abc import Iterable

from robustda.text.names import told_apart

SHOWN = 8  # Items named in one message: enough to act on, few enough to read.


def joined(items: Iterable[str], most: int = SHOWN, total: int | None = None) -> str:
    """ "a, b and c", or "a, b and 7 more". With `total`, the items are the first of that many."""
    shown = list(items)
    total = total or len(shown)
    if total > min(most, len(shown)):
        shown = shown[: most - 1]
        shown.append(f"{total - len(shown):,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def listed(names: Iterable[object], most: int = SHOWN) -> str:
    every = list(names)
    return joined(told_apart(every[:most]), most, len(every))


def quote(text: object) -> str:
    """A user's text in quotation marks, with its control characters made visible."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quoted(names: Iterable[object]) -> str:
    return joined(map(quote, names))


def first_few(notices: list[str]) -> list[str]:
    """Keep a table of thousands of columns from giving thousands of notices of one kind."""
    kept = 3 * SHOWN
    more = len(notices) - kept
    return notices if more < 2 else [*notices[:kept], f"{more:,} more notices like these."]


def counted(count: float, noun: str) -> str:
    """ "1 row", "1,200 rows", "3 classes"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def figure(value: float | None, digits: int = 1) -> str:
    """A number for a table, or a dash where there is none."""
    if value is None or value != value:
        return "-"
    return f"{value:.{digits}f}" if abs(value) < 1e6 else f"{value:.1e}"


def p_equals(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def percent(share: float, digits: int = 1) -> str:
    """A share as "12.5%", which rounds to neither 0 nor 100 unless it is exactly that."""
    text, step = f"{100 * share:.{digits}f}", 10.0**-digits
    if 0 < share < 1 and float(text) in (0, 100):
        return f"under {step:.{digits}f}%" if share < 0.5 else f"over {100 - step:.{digits}f}%"
    return f"{text}%"
