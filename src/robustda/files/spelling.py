"""Match columns' names across the ways in which people type them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence

from robustda.errors import InputError
from robustda.text.spelling import fold, tidy
from robustda.text.words import quote, quoted

_FIGURE = re.compile(r"[0-9]{1,9}(?:[.,][0-9]+)?")


def name_key(name: str) -> str:
    """What two spellings of a column's name share. A wavelength may be 400, 400.0 or 400,0."""
    text = fold(tidy(name))
    return repr(float(text.replace(",", "."))) if _FIGURE.fullmatch(text) else text


def find_columns(wanted: Iterable[str], names: Sequence[str], source: str) -> list[str]:
    """Give each wanted name as the file spells it. Letter case counts only where it must."""
    wanted = list(wanted)
    present, claimed = set(names), {tidy(name) for name in wanted}
    folded: dict[str, list[str]] = {}
    if not claimed <= present:
        for name in present - claimed:
            folded.setdefault(name_key(name), []).append(name)
    found, absent = [], []
    for name in map(tidy, wanted):
        matches = [name] if name in present else sorted(folded.get(name_key(name), []))
        if len(matches) > 1:
            raise InputError(
                f"In {source}, {quote(name)} could be any of {quoted(matches)}. "
                "Spell it in the file's letter case."
            )
        found += matches
        absent += [] if matches else [name]
    if absent:
        near = difflib.get_close_matches(absent[0], sorted(present - claimed)[:5000], n=1)
        advice = f"Did you mean {quote(near[0])}?" if near else f"It has {quoted(names)}."
        raise InputError(f"{source} has no column {quoted(absent)}. {advice}")
    return found
