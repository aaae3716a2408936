"""A value that is worked out when it is first needed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Deferred(Generic[T]):
    """A pickle holds the value alone, and nothing that it was worked out from."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work, self._value = work, list[T]()

    @staticmethod
    def of(value: T) -> Deferred[T]:
        return Deferred(lambda: value)

    def __call__(self) -> T:
        if not self._value:
            self._value.append(self._work())
        return self._value[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred.of, (self(),)
