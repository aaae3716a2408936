"""The spellings by which an export knows a column's levels, as `predict` would."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from robustda.data.table import Label
from robustda.text.spelling import tidy_label

_TRUTHS = {"true": "1", "false": "0"}


def spellings(levels: Sequence[Label]) -> tuple[dict[str, int], dict[str, int]]:
    """Each level's number by its text, and by its text in lower case where that leaves no doubt."""
    exact = {str(level): k for k, level in enumerate(levels)}
    for k, text in enumerate(map(tidy_label, levels)):
        others = [text]
        if text.lower() in _TRUTHS:
            others.append(_TRUTHS[text.lower()])  # As a database or a spreadsheet holds it.
        elif text.removeprefix("-").isdecimal():
            others.append(f"{text}.0")
        exact = dict.fromkeys(others, k) | exact
    owners = Counter(text for text, _ in {(text.lower(), k) for text, k in exact.items()})
    return exact, {text.lower(): k for text, k in exact.items() if owners[text.lower()] == 1}
