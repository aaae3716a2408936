"""Standard error: notices, errors, and progress once a job has lasted."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TextIO

from robustda.progress import Job, listening
from robustda.text.terminal import clip, harmless, line_width, width

QUIET_SECONDS = 2.0
# How often progress is redrawn in a terminal, and how often a line is added to a log.
TERMINAL_SECONDS, LOG_SECONDS = 0.2, 10.0


class Console:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._said: set[str] = set()
        self._jobs: list[Job] = []
        self._drawn = 0  # the width of the progress line that is on the screen

    def say(self, kind: str, message: object) -> None:
        """Write one line, unless it has been written before."""
        line = f"{kind}: {harmless(message)}\n"
        if line not in self._said:
            self._said.add(line)
            self._write(line)

    @contextmanager
    def watching(self, progress: bool = True) -> Iterator[None]:
        """Show warnings as notices, and the progress of whatever runs meanwhile."""
        finished = threading.Event()
        # A thread of its own, so that one long step does not keep the screen blank.
        clock = threading.Thread(target=self._tick, args=(finished,), daemon=True)
        with warnings.catch_warnings(), listening(self._jobs if progress else None):
            warnings.simplefilter("ignore", FutureWarning)
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *_, **__: self.say("note", message)
            clock.start()
            try:
                yield
            finally:
                finished.set()
                clock.join()
                self._write("")

    def _tick(self, finished: threading.Event) -> None:
        terminal, pause = self._stream.isatty(), QUIET_SECONDS
        while not finished.wait(pause):
            jobs = self._jobs.copy()
            pause = LOG_SECONDS if jobs and not terminal else TERMINAL_SECONDS
            if jobs:
                line = clip(_progress(jobs, terminal), line_width() - 1)
                self._write(line if terminal else f"{line}\n", passing=terminal)

    def _write(self, text: str, passing: bool = False) -> None:
        # A closed log must not stop the work.
        with self._lock, suppress(OSError):
            self._stream.write(f"\r{' ' * self._drawn}\r{text}" if self._drawn else text)
            self._stream.flush()
            self._drawn = width(text) if passing else 0


def _progress(jobs: list[Job], bar: bool) -> str:
    """The innermost job that has lasted, and its time left once a step has shown the pace."""
    from tqdm import tqdm

    now = monotonic()
    job = next((job for job in jobs[::-1] if now - job.started > QUIET_SECONDS), jobs[0])
    form = "{desc}: step {n:,}, {elapsed} so far"
    if job.total:
        form = "{desc}: |{bar:20}| " if bar else "{desc}: "
        form += "{n:,} of {total:,}, {remaining} left" if job.done else "0 of {total:,}"
    return tqdm.format_meter(
        job.done, job.total, now - job.started, None, job.name, True, bar_format=form
    )
