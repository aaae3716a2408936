"""A study, with what several sections of its report need."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from robustda.analysis.study import Study, entries
from robustda.analysis.tables.summary import Summary, refit, study_summary, telling_rows
from robustda.core.arrays import Ints
from robustda.data.table import Table
from robustda.model.model import Model
from robustda.report.figures.scene import SUSPECTS, Scene
from robustda.report.parts import Listing
from robustda.text.tables import Column, names


class Typed(Protocol):
    """All the columns of a file as typed, and the data-row number of each row, rising."""

    @property
    def table(self) -> Table: ...

    @property
    def rows(self) -> Ints: ...


@dataclass(frozen=True, eq=False)
class Material:
    study: Study

    @cached_property
    def summary(self) -> Summary:
        return study_summary(self.study)

    @cached_property
    def scene(self) -> Scene:
        """The rows that figures draw. Each point that `Scene.plot` draws can be pointed at."""
        study = self.study
        suspects = study.diagnosis.worst(SUSPECTS)
        return Scene(
            study.model, study.data.block, suspects, study.source.rows, unknowns=study.unknowns
        )

    @cached_property
    def telling_rows(self) -> Ints:
        return telling_rows(self.study.diagnosis, self.study.data.block.labels)

    def row_names(self, rows: Ints) -> tuple[Column, ...]:
        """The stub of a table of those rows: their numbers, and their identifiers if any."""
        source = self.study.source
        numbers = Column("row", source.rows[rows], "text")
        if source.identifiers is None:
            return (numbers,)
        return numbers, names(source.identifier or "id", entries(source.identifiers, rows))

    @cached_property
    def casewise(self) -> Listing:
        table = self.summary.tables["casewise"]
        rows = self.study.source.rows.searchsorted(table.stub[0].values)
        return Listing(replace(table, stub=self.row_names(rows)), rows.tolist())

    @cached_property
    def rivals(self) -> tuple[Model, Model | None]:
        """The robust and the classical fit."""
        study = self.study
        if study.model.settings.declared.robust:
            return study.model, study.classical
        return refit(study.model, study.data.block, "auto"), study.model
