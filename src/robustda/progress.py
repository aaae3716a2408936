"""Long jobs say how far they are; whoever runs them decides whether to show it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar

T = TypeVar("T")


@dataclass(eq=False)
class Job:
    name: str
    total: int | None
    started: float
    done: int = 0


_running: ContextVar[list[Job] | None] = ContextVar("running", default=None)


@contextmanager
def listening(jobs: list[Job] | None) -> Iterator[None]:
    """Keep the jobs that are under way in this list, outermost first. None hides them."""
    token = _running.set(jobs)
    try:
        yield
    finally:
        _running.reset(token)


def track(steps: Iterable[T], job: str, total: int | None = None) -> Iterator[T]:
    """Yield the steps, and count them for whoever listens."""
    running = _running.get()
    if running is None:
        yield from steps
        return
    if total is None and isinstance(steps, Sized):
        total = len(steps)
    entry = Job(job, total, monotonic())
    running.append(entry)
    try:
        for step in steps:
            yield step
            entry.done += 1
    finally:
        running.remove(entry)
