"""Plain text that lines up, and that a terminal shows rather than obeys."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections.abc import Container, Sequence

# Control characters, line separators, and the marks that reverse the direction of what follows.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
LONGEST_CELL = 32
LONGEST_LINE = 100


class Printable:
    """A result that shows its own table at the prompt."""

    def __repr__(self) -> str:
        return str(self)


def harmless(text: object) -> str:
    """The text with its control characters spelt out, as in `\\x1b`."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def width(text: str) -> int:
    """The terminal cells that the text takes: two for 漢, none for a combining accent."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return wcswidth(harmless(text))


def clip(text: object, most: int = LONGEST_CELL) -> str:
    """Harmless text of at most that width. The middle goes, since long names differ at the ends."""
    shown = harmless(text)
    if width(shown) <= most:
        return shown
    keep = most - 2
    while width(short := f"{shown[: keep - keep // 2]}..{shown[len(shown) - keep // 2 :]}") > most:
        keep -= 1
    return short


def aligned(rows: Sequence[Sequence[object]], left: int | Container[int] = 1) -> str:
    """An indented table. The first `left` columns, or those listed, are text; the rest numbers."""
    flush = range(left) if isinstance(left, int) else left
    cells = [[harmless(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]

    def padded(j: int, cell: str) -> str:
        space = " " * (widths[j] - width(cell))
        return cell + space if j in flush else space + cell

    return "\n".join("".join(f"  {padded(*cell)}" for cell in enumerate(r)).rstrip() for r in cells)


def line_width() -> int:
    return max(min(shutil.get_terminal_size((LONGEST_LINE, 0)).columns, LONGEST_LINE), 40)


def wrapped(text: str, indent: str = "", hanging: str | None = None) -> str:
    """A harmless paragraph that fits the terminal."""
    return textwrap.fill(
        harmless(text),
        line_width(),
        initial_indent=indent,
        subsequent_indent=indent if hanging is None else hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
