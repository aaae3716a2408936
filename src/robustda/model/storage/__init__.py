"""The model file: readable JSON, with no code and no training rows."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from robustda.data.fields import Fields
from robustda.errors import InputError, warn
from robustda.model.disclosure import disclosures
from robustda.model.model import Model
from robustda.model.storage.document import document_of, model_from
from robustda.model.storage.migration import MIGRATIONS
from robustda.output import PathLike, whole_file

FORMAT = "robustda model"
VERSION = 3
# A file that does not name the format this near its start is refused without being read.
GLANCE_BYTES = 2**24
#: The endings of the files that `export` writes.
EXPORTS = (".html", ".htm", ".js", ".mjs", ".sql", ".xlsx")
REMEDY = "Give a file written by save() or by fit --model."


def check_model_name(path: PathLike | None) -> None:
    if path is not None and (ending := Path(path).suffix.lower()) in EXPORTS:
        raise InputError(
            f"A model is saved as JSON, so {path} should end in .json. For a {ending} file use "
            "model.export(path), or robustda export MODEL FILE."
        )


def save_model(model: Model, path: PathLike) -> None:
    check_model_name(path)
    document = {"format": FORMAT, "version": VERSION} | document_of(model)
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(_lines(document))
        file.write("\n")
    for notice in disclosures(model):
        warn(notice, stacklevel=3)


def load_model(path: PathLike) -> Model:
    document = _parsed(path)
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path} was saved by a newer robustda, in format version {version}; this one reads "
            f"up to version {VERSION}. Upgrade robustda."
        )
    try:
        if not isinstance(version, int) or version < 1:
            raise InputError(f"there is no format version {version!r}")
        with np.errstate(divide="raise", invalid="raise"):
            fields = Fields(document)
            for migrated in MIGRATIONS[version - 1 :]:
                fields = migrated(fields)
            return model_from(fields)
    except (InputError, FloatingPointError, np.linalg.LinAlgError) as error:
        raise InputError(f"The model file {path} is damaged: {error}. Save it again.") from None


def _parsed(path: PathLike) -> dict[str, Any]:
    foreign = InputError(f"{path} is not a robustda model file. {REMEDY}")
    with open(path, "rb") as file:
        start = file.read(GLANCE_BYTES)
        if not re.search(rb'"format"\s*:\s*"%b"' % FORMAT.encode(), start):
            raise foreign
        try:
            document = json.loads(start + file.read())
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path} has been cut off or changed: it is not whole JSON ({error}). {REMEDY}"
            ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise foreign
    return document


def _lines(value: Any, indent: str = "") -> Iterator[str]:
    """JSON with a line for each field and each row of a matrix."""
    if isinstance(value, dict) and value:
        brackets, items = "{}", [(f"{json.dumps(key)}: ", item) for key, item in value.items()]
    elif isinstance(value, list | np.ndarray) and len(value) and _nested(value[0]):
        brackets, items = "[]", [("", item) for item in value]
    else:
        yield json.dumps(value, ensure_ascii=False, default=_plain)
        return
    for i, (key, item) in enumerate(items):
        yield f"{',' if i else brackets[0]}\n{indent}  {key}"
        yield from _lines(item, indent + "  ")
    yield f"\n{indent}{brackets[1]}"


def _nested(value: Any) -> bool:
    return isinstance(value, dict | np.ndarray)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"Cannot save {value!r}: labels and levels must be text, numbers or booleans.")
