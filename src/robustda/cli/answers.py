"""The columns that `predict` and `fit --predictions` add to the rows of a file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from robustda.analysis.diagnosis.suspects import diagnose
from robustda.analysis.diagnosis.verdicts import VERDICTS, Diagnosis
from robustda.analysis.drift import Tally, warn_of_drift
from robustda.analysis.explanation.reasons import reasons
from robustda.analysis.new_cases import Assessor, spelt_sets
from robustda.core.arrays import Floats, Ints
from robustda.core.threads import one_blas_thread
from robustda.errors import muted, warn
from robustda.files.new_rows import Batch, NewRows
from robustda.model.model import Model
from robustda.text.words import counted, quoted

if TYPE_CHECKING:
    from robustda.analysis.study import Study

#: Changes the added columns of the rows that follow that many others.
Amend = Callable[[dict[str, Any], int], None]
#: The input's columns and the added ones; the cells ignored; the empty rows; and what drift needs.
_Answered = tuple[list[pl.Series], dict[str, Any], int, int, Tally]


@dataclass(frozen=True, eq=False)
class Answers:
    """What to say of each row. With a `level` that includes its prediction set.

    Reasons are `towards` one class, if that is given. `watch` looks for drift in the whole table.
    """

    model: Model
    details: bool = False
    level: float | None = None
    explain: bool = False
    towards: int | None = None
    watch: bool = False

    @cached_property
    def _assessor(self) -> Assessor:
        return Assessor(self.model)

    def columns(self, values: Floats, brief: bool = False) -> tuple[dict[str, Any], int]:
        """The columns to add, and the number of cells that the rule ignored.

        `brief` keeps seven digits of the details, since writing them as text is most of the work.
        """
        model, found = self.model, diagnose(self.model, values, every_class=True)
        columns = _called(model, found.predicted, found.probabilities) | _judged(found, slice(None))
        if self.explain:
            decided = map(reasons(model, values, self.towards).decided_by, range(len(values)))
            columns["decided_by"] = pl.Series(list(decided), dtype=pl.String)
        if not self.details and self.level is None:
            return columns, found.left_out
        with muted(), one_blas_thread():
            cases = self._assessor.cases(values)
            if self.details:
                kind = np.float32 if brief else np.float64
                scores = model.transform(values).T.astype(kind, order="C")
                columns |= {f"score_{j}": axis for j, axis in enumerate(scores, 1)}
                columns |= _by_class(model, "distance", np.sqrt(cases.distances).astype(kind))
                columns |= _by_class(model, "typicality", cases.typicality.astype(kind))
            if self.level is not None:
                sets = cases.sets(self.level)
                texts, codes = spelt_sets(sets, model.classes)
                columns["set"] = pl.Series(texts, dtype=pl.String).gather(codes)
                columns["set_size"] = sets.sum(axis=0)
        return columns, found.left_out

    def names(self) -> list[str]:
        return list(self.columns(np.full((1, self.model.n_columns), np.nan))[0])

    def _batch(self, brief: bool, whole: int, batch: Batch) -> _Answered:
        blank = int(np.isnan(batch.values).all(axis=1).sum())
        tally = Tally.of(self.model, batch.values, whole) if self.watch else Tally()
        return batch.columns, *self.columns(batch.values, brief), blank, tally

    def chunks(
        self, rows: NewRows, as_numbers: bool, amend: Amend | None = None
    ) -> Iterator[dict[str, Any]]:
        """The input's columns and then the added ones, batch by batch."""
        names = self.names() + (["held_out"] if amend else [])
        headings = _free_names(rows.headings, names)
        pairs = zip(rows.headings, headings, strict=True)
        if moved := [new for old, new in pairs if old and old != new]:
            warn(f"To make way for the results, input columns are renamed {quoted(moved)}.")
        if not rows.count:
            yield {name: [] for name in (*headings, *names)}
        done = impossible = blank = 0
        job, seen = partial(self._batch, not as_numbers, rows.count), Tally()
        for given, added, left_out, empty, tally in rows.map(job, as_numbers):
            seen += tally
            if amend:
                amend(added, done)
            done += len(added["predicted"])
            impossible, blank = impossible + left_out, blank + empty
            yield dict(zip(headings, given, strict=True)) | added
        warn_of_drift(self.model, seen)
        if impossible:
            cells = counted(impossible, "cell")
            warn(
                f"{cells} that no class could have produced counted in part or as blank: see the "
                "verdicts."
            )
        if blank:
            rows_of = counted(blank, "row")
            warn(f"{rows_of} had no value to go on, and got the classes' prior probabilities.")


def held_out_answers(study: Study) -> Amend:
    """Give the validated rows their held-out answers, and the verdicts that know their labels."""
    model, tested = study.model, np.unique(study.validation.rows)
    tested = tested[np.argsort(study.source.rows[tested])]
    numbers = study.source.rows[tested] - 1

    def amend(columns: dict[str, Any], start: int) -> None:
        n = len(columns["predicted"])
        here = slice(*numbers.searchsorted([start, start + n]))
        places, rows = numbers[here] - start, tested[here]
        probabilities = study.validation.mean_probabilities(rows)
        known = _called(model, model.decide(np.log(probabilities.T + 1e-300)), probabilities)
        known |= _judged(study.diagnosis, rows)
        # The other columns would flatter a row that the model has seen.
        picks = np.arange(n)
        picks[places] = n + np.arange(len(places))
        for name, cells in columns.items():
            series = pl.Series(cells)
            new = pl.Series(known[name]) if name in known else series.clear(len(places))
            columns[name] = pl.concat([series, new]).gather(picks)
        columns["held_out"] = picks >= n

    return amend


def _called(model: Model, predicted: Ints, probabilities: Floats) -> dict[str, Any]:
    labels = pl.Series(model.classes.tolist()).gather(predicted)
    return {"predicted": labels} | _by_class(model, "p", probabilities.T)


def _judged(found: Diagnosis, rows: slice | Ints) -> dict[str, Any]:
    schema = found.model.schema
    names = pl.Series([*(schema.names[owner] for owner in schema.owners), None])
    verdicts = pl.Series(VERDICTS).gather(found.verdict[rows])
    return {"verdict": verdicts, "column": names.gather(found.column[rows])}


def _by_class(model: Model, prefix: str, values: Floats) -> dict[str, Any]:
    labels = model.classes.tolist()
    return {f"{prefix}_{label}": row for label, row in zip(labels, values, strict=True)}


def _free_names(headings: Sequence[str], added: Sequence[str]) -> list[str]:
    """Rename the input's columns that clash, so that `predicted` is always the new prediction."""
    taken, names = set(added), []
    given = set(headings)
    for heading in headings:
        name = heading
        while name in taken or (name != heading and name in given):
            name = f"{name}_input"
        taken.add(name)
        names.append(name)
    return names
