"""A study, with what several sections of its report need."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from robustda.analysis.study import Study
from robustda.analysis.tables.summary import Summary, refit, study_summary
from robustda.core.arrays import Ints
from robustda.model.model import Model
from robustda.model.table import Table
from robustda.report.figures.scene import SUSPECTS, Scene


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
    def rivals(self) -> tuple[Model, Model | None]:
        """The robust and the classical fit."""
        study = self.study
        if study.model is not study.classical:
            return study.model, study.classical
        return refit(study.model, study.data.block, "auto"), study.model
