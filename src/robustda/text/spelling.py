"""The ways in which people type one and the same label."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

_INVISIBLE = re.compile("[\0\xad\u200b\u200e\u200f\u2060\ufeff]")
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


def in_any_case(codes: Mapping[str, int]) -> dict[str, int]:
    """The same codes by folded spelling, without those that folding would confuse."""
    folds = Counter(map(fold, codes))
    return {fold(text): code for text, code in codes.items() if folds[fold(text)] == 1}
