"""Output files are written whole or not at all, and never over an input."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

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
        if error.filename not in (None, str(scratch)):
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        scratch.unlink(missing_ok=True)
