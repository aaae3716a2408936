"""Output files are written whole or not at all, and never over an input."""

from __future__ import annotations

import errno
import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from robustda.errors import InputError

PathLike = str | os.PathLike[str]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, paths that cannot be written or would destroy a file."""
    # Standard input may be a file too. Its descriptor is 0.
    places = (0 if os.fspath(path) == "-" else path for path in inputs)
    sources = [os.stat(place) for place in places if os.path.exists(place)]
    seen: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None):
        target = path.resolve()
        if target.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if (path.is_file() or not path.exists()) and not os.access(target.parent, os.W_OK):
            raise InputError(f"Cannot write {path}: you may not write to that folder.")
        if target.is_file() and any(os.path.samestat(target.stat(), other) for other in sources):
            raise InputError(f"Will not write over the input file {path}. Choose another name.")
        if target in seen:
            raise InputError(f"Two outputs are both named {path}. Give each its own name.")
        seen.add(target)


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Give a scratch path to write to, which takes the place of `path` on success."""
    check_outputs([path])
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)  # A pipe or a device must be written to, not replaced.
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".robustda-{os.urandom(6).hex()}{target.suffix}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        if error.filename not in (None, str(scratch), scratch):
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def standard_output() -> Iterator[TextIO]:
    """Give standard output, and flush it. Windows reports a closed pipe as an invalid argument."""
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        raise BrokenPipeError(errno.EPIPE, error.strerror) from error


@contextmanager
def tidy_on_termination() -> Iterator[None]:
    """Make a request to terminate unwind the program, so that scratch files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
