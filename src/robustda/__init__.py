"""Discriminant analysis that stays right on dirty data.

Names are imported on first use, so that the command line does not wait for scikit-learn.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robustda.version import __version__ as __version__

if TYPE_CHECKING:
    from robustda import methods, plots
    from robustda.analysis.simulation.experiment import simulate
    from robustda.analysis.simulation.scenarios import Scenario
    from robustda.errors import InputError
    from robustda.estimators.classical import FisherLDA, ReweightedLDA
    from robustda.estimators.cohort import evaluate
    from robustda.estimators.evaluation import compare, rank_columns, select_columns, validate
    from robustda.estimators.flexible import RobustDA
    from robustda.estimators.loading import load
    from robustda.estimators.robust import RobustLDA, RobustQDA
    from robustda.estimators.study import run_study
    from robustda.files.read_table import read_table
    from robustda.model.model import ImpossibleCellsWarning

_HOMES = {
    "FisherLDA": "estimators.classical",
    "ReweightedLDA": "estimators.classical",
    "RobustDA": "estimators.flexible",
    "RobustLDA": "estimators.robust",
    "RobustQDA": "estimators.robust",
    "load": "estimators.loading",
    "run_study": "estimators.study",
    "validate": "estimators.evaluation",
    "evaluate": "estimators.cohort",
    "compare": "estimators.evaluation",
    "rank_columns": "estimators.evaluation",
    "select_columns": "estimators.evaluation",
    "simulate": "analysis.simulation.experiment",
    "Scenario": "analysis.simulation.scenarios",
    "InputError": "errors",
    "read_table": "files.read_table",
    "ImpossibleCellsWarning": "model.model",
}

__all__ = [
    "FisherLDA",
    "ImpossibleCellsWarning",
    "InputError",
    "ReweightedLDA",
    "RobustDA",
    "RobustLDA",
    "RobustQDA",
    "Scenario",
    "compare",
    "evaluate",
    "load",
    "methods",
    "plots",
    "rank_columns",
    "read_table",
    "run_study",
    "select_columns",
    "simulate",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name in ("methods", "plots"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
