"""What `robustda fit` does, from Python."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from robustda.analysis.validation.hit_ratios import Validation
from robustda.errors import notify
from robustda.estimators.base import Discriminant
from robustda.estimators.loading import estimator_of
from robustda.output import PathLike, check_outputs
from robustda.report.result import Report
from robustda.studies.protocol import StudyProtocol
from robustda.studies.running import open_study, specification
from robustda.studies.study_file import read_protocol, write_protocol


@dataclass(frozen=True, eq=False, repr=False)
class StudyReport(Report):
    """What `run_study` gives: a `Report`, with the rule and the results behind it.

    Attributes
    ----------
    model : Discriminant
        The fitted estimator.
    validation, test : Validation
        The results on held-out rows, and on the test rows or None.
    suspects : pandas.DataFrame
        The rows to check, worst first, with the columns to fill in for `corrections`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
    >>> run_study(data="iris.csv", target="target", method="classical").model
    FisherLDA()
    """

    protocol: StudyProtocol

    @cached_property
    def model(self) -> Discriminant:
        return estimator_of(self.study.model)

    @property
    def validation(self) -> Validation:
        return self.study.validation

    @property
    def test(self) -> Validation | None:
        return self.study.test

    @property
    def suspects(self) -> pd.DataFrame:
        return pd.DataFrame(self.study.suspects_sheet())

    def save(self, path: PathLike) -> None:
        """Write the page, the workbook or the study file.

        Parameters
        ----------
        path : str or path-like
            Ending in .html, .xlsx or .toml.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
        >>> run_study(data="iris.csv", target="target", method="classical").save("iris.toml")
        """
        check_outputs([path], self.protocol.files())
        if Path(path).suffix.lower() == ".toml":
            write_protocol(self.protocol, path)
        else:
            super().save(path)


def run_study(path: PathLike | None = None, **settings: Any) -> StudyReport:
    """Fit and validate a rule on a table in a file, as `robustda fit` does.

    Parameters
    ----------
    path : str or path-like, optional
        A study file.
    **settings
        The flags of `robustda fit`, such as `data`, `target` and `test_where`, with values as in a
        study file. They override the file's.

    Returns
    -------
    StudyReport

    Raises
    ------
    InputError
        If a setting is unknown or of the wrong kind, or an input cannot be used.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
    >>> run_study(data="iris.csv", target="target", method="classical").validation.hit_ratio
    98.0
    """
    if isinstance(costs := settings.get("costs"), dict):
        settings["costs"] = {
            ":".join(map(str, pair)) if isinstance(pair, tuple) else pair: cost
            for pair, cost in costs.items()
        }
    protocol, notices = read_protocol(path, settings)
    notify(notices)
    study, _ = open_study(protocol, specification(protocol, None, other_form=True))
    return StudyReport(study, protocol)
