"""A study's report as an object, for Python."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustda.analysis.study import Study
from robustda.core.arrays import Ints
from robustda.data.table import Categories, DataColumn, Table
from robustda.errors import InputError
from robustda.output import PathLike
from robustda.report.contents import Contents
from robustda.report.glance import paragraphs
from robustda.report.page import write_report
from robustda.report.workbook import write_workbook
from robustda.text.tables import Finding
from robustda.text.terminal import Printable, wrapped


class _Decoded(NamedTuple):
    table: Table
    rows: Ints


@dataclass(frozen=True, eq=False, repr=False)
class Report(Printable):
    """The findings on a fitted estimator. Print it, show it in a notebook, or save it.

    Attributes
    ----------
    findings : list of (str, str)
        Each answer, with its evidence.
    methods : str
        A paragraph for a paper.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import FisherLDA
    >>> FisherLDA().fit(*load_iris(return_X_y=True)).report().findings[0].answer
    'The classes separate very well.'
    """

    study: Study

    @cached_property
    def _contents(self) -> Contents:
        return Contents(self.study)

    @property
    def findings(self) -> list[Finding]:
        return self._contents.findings

    @property
    def methods(self) -> str:
        return self._contents.methods.paragraph

    def save(self, path: PathLike) -> None:
        """Write the page, or the workbook.

        Parameters
        ----------
        path : str or path-like
            Ending in .html for the page, or in .xlsx for the workbook.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from robustda import FisherLDA
        >>> FisherLDA().fit(*load_iris(return_X_y=True)).report().save("iris.xlsx")
        """
        suffix = Path(path).suffix.lower()
        if suffix in (".html", ".htm"):
            write_report(self.study, path)
        elif suffix == ".xlsx":
            write_workbook(self.study, path, _decoded(self.study))
        else:
            raise InputError(f"Cannot write {path}: end its name in .html or .xlsx.")

    def __str__(self) -> str:
        return "\n\n".join(wrapped(" ".join(finding)) for finding in self.findings)

    def _repr_html_(self) -> str:
        return paragraphs(self.findings)


def _decoded(study: Study) -> _Decoded:
    """The rows as the user gave them."""
    schema, block, source = study.model.schema, study.data.block, study.source
    columns: dict[str, DataColumn] = {}
    for j, feature in enumerate(schema.features):
        cells = block.values[:, schema.owners == j]
        if feature.levels is None:
            columns[feature.name] = cells[:, 0]
        else:
            codes = np.nan_to_num(cells @ np.arange(1, feature.width + 1), nan=-1).astype(np.intp)
            columns[feature.name] = Categories(codes, feature.levels)
    labels = Categories(block.labels, tuple(study.model.classes.tolist()))
    names, values = (*columns, source.target), (*columns.values(), labels)
    if source.identifiers is not None:
        names, values = ("id", *names), (source.identifiers, *values)
    return _Decoded(Table(names, values), source.rows)
