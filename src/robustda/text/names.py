"""Shortening users' names so that they can still be told apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, takewhile

from robustda.text.terminal import LONGEST_CELL, clip, harmless, width


def told_apart(names: Iterable[object], most: int = LONGEST_CELL) -> list[str]:
    """Harmless texts of at most that width, which differ wherever the names do."""
    whole = [harmless(name) for name in names]
    short = {name: clip(name, most) for name in whole}
    for alike in _collisions(short):
        short |= _around_their_difference(alike, most)
    for number, name in enumerate(chain(*_collisions(short)), 1):
        short[name] = f"{clip(name, most - len(str(number)) - 2)} #{number}"
    return [short[name] for name in whole]


def _collisions(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, text in short.items():
        groups[text].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _around_their_difference(names: list[str], most: int) -> dict[str, str]:
    """Their common start, cut short, then what follows it."""
    start = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))
    word = max(names[0].rfind(mark, 0, start) for mark in " _-.(") + 1
    start = word if start - word <= most // 4 else start
    head, found = _first(names[0][:start], most // 4), {}
    for name in names:
        rest, room = name[start:], most - width(head) - 2
        found[name] = f"{head}..{rest if width(rest) <= room else _first(rest, room - 2) + '..'}"
    return found


def _first(text: str, cells: int) -> str:
    text = text[: max(cells, 0)]
    while width(text) > max(cells, 0):
        text = text[:-1]
    return text
