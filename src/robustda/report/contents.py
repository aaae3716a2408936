"""The sections of a report, in order. A new one is a file in `sections/` and a line here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from robustda.analysis.study import Study
from robustda.report.material import Material
from robustda.report.methods_text import Methods, study_methods
from robustda.report.parts import Section
from robustda.report.sections import (
    cases,
    classes,
    columns,
    hits,
    markers,
    measures,
    opening,
    probabilities,
    reading,
    rule,
    spectra,
    statistics,
    suspects,
    unknowns,
)
from robustda.text.tables import Finding

#: Each gives None where it has nothing to say. The findings open the report in this order too.
SECTIONS: tuple[Callable[[Material], Section | None], ...] = (
    opening.section,
    spectra.section,
    markers.overview,
    markers.section,
    rule.section,
    classes.section,
    unknowns.section,
    measures.held_out,
    measures.of_test_rows,
    hits.section,
    probabilities.section,
    columns.section,
    markers.choice,
    suspects.section,
    statistics.section,
    cases.section,
    reading.section,
)


@dataclass(frozen=True, eq=False)
class Contents(Material):
    """The material, with what the sections make of it."""

    @cached_property
    def sections(self) -> list[Section]:
        return [section for make in SECTIONS if (section := make(self)) is not None]

    @property
    def findings(self) -> list[Finding]:
        return [finding for section in self.sections for finding in section.findings]

    @cached_property
    def methods(self) -> Methods:
        return study_methods(self.study, self.sections)


def findings(study: Study) -> list[Finding]:
    return Contents(study).findings
