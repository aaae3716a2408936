"""A report is passed on, so it names files but not the folders of the machine that made it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from robustda.analysis.study import Study


def folder_remover(command: str, *paths: str) -> Callable[[str], str]:
    """Takes out of a text the folders of these paths, and of those in the command.

    A path below the working folder gives nothing away, and stays so that the command still runs.
    """
    words = [re.sub(r"^--[\w-]+=", "", word) for word in shlex.split(command)]
    folders = {
        word.removesuffix(os.path.basename(word))
        for word in (given.rstrip(os.sep) for given in (*words, *paths))
        if Path(word).is_absolute() or word.startswith((os.pardir, "~"))
    } - {"", os.sep}

    def without(text: str) -> str:
        for folder in sorted(folders, key=len, reverse=True):
            text = text.replace(folder, "")
        return text

    return without


def public_command(command: str) -> str:
    return shlex.join(map(folder_remover(command), shlex.split(command)))


def without_folders(study: Study) -> Study:
    source, test = study.source, study.test
    without, files = folder_remover(source.command, source.name, *source.inputs), source.file_names
    source = replace(
        source,
        name=without(source.name),
        description=without(source.description),
        notices=tuple(map(without, source.notices)),
        command=public_command(source.command),
        file_names=files and replace(files, levels=tuple(without(str(f)) for f in files.levels)),
    )
    study.robustness, study.before_after  # noqa: B018 - the costly parts are worked out once, for all copies
    return study.renamed(source, "" if test is None else without(test.description))
