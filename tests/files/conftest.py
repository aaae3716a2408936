import numpy as np
import pytest
from sklearn.datasets import load_iris

from robustda.files.options import ReadOptions
from robustda.files.training import read_training


class Iris:
    names = ("sl", "sw", "pl", "pw")
    values, _codes = load_iris(return_X_y=True)
    labels = np.array(["setosa", "versicolor", "virginica"])[_codes].tolist()

    def rows(self):
        """The header and the rows, as lists of text."""
        pairs = zip(self.values, self.labels, strict=True)
        return [[*self.names, "class"], *([*(f"{x:g}" for x in row), k] for row, k in pairs)]

    def text(self, delimiter=",", rows=None):
        return "".join(delimiter.join(row) + "\n" for row in rows or self.rows())

    def check(self, data, repeats=1):
        values = np.column_stack(data.features.columns)
        np.testing.assert_array_equal(values, np.tile(self.values, (repeats, 1)))
        assert [data.labels.levels[code] for code in data.labels.codes] == self.labels * repeats
        assert data.rows.tolist() == list(range(1, 150 * repeats + 1))


@pytest.fixture
def iris():
    return Iris()


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    """Read a path, text or bytes for training."""

    def read(content, target="class", columns=(), ignore=(), group=None, weights=None, **options):
        path = save(content) if isinstance(content, str | bytes) else content
        choice = {"columns": columns, "ignore": ignore, "group": group, "weights": weights}
        return read_training(path, target, ReadOptions(**options), **choice)

    return read


@pytest.fixture(params=["cell by cell", "in bulk"])
def either_way(request, monkeypatch):
    """Run a test on a small file as it is, and as though it were large and in many pieces."""
    if request.param == "in bulk":
        monkeypatch.setattr("robustda.files.formats.delimited._BULK_BYTES", 200)
        monkeypatch.setattr("robustda.files.formats.delimited._PIECE_BYTES", 900)
        monkeypatch.setattr("robustda.files.formats.delimited.HEAD_ROWS", 20)
