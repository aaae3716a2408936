"""A real scheduler with two worker processes, on the loopback address."""

import gzip
import json
import pickle
import socket
import sys
from contextlib import closing

import numpy as np
import pytest

from robustda import FisherLDA, ReweightedLDA, RobustDA, RobustLDA, RobustQDA, load
from robustda.cli.main import main
from robustda.files.options import ReadOptions
from robustda.files.training import read_training
from robustda.workers import Cluster

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")


@pytest.fixture
def on_cluster(cluster):
    with cluster.as_current():
        yield cluster


@pytest.fixture
def address(cluster):
    return cluster.scheduler.address


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, dirty):
    """Run a command in a folder that the workers did not start in, with 40 files under data/."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    table = (
        dirty[0].assign(kind=dirty[1], name=[f"r{n}" for n in dirty[1].index]).astype({"b": object})
    )
    table.loc[9000, "b"], table.loc[300:599, "kind"] = "lost", None
    for part in range(40):
        table[300 * part : 300 * (part + 1)].to_csv(f"data/{part}.csv", index=False)

    def call(line, status=0):
        found = main(line.split())
        out, err = capsys.readouterr()
        assert found == status, err
        return out, err

    return call


@pytest.mark.parametrize("estimator", [FisherLDA, ReweightedLDA, RobustLDA, RobustQDA])
def test_the_workers_give_the_fit_in_memory(on_cluster, dirty, estimator, tmp_path):
    expected = estimator().fit(*dirty)
    table = dirty[0].assign(kind=dirty[1])
    for part, rows in enumerate([table[:0], table[:11_999], table[:0], table[11_999:]]):
        rows.to_parquet(tmp_path / f"{part}.parquet", index=False)
    frame = dd.read_parquet(tmp_path)
    array = da.from_array(dirty[0].to_numpy(), ((0, 700, 0, 9300, 2000), 2))
    for X, y in ((frame[list("abcd")], frame["kind"]), (array, dirty[1])):
        found = estimator().fit(X, y)
        np.testing.assert_allclose(found.covariance_, expected.covariance_, rtol=1e-9)
        assert (found.predict(X).compute() == expected.predict(dirty[0])).all()
    assert found.score(X, y) == expected.score(*dirty)


@pytest.mark.parametrize("form", ["auto", "additive", "mixture", "ensemble"])
def test_the_workers_choose_the_form_and_transforms_chosen_in_memory(on_cluster, form):
    """One class is in two clumps, and one column is log-normal."""
    random = np.random.default_rng(0)
    y = np.arange(9000) % 2
    X = random.normal(size=(9000, 3))
    X[:, 0] += y * random.choice([-4, 4], len(y))
    X[:, 1] = np.exp(1.5 * X[:, 1] + 2 * y)
    expected = RobustDA(form).fit(X, y)
    lazy = da.from_array(X, ((0, 700, 6300, 2000), 3))
    found = RobustDA(form).fit(lazy, y)
    assert found.form_ == expected.form_ != "linear"
    assert found.transforms_ == expected.transforms_
    np.testing.assert_allclose(found.predict_proba(lazy), expected.predict_proba(X), atol=1e-6)


def test_only_summaries_and_a_sample_reach_the_client(on_cluster, monkeypatch):
    received, gather = [], type(on_cluster).gather

    def gathering(*arguments, **options):
        found = gather(*arguments, **options)
        received.append(len(pickle.dumps(found)))
        return found

    monkeypatch.setattr(type(on_cluster), "gather", gathering)
    X = da.random.default_rng(0).normal(size=(1_000_000, 4), chunks=(100_000, 4))
    RobustLDA().fit(X, X[:, 0] + X[:, 1] > 0)
    assert len(received) == 3
    assert sum(received) < X.nbytes / 200


def test_the_commands_give_what_one_process_gives(run, address, tmp_path):
    results = []
    for flag in ("--stream-above 0", f"--scheduler {address}"):
        out, err = run(f"fit data --target kind --model m.json --suspects s.csv --folds 2 {flag}")
        assert "'lost' in row 9001 (line 2 of data/30.csv)" in err
        scored = run(f"predict m.json data {flag.removeprefix('--stream-above 0')}")
        results.append(
            [out, scored, *((tmp_path / name).read_text() for name in ("m.json", "s.csv"))]
        )
    assert results[0] == results[1]
    run("fit data --target kind --model held.json --folds 2")
    np.testing.assert_allclose(load("m.json").coef_, load("held.json").coef_, rtol=1e-9)
    compare = "compare data --target kind --methods classical --folds 2 --json"
    assert json.loads(run(f"{compare} --scheduler {address}")[0])["classical"]["hit_ratio"] == (
        pytest.approx(json.loads(run(compare)[0])["classical"]["hit_ratio"])
    )


def test_a_worker_dies_in_an_estimators_fit(on_cluster, dirty, kill_a_worker):
    X = da.from_array(dirty[0].to_numpy(), (1000, 4))
    expected = RobustLDA().fit(X, dirty[1])
    killed = kill_a_worker("reduce", 9)
    found = RobustLDA().fit(X, dirty[1])
    assert killed.exists()
    np.testing.assert_array_equal(found.coef_, expected.coef_)


def test_a_worker_dies_in_the_commands_fit(run, address, kill_a_worker, tmp_path):
    run("fit data --target kind --folds 2 --stream-above 0 --model here.json")
    killed = kill_a_worker("call", 35)
    run(f"fit data --target kind --folds 2 --scheduler {address} --model there.json")
    assert killed.exists()
    assert (tmp_path / "there.json").read_text() == (tmp_path / "here.json").read_text()


def test_a_fault_on_a_worker_is_told_as_at_home(run, address, tmp_path):
    for part in (3, 33):
        with (tmp_path / f"data/{part}.csv").open("a") as file:
            file.write("1,2\n")
    _, err = run(f"fit data --target kind --scheduler {address}", status=2)
    assert err == run("fit data --target kind", status=2)[1]
    assert "Line 302 of data/3.csv has 2 cells" in err


@pytest.mark.parametrize(
    ("pack", "message"),
    [(bytes, "same path on every machine"), (gzip.compress, "temporary copy of .*TMPDIR")],
)
def test_files_that_the_workers_cannot_see(address, tmp_path, pack, message):
    (path := tmp_path / "table").write_bytes(pack(b"x,kind\n1.5,a\n2.5,b\n3.5,a\n"))
    with closing(Cluster(address)) as workers:
        rows = read_training(path, "kind", ReadOptions(workers=workers)).dataset.rows
        rows.parts[0].piece.layout.file.path.rename(tmp_path / "elsewhere")
        with pytest.raises(ValueError, match=f"Cannot read .*{message}"):
            rows.collect()


def test_a_worker_with_another_version_is_refused(run, address, monkeypatch):
    monkeypatch.setattr("robustda.version.__version__", "0.0.1")
    assert "Install version 0.0.1" in run(f"fit data --target kind --scheduler {address}", 2)[1]


def test_without_a_cluster(run, monkeypatch):
    monkeypatch.setattr("robustda.workers.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        line = f"fit data --target kind --scheduler tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert "No Dask scheduler answers" in run(line, 2)[1]
        assert "needs all rows in memory" in run(f"{line} --method mcd", 2)[1]
        assert "address scheme" in run(line.replace("tcp:", "tpc:"), 2)[1]
        assert "is empty" in run("fit data --target kind --scheduler=", 2)[1]
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "robustda[dask]" in run(line, 2)[1]
