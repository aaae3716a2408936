"""A rule for those who do not run Python. Each language prints the same `Program`."""

from __future__ import annotations

from pathlib import Path

from robustda.core.expression import Inexpressible
from robustda.errors import InputError, notify
from robustda.model.disclosure import disclosures
from robustda.model.model import Model
from robustda.model.storage import EXPORTS
from robustda.output import PathLike, whole_file
from robustda.text.words import joined

REMEDY = (
    "A calculator (.html) or a module (.js) takes any rule. For a plainer one, fit again with "
    "--form linear or additive, and with --max-columns if the table is very wide."
)


def export_model(model: Model, path: PathLike) -> None:
    """Write the format that the name's ending asks for, and warn of rows that it cannot score."""
    from robustda.export import javascript, spreadsheet, sql

    ending, notices = Path(path).suffix.lower(), list[str]()
    if ending not in EXPORTS:
        raise InputError(f"Cannot export to {path}: its name must end in one of {joined(EXPORTS)}.")
    try:
        with whole_file(path) as scratch:
            if ending == ".xlsx":
                notices = spreadsheet.write_book(model, scratch)
            elif ending == ".sql":
                text, notices = sql.query(model)
                scratch.write_text(text, encoding="utf-8")
            else:
                write = (
                    javascript.page_text if ending.startswith(".htm") else javascript.module_text
                )
                scratch.write_text(write(model), encoding="utf-8")
    except Inexpressible as error:
        raise InputError(
            f"This {model.form} rule cannot be written as {ending}, since {error}. {REMEDY}"
        ) from None
    notify([*notices, *disclosures(model)])
