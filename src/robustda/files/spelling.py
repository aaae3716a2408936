"""Match names and labels across the ways in which people type them."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from robustda.errors import InputError
from robustda.text.words import quote, quoted

_INVISIBLE = re.compile("[\0\xad\u200b\u200e\u200f\u2060\ufeff]")
_FIGURE = re.compile(r"[0-9]{1,9}(?:[.,][0-9]+)?")
_WHOLE = re.compile(r"(-?[0-9]+)(?:\.0+|,00?)")


def tidy(text: str) -> str:
    """Remove the differences that cannot be seen: padding, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def tidy_label(label: object) -> str:
    """Also spell 1.0 as 1."""
    text = tidy(str(label))
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def fold(text: str) -> str:
    """Also remove letter case, character width and a closing full stop."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".") or text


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
