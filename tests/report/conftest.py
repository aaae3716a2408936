from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from sklearn.datasets import load_iris

from robustda.analysis.specification import Provenance, Specification, StudyData
from robustda.analysis.study import Study
from robustda.data.dataset import Dataset
from robustda.data.table import Categories, Table
from robustda.model.recipe import Recipe

matplotlib.use("agg")


@pytest.fixture(scope="session")
def studied():
    """Makes the study of some columns. Gives it with the table as a file would hold it."""

    def column(values):
        if np.asarray(values).dtype.kind == "f":
            return values
        levels, codes = np.unique(values, return_inverse=True)
        return Categories(codes, tuple(levels.tolist()))

    def study(columns, labels, **recipe):
        table, rows = Table(tuple(columns), tuple(map(column, columns.values()))), len(labels)
        rows = np.arange(1, rows + 1)
        source = Provenance(
            rows, rows + 1, "line", "<u>.csv", "class", command="robustda fit '<u>.csv'"
        )
        data = Dataset.of(table, column(labels))
        found = Study(
            StudyData(data, data, source), Specification(Recipe(**recipe), other_form=True)
        )
        whole = Table((*table.names, "class"), (*table.columns, column(labels)))
        return found, SimpleNamespace(table=whole, rows=rows)

    return study


@pytest.fixture(scope="session")
def flowers(studied):
    """Iris under awkward names, with a slip in row 8 and the wrong label in row 21."""
    X, y = load_iris(return_X_y=True)
    X[7, 1] *= 100
    y[20] = 2
    names = ["<b>x</b>", "=1+1", "$a_b$", "漢字"]
    labels = np.array(["</script><i>", "<r>&\x07</r>", r"_$\oops$"])[y]
    return studied(dict(zip(names, X.T, strict=True)), labels)
