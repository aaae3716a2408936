"""What `predict --by` writes: a line for each specimen."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from robustda.analysis.drift import Tally, warn_of_drift
from robustda.analysis.specimens import replicate_sums, specimen_answers, specimen_codes, summed
from robustda.core.arrays import Floats
from robustda.errors import InputError, warn
from robustda.files.columns.parsing import as_text
from robustda.files.new_rows import Batch, NewRows
from robustda.model.model import Model
from robustda.text.spelling import tidy_label
from robustda.text.words import counted


def specimen_columns(model: Model, rows: NewRows, level: float) -> dict[str, Any]:
    """The rows were read with the column of specimens as their only copy."""
    if not rows.count:
        raise InputError(f"{rows.source.name} has no rows.")
    names, sums, tallies = zip(*rows.map(partial(_batch, model, level, rows.count)), strict=True)
    codes, specimens = specimen_codes([name for part in names for name in part])
    answers = specimen_answers(model, summed(np.vstack(sums), codes))
    warn_of_drift(model, sum(tallies, Tally()))
    if count := int(answers["disagree"].sum()):
        warn(f"The replicates of {counted(count, 'specimen')} disagree: see the column votes.")
    heading = rows.headings[0] + "_input" * (rows.headings[0] in answers)
    answers["answer"] = answers["answer"].astype(str)
    return {
        name: pl.Series(np.asarray(own).tolist())
        for name, own in ({heading: specimens} | answers).items()
    }


def _batch(model: Model, level: float, whole: int, batch: Batch) -> tuple[list[Any], Floats, Tally]:
    names = [tidy_label(name or "") or None for name in as_text(batch.columns[0]).to_list()]
    codes, specimens = specimen_codes(names)
    return (
        specimens,
        replicate_sums(model, batch.values, codes, level),
        Tally.of(model, batch.values, whole),
    )
