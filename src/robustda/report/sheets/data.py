"""The Data sheet: the file's rows, each with what the study made of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from robustda.analysis.diagnosis.findings import CAUTION
from robustda.analysis.diagnosis.verdicts import OK, VERDICTS, WRONG_LABEL
from robustda.analysis.study import Study
from robustda.core.arrays import Ints
from robustda.data.table import Categories, DataColumn
from robustda.progress import track
from robustda.report.contents import Contents
from robustda.report.material import Typed
from robustda.text.sheets import Sheet, Tab
from robustda.text.spreadsheet import MOST_COLUMNS, MOST_ROWS
from robustda.text.words import counted

# Each million cells takes some seconds to write and to open. Beyond these, rows are left out.
DATA_CELLS = 2_500_000
# The probabilities of more classes than this would take the room of the rows.
MOST_PROBABILITIES = 100
# A spreadsheet's number for 1 January 1970, from which the model counts days.
EPOCH = 25_569


def tabs(contents: Contents, typed: Typed) -> list[Tab]:
    guide = (
        "The rows as they were read, with suspect cells highlighted. The held-out class and "
        "probabilities are those of a rule that had not seen the row. " + CAUTION
    )
    return [Tab("Data", guide, partial(_data, study=contents.study, typed=typed))]


def _data(sheet: Sheet, study: Study, typed: Typed) -> None:
    """The file's columns, each row's number, what the rule makes of it, and the same held out."""
    classes, diagnosis = study.model.classes.tolist(), study.diagnosis
    added = ["row", "predicted", "verdict", "finding", "held_out_class"]
    if len(classes) <= MOST_PROBABILITIES:
        added += [f"held_out_p_{label}" for label in classes]
    names = typed.table.names[: MOST_COLUMNS - len(added)]
    titles, verdict = [*names, *added], len(names) + added.index("verdict")
    studied = np.full(len(typed.rows), -1)
    studied[typed.rows.searchsorted(study.source.rows)] = np.arange(len(study.source.rows))
    room = min(DATA_CELLS // len(titles), MOST_ROWS - 3)
    sound = (studied < 0) | (diagnosis.verdict[studied] == OK)
    shown = np.sort(np.argsort(sound, kind="stable")[:room])
    sheet.widths([60 if j == verdict + 1 else max(len(t) + 4, 12) for j, t in enumerate(titles)])
    sheet.write(0, 0, titles, "heading")
    sheet.native.freeze_panes(1, 0)
    sheet.native.autofilter(0, 0, len(shown), len(titles) - 1)
    columns = [_cells(study, typed, name, shown, studied[shown]) for name in names]
    marks, held_out = _marks(study, names), _held_out(study, studied[shown])
    dates = [j for j, name in enumerate(names) if name in study.model.source.get("dates", ())]
    unknowns = study.unknowns.columns if study.unknowns else {"row": [], "predicted": []}
    called = dict(zip(unknowns["row"], unknowns["predicted"], strict=True))
    lines = zip(studied[shown].tolist(), typed.rows[shown].tolist(), *columns, strict=True)
    for row, (i, number, *values) in enumerate(track(lines, "Writing rows", len(shown)), 1):
        values.append(number)
        if i >= 0:
            values += [classes[diagnosis.predicted[i]], VERDICTS[diagnosis.verdict[i]]]
            values += [diagnosis.remark(i)]
            values += held_out.get(i, [])
        elif number in called:
            values.append(called[number])
        sheet.write(row, 0, values)
        for j in dates:
            sheet.write(row, j, [values[j]], "date")
        for j in (verdict, *marks[i]) if i in marks else ():
            sheet.write(row, j, [values[j]], "suspect date" if j in dates else "suspect")
    total = sum(study.class_counts.values()) + study.source.unlabelled
    if len(shown) < total or len(names) < len(typed.table.names):
        note = (
            f"This sheet holds {len(shown):,} of {counted(total, 'row')}, with the suspects found, "
            f"and {len(names):,} of {counted(len(typed.table.names), 'column')}."
        )
        sheet.write(len(shown) + 2, 0, [note], "note")


def _held_out(study: Study, wanted: Ints) -> dict[int, list[Any]]:
    """The class and probabilities of those of the rows that were tested."""
    rows = np.intersect1d(study.validation.rows, wanted)
    if len(classes := study.model.classes) > MOST_PROBABILITIES:
        called = classes[study.validation.lead.predicted].tolist()
        return {
            row: [label] for row, label in zip(study.validation.rows.tolist(), called, strict=True)
        }
    probabilities = study.validation.mean_probabilities(rows)
    chosen = study.model.classes[study.model.decide(np.log(probabilities.T.clip(1e-300)))]
    lines = zip(rows.tolist(), chosen.tolist(), probabilities.tolist(), strict=True)
    return {row: [label, *own] for row, label, own in lines}


def _cells(study: Study, typed: Typed, name: str, rows: Ints, studied: Ints) -> list[Any]:
    """A column as typed, but with numbers where the model read numbers."""
    column: DataColumn = typed.table.columns[typed.table.names.index(name)][rows]
    if not isinstance(column, Categories):
        return column.tolist()
    cells = np.array([*column.levels, None], dtype=object)[column.codes]
    schema = study.model.schema
    if name in schema.names and schema.features[j := schema.names.index(name)].levels is None:
        numbers = study.data.block.values[studied, schema.owners.searchsorted(j)]
        if name in study.model.source.get("dates", ()):
            numbers = numbers + EPOCH
        read = (studied >= 0) & np.isfinite(numbers)
        cells[read] = numbers[read]
    return cells.tolist()


def _marks(study: Study, names: Sequence[str]) -> dict[int, list[int]]:
    """The columns to highlight in each suspect row: its bad cells or label."""
    schema, diagnosis = study.model.schema, study.diagnosis
    places = {name: j for j, name in enumerate(names)}
    marked: dict[int, list[str]] = defaultdict(list)
    for cell in diagnosis.cells.tolist():
        row, column = divmod(cell, len(schema.owners))
        marked[row].append(schema.names[schema.owners[column]])
    for row in np.flatnonzero(diagnosis.verdict == WRONG_LABEL).tolist():
        marked[row].append(study.source.target)
    return {
        row: [places[name] for name in marked[row] if name in places]
        for row in np.flatnonzero(diagnosis.verdict).tolist()
    }
