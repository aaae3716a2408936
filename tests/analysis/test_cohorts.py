import json

import numpy as np
import pandas as pd
import pytest

from robustda import RobustDA, RobustLDA, evaluate, load
from robustda.cli.main import main


def cohort(seed, n=500, shares=(0.6, 0.3, 0.1)):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n, p=shares)
    X = pd.DataFrame(np.exp(rng.normal(size=(n, 3)) * 0.3 + np.eye(3)[y] * 2), columns=list("abc"))
    X["noise"] = rng.poisson(2, n)
    X["site"] = np.where(rng.random(n) < 0.2 + 0.3 * y, "north", rng.choice(["south", "east"], n))
    return X, np.array(["x", "y", "z"])[y]


@pytest.fixture(scope="module")
def model():
    return RobustDA().fit(*cohort(0))


def shifted(model, X):
    return model.drift(X).query("shifted").kind.to_dict()


@pytest.mark.parametrize("shares", [(0.6, 0.3, 0.1), (0.05, 0.15, 0.8), (0, 1, 0)])
def test_fresh_batches_seldom_raise_an_alarm_whatever_their_classes(model, shares):
    alarms = [
        bool(shifted(model, cohort(seed, n, shares)[0]))
        for seed in range(1, 21)
        for n in (1, 30, 3000)
    ]
    assert np.mean(alarms) < 0.05


def test_the_column_that_shifted_is_named_and_no_other(model):
    X = cohort(1, 200)[0]
    assert shifted(model, X.assign(a=X.a / 100)) == {"a": "values"}
    assert shifted(model, X.assign(a=np.nan, b=np.nan)) == {"a": "blanks", "b": "blanks"}
    assert shifted(model, X.assign(site="east")) == {"site": "levels"}
    assert shifted(model, X.assign(noise=X.noise + 1)) == {"noise": "values"}


def test_deeper_sequencing_is_no_drift_to_a_rule_that_normalises():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(4, 1.7, 80) + rng.normal(0, 0.5, (120, 80))))
    assert not shifted(RobustDA().fit(counts[:60], np.arange(60) % 2), 4 * counts[60:])


def test_the_baseline_holds_no_cell(model):
    baseline = model.model_.baseline()
    assert not np.isin(baseline.marks[baseline.features < 4], cohort(0)[0].iloc[:, :4]).any()


def run(capsys, *words):
    assert main(list(map(str, words))) == 0
    return capsys.readouterr()


def test_the_commands_give_what_python_does(model, tmp_path, capsys):
    model.save(saved := tmp_path / "m.json")
    X, y = cohort(1)
    X["a"] /= 100
    X.assign(kind=y, subject=np.arange(500) // 5).to_csv(data := tmp_path / "t.csv", index=False)
    pd.testing.assert_frame_equal(load(saved).drift(X), model.drift(X))
    assert "check a (" in run(capsys, "predict", saved, data).err
    flags = (
        "--target",
        "kind",
        "--event",
        "z",
        "--threshold",
        "10%",
        "--by",
        "site",
        "--group",
        "subject",
    )
    result = json.loads(
        run(capsys, "evaluate", saved, data, *flags, "--json", "--report", tmp_path / "r.html").out
    )
    found = evaluate(model, X, y, event="z", threshold=0.1, by="site", groups=np.arange(500) // 5)
    assert pd.DataFrame(result["measures"], dtype=float).T.to_numpy() == pytest.approx(
        found.measures.to_numpy(), nan_ok=True
    )
    assert result["by"]["east"]["measures"]["auc"]["estimate"] == pytest.approx(
        found.measures_by.estimate["east", "auc"]
    )
    assert result["drift"][0]["column"] == "a"
    page = (tmp_path / "r.html").read_text()
    assert all(words in page for words in ("Decision curve", "Calibration", "Youden", "shifted"))
    assert str(tmp_path) not in page


def test_a_test_set_with_no_ordinary_row_is_said_in_the_first_lines(tmp_path, capsys):
    for name, factor in ("t", 1), ("test", 1000):
        X, y = cohort(factor, 200)
        (X[list("abc")] * factor).assign(kind=y).to_csv(tmp_path / f"{name}.csv", index=False)
    flags = "--target", "kind", "--test", tmp_path / "test.csv", "--folds", 3
    opening = run(capsys, "fit", tmp_path / "t.csv", *flags).out.partition("  class  ")[0]
    assert "No test row looks like the training rows" in opening
    assert "3 columns have shifted" in opening


@pytest.mark.filterwarnings("ignore:.*no class could have produced")
def test_a_specimen_has_one_answer_and_its_replicates_are_not_more_evidence(tmp_path, capsys):
    rng, y = np.random.default_rng(0), np.repeat(["x", "y"], 200)
    model = RobustLDA().fit(
        pd.DataFrame(rng.normal(size=(400, 2)) + np.outer(y == "y", [2, 0]), columns=["a", "b"]), y
    )
    cells = {
        "plain": [-1, -1.2],
        "between": [0.9] * 10,
        "torn": [-1, 3, 3.1],
        "strange": [40, 41],
        None: [-1, 3],
    }
    new = pd.DataFrame(
        [(name, a, 0 if a < 9 else a) for name, own in cells.items() for a in own],
        columns=["jar", "a", "b"],
    )
    found = model.predict_groups(new[["a", "b"]], new.jar)
    assert found.answer.tolist() == ["x", "indeterminate", "y", "none of these", "x", "y"]
    assert found.p_y["between"] == pytest.approx(model.predict_proba(new[2:3])[0, 1])
    assert found.index[found.disagree].tolist() == ["torn"]
    assert found.votes["torn"] == "1 x, 2 y"
    model.save(tmp_path / "m.json")
    new.to_csv(tmp_path / "new.csv", index=False)
    said = run(
        capsys,
        "predict",
        tmp_path / "m.json",
        tmp_path / "new.csv",
        "--by",
        "jar",
        "-o",
        tmp_path / "p.csv",
    )
    written = pd.read_csv(tmp_path / "p.csv")
    assert written.answer.tolist() == found.answer.tolist()
    assert np.allclose(written.p_y, found.p_y)
    assert "1 specimen disagree" in said.err
