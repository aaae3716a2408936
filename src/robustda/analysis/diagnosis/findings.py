"""What is said once of many rows, beside the list of rows to check."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from robustda.analysis.diagnosis.slips import NONE
from robustda.analysis.diagnosis.verdicts import BAD_CELL, NO_DATA, OK, Diagnosis
from robustda.analysis.study import Study
from robustda.core.arrays import Ints
from robustda.text.terminal import clip
from robustda.text.words import counted, joined, listed

# This many bad cells of one column with the same value, or the same slip, are one finding.
ALIKE = 10
CAUTION = (
    "Check these rows against your records, and correct what is wrong. Do not delete them and "
    "validate again: that takes out the hard cases, and flatters the hit ratio."
)


class Shared(NamedTuple):
    """One finding about those rows of the study."""

    kind: str
    rows: Ints
    text: str
    subgroup: int | None = None

    def record(self, study: Study) -> dict[str, Any]:
        return self._asdict() | {"rows": study.source.rows[self.rows]}


def shared_findings(study: Study) -> list[Shared]:
    kinds = _subgroups, _repeated, _codes, _empty, _set_aside
    return [finding for kind in kinds for finding in kind(study)]


def single_rows(study: Study, findings: list[Shared]) -> Ints:
    """The suspects, surest first, that no shared finding has already named."""
    rows = study.diagnosis.worst()
    named = [f.rows for f in findings if f.kind in ("unit", "repeated", "no_data")]
    return rows[~np.isin(rows, np.concatenate([rows[:0], *named]))]


def _rows(study: Study, rows: Ints) -> str:
    """Such as "23 rows (4, 9 and 31 to 51)"."""
    numbers = np.sort(study.source.rows[rows])
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    parts: list[str] = []
    for run in runs:
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run)
    shown = joined(parts) if len(parts) <= 8 else ", ".join(parts[:6]) + ", ..."
    return f"{counted(len(rows), 'row')} ({shown})"


def _subgroups(study: Study) -> Iterator[Shared]:
    found = study.diagnosis
    for number, group in enumerate(found.subgroups, 1):
        if len(rows := np.flatnonzero(found.subgroup == number - 1)):
            classes = listed(study.model.classes[np.unique(found.labels[rows])].tolist())
            text = f"Subgroup {number}, {_rows(study, rows)} of {classes}: "
            kind = "subgroup" if group.factor is None else "unit"
            yield Shared(kind, rows, text + group.sentence(study.model), number)


def _repeated(study: Study) -> Iterator[Shared]:
    found, names = study.diagnosis, study.model.schema.encoded_names
    left = np.flatnonzero((found.verdict == BAD_CELL) & (found.subgroup < 0))
    for rows in _alike(found, left, found.value):
        name, value = names[found.column[rows[0]]], found.value[rows[0]]
        text = f"{clip(name)} is {value:.10g} in {_rows(study, rows)}: missing-value code?"
        yield Shared("repeated", rows, text)
        left = np.setdiff1d(left, rows)
    left = left[(found.slip[left] != NONE) & (found.other_column[left] < 0)]
    for rows in _alike(found, left, found.slip):
        name = clip(names[found.column[rows[0]]])
        yield Shared("repeated", rows, f"{name} in {_rows(study, rows)}: {found.hint(rows[0])}")


def _alike(found: Diagnosis, rows: Ints, keys: np.ndarray) -> list[Ints]:
    pairs = np.c_[found.column[rows], keys[rows]]
    _, groups, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    return [rows[groups.ravel() == k] for k in np.flatnonzero(counts >= ALIKE)]


def _codes(study: Study) -> Iterator[Shared]:
    found, codes = study.diagnosis, study.model.missing_codes
    names, columns = study.model.schema.encoded_names, np.flatnonzero(found.coded_cells)
    if not len(columns):
        return
    values = sorted({code for j in columns for code in codes[names[j]]})
    cells = joined(f"{clip(names[j])} ({found.coded_cells[j]:,})" for j in columns)
    rows = np.flatnonzero(found.coded >= 0)
    text = (
        f"Missing-value code {joined(f'{value:.10g}' for value in values)}, in "
        f"{counted(len(rows), 'row')}: {cells}. These cells count as blank, so they are not listed."
    )
    yield Shared("missing_code", rows, text)


def _empty(study: Study) -> Iterator[Shared]:
    if len(rows := np.flatnonzero(study.diagnosis.verdict == NO_DATA)):
        yield Shared("no_data", rows, f"No measurement at all: {_rows(study, rows)}.")


def _set_aside(study: Study) -> Iterator[Shared]:
    """Why the fit left out rows that nobody need check."""
    found, aside = study.diagnosis, study.rows_set_aside
    aside = aside[found.verdict[aside] == OK]
    apart = found.subgroup[aside] >= 0
    doubt = ~apart & (found.label_probability[aside] < 0.9)
    reasons = (
        (apart, "as part of a subgroup that is named above"),
        (doubt, "for lying between classes, with too little against the label"),
        (~apart & ~doubt, "for lying in a long tail, with no cell that looks wrong"),
    )
    for chosen, reason in reasons:
        if len(rows := aside[chosen]):
            text = f"Not listed: {_rows(study, rows)} that the fit set aside {reason}."
            yield Shared("set_aside", rows, text)
