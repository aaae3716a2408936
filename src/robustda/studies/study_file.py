"""A protocol as TOML that a person can edit, with relative paths and the inputs' checksums."""

from __future__ import annotations

import hashlib
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from robustda.errors import InputError
from robustda.output import PathLike, whole_file
from robustda.studies.protocol import INPUTS, StudyProtocol
from robustda.text.words import joined
from robustda.version import __version__

CHECKSUMS = "sha256"
HEADING = (
    f"# A study by robustda {__version__}. To run it again: robustda fit --study FILE\n"
    "# Each key is a flag of robustda fit. Paths start from this file's folder.\n\n"
)


def read_protocol(
    path: PathLike | None, overrides: Mapping[str, Any]
) -> tuple[StudyProtocol, list[str]]:
    """The file's settings under those others, and a notice for each input that has changed."""
    if path is None:
        return StudyProtocol.of(overrides), []
    try:
        saved = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not a study file in TOML: {error}.") from None
    sums, folder = saved.pop(CHECKSUMS, {}), Path(path).resolve().parent
    own = _settings(StudyProtocol.of(saved, os.fspath(path)), lambda p: _from_here(folder, p))
    protocol = StudyProtocol.of(own | dict(overrides))
    notices = [
        f"{joined(protocol.paths(name))} has changed since {path} was saved, so the numbers may "
        "differ from that study's."
        for name in INPUTS
        if name not in overrides and isinstance(sums, dict) and name in sums
        if protocol.paths(name) and _checksum(protocol, name) != sums[name]
    ]
    return protocol, notices


def check_repeatable(protocol: StudyProtocol) -> None:
    if not all(map(_is_file, protocol.files())):
        raise InputError(
            "A study that reads standard input or a pipe cannot be saved. Put the table in a file."
        )


def write_protocol(protocol: StudyProtocol, path: PathLike) -> None:
    check_repeatable(protocol)
    folder = Path(path).resolve().parent
    text = _text(protocol, lambda given: _relative(given, folder))
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def public_text(protocol: StudyProtocol) -> str:
    """For a report, which names no folder outside the working one."""

    def shown(given: str) -> str:
        path = Path(_from_here(Path.cwd(), given))
        return path.name if path.is_absolute() else path.as_posix()

    return _text(protocol, shown)


def _text(protocol: StudyProtocol, moved: Callable[[str], str]) -> str:
    settings = {k.replace("_", "-"): value for k, value in _settings(protocol, moved).items()}
    sums = {name: own for name in INPUTS if (own := _checksum(protocol, name))}
    return HEADING + tomli_w.dumps(settings | {CHECKSUMS: sums})


def _settings(protocol: StudyProtocol, moved: Callable[[str], str]) -> dict[str, Any]:
    """Those that are not the defaults, with each path as `moved` gives it."""
    settings = {k.replace("-", "_"): value for k, value in msgspec.to_builtins(protocol).items()}
    for name in settings.keys() & INPUTS:
        given = settings[name]
        settings[name] = moved(given) if isinstance(given, str) else list(map(moved, given))
    return settings


def _checksum(protocol: StudyProtocol, name: str) -> str | None:
    """Of a file's bytes or, for several, of their checksums. A pipe, once read, has none."""
    files = protocol.files([name])
    if not files or not all(map(_is_file, files)):
        return None
    sums = []
    for file in files:
        with file.open("rb") as stream:
            sums.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return sums[0] if len(sums) == 1 else hashlib.sha256("".join(sums).encode()).hexdigest()


def _is_file(path: Path) -> bool:
    return str(path) != "-" and path.is_file()


def _relative(given: str, folder: Path) -> str:
    path = Path(given).parent.resolve() / Path(given).name
    # On Windows no relative path leads to another drive.
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


def _from_here(folder: Path, given: str) -> str:
    """A path from that folder, as one from the working folder if it lies below that."""
    path, here = Path(os.path.normpath(folder / given)), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
