"""Reading the sections of a model file, which is not trusted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.errors import InputError


class Fields:
    """One JSON object. Each reading gives what was asked for, or names the field at fault."""

    def __init__(self, entries: object, name: str = "the file") -> None:
        if not isinstance(entries, Mapping):
            raise InputError(f"{name} is not a section of named fields")
        self.entries: Mapping[str, Any] = entries

    def has(self, key: str) -> bool:
        return self.entries.get(key) is not None

    def value(self, key: str, kind: Any = object) -> Any:
        if key not in self.entries:
            raise InputError(f"it has no {key!r}")
        if not isinstance(self.entries[key], kind):
            raise InputError(f"{key!r} holds the wrong kind of value")
        return self.entries[key]

    def section(self, key: str) -> Fields:
        return Fields(self.value(key), repr(key))

    def sections(self, key: str) -> list[Fields]:
        return [Fields(entry, f"an entry of {key!r}") for entry in self.value(key, list)]

    def array(self, key: str, *shape: int, least: float = -np.inf) -> Floats:
        """Finite numbers of that shape, in which -1 stands for any length."""
        given = self.value(key)
        try:
            array = np.array(given, dtype=float)
        except (TypeError, ValueError, OverflowError):
            array = np.array(np.nan)
        if not array.size and min(shape, default=1) <= 0:
            array = array.reshape([max(length, 0) for length in shape])
        fits = array.ndim == len(shape) and all(
            want in (-1, got) for want, got in zip(shape, array.shape, strict=True)
        )
        if not fits or not np.isfinite(array).all() or (array < least).any():
            raise InputError(
                f"{key!r} does not hold the numbers that its columns and classes call for"
            )
        return array

    def optional(self, key: str, *shape: int, least: float = -np.inf) -> Floats | None:
        return None if self.value(key) is None else self.array(key, *shape, least=least)

    def number(self, key: str, least: float = -np.inf) -> float:
        return float(self.array(key, least=least))

    def positions(self, key: str, count: int, length: int = -1) -> Ints:
        """Whole numbers from 0 up to `count`, such as those of columns or classes."""
        array = self.array(key, length, least=0)
        if (array >= count).any() or (array % 1).any():
            raise InputError(f"{key!r} points past the columns or classes")
        return array.astype(np.intp)
