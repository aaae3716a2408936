"""Telling the user of a mistake or a doubt. Any other exception is a fault of ours."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_muted: ContextVar[bool] = ContextVar("muted", default=False)


class InputError(ValueError):
    """A mistake in the data or the options. The message names the cause and the remedy.

    Examples
    --------
    >>> from robustda import FisherLDA, InputError
    >>> try:
    ...     FisherLDA().fit([[1.0], [2.0]], ["a", "a"])
    ... except InputError as error:
    ...     print(error)
    The data have only one class, 'a'. A rule needs at least two classes.
    """


@contextmanager
def users_input(opening: str = "") -> Iterator[None]:
    """Around a library's check of what the user passed, whose refusal is the user's mistake."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{opening}{error}") from None


def warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 1) -> None:
    """Warn, unless this thread is inside `muted`."""
    if not _muted.get():
        warnings.warn(message, category, stacklevel=stacklevel + 1)


@contextmanager
def muted() -> Iterator[None]:
    """Hold back our warnings in this thread. Python's own filters belong to the whole process."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


def notify(notices: Iterable[str]) -> None:
    """Python shows each as a warning, and the command line as a note."""
    for notice in notices:
        warn(notice)
