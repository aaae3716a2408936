"""Streaming in one process."""

import numpy as np
import pytest

from robustda import load
from robustda.cli.main import main
from robustda.files.formats.parquet import ParquetPiece
from robustda.workers import in_tree

pytestmark = pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")


@pytest.fixture
def fit(tmp_path):
    def fit(table, name, *flags):
        (tmp_path / name).mkdir()
        for part in range(12):
            table[1000 * part : 1000 * (part + 1)].to_parquet(
                tmp_path / name / f"{part}.parquet", index=False
            )
        model = tmp_path / f"{name}.json"
        words = [tmp_path / name, "--target", "kind", "--folds", 2, "--model", model, *flags]
        assert main(["fit", "--stream-above", "0", *map(str, words)]) == 0
        return load(model)

    return fit


@pytest.mark.parametrize("method", ["classical", "reweighted", "auto"])
@pytest.mark.parametrize("form", [[], ["--quadratic"]])
def test_the_order_of_the_rows_does_not_matter(dirty, fit, method, form):
    table = dirty[0].assign(kind=dirty[1])
    in_order = fit(table, "sorted", "--method", method, *form)
    shuffled = fit(table.sample(frac=1, random_state=0), "shuffled", "--method", method, *form)
    clean = table.drop(range(1000, 1600))
    assert np.mean(in_order.predict(clean) == shuffled.predict(clean)) > 0.998
    if method == "auto":
        np.testing.assert_allclose(in_order.means_, 2.5 * np.eye(3, 4), atol=0.4)


@pytest.mark.parametrize(
    ("flags", "reads"),
    [("--method classical", 3), ("--method reweighted", 4), ("", 4), ("--select --quadratic", 4)],
)
def test_the_files_are_read_a_fixed_few_times(dirty, fit, monkeypatch, flags, reads):
    loads, original = [], ParquetPiece.load
    monkeypatch.setattr(ParquetPiece, "load", lambda *given: loads.append(1) or original(*given))
    fit(dirty[0].assign(kind=dirty[1]), "data", *flags.split())
    assert len(loads) == 12 * reads


def test_selected_columns_and_complete_rows_are_those_in_memory(dirty, fit):
    table = dirty[0].assign(kind=dirty[1], b=dirty[0]["b"].where(dirty[1].index % 9 > 0))
    flags = "--method", "classical", "--columns", "d,b,a", "--select"
    streamed, held = fit(table, "streamed", *flags), fit(table, "held", *flags, "--stream-above", 9)
    assert list(streamed.feature_names_in_) == list(held.feature_names_in_)
    np.testing.assert_allclose(streamed.coef_, held.coef_)


@pytest.mark.parametrize("count", [1, 2, 7, 8, 21])
def test_runs_of_parts_are_branches_of_one_tree(count):
    def pair(*both):
        return both

    for run in (2, 4):
        branches = (in_tree(range(count)[k : k + run], pair) for k in range(0, count, run))
        assert in_tree(branches, pair) == in_tree(range(count), pair)
    assert in_tree([k] for k in range(count)) == list(range(count))
