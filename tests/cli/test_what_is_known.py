import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from robustda import InputError, RobustDA, RobustLDA, load, run_study, validate
from robustda.cli.main import main

GRADES = ["low", "medium", "high"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    grade = np.arange(300) % 3
    cells = (50 + rng.normal(size=(300, 2)) * 3 + np.outer(grade, [14, 3])).round(1)
    return pd.DataFrame(cells, columns=["size", "age"]).assign(grade=np.array(GRADES)[grade])


def fit(capsys, path, *flags):
    assert (
        main(["fit", str(path), "--target", "grade", "--folds", "3", "--json", *map(str, flags)])
        == 0
    )
    return json.loads(capsys.readouterr().out)


def test_a_value_outside_its_range_is_listed_and_counts_as_blank(table, tmp_path, capsys):
    table.loc[4, "age"] = 44.9
    table.to_csv(tmp_path / "t.csv", index=False)
    outputs = "--model", tmp_path / "m.json", "--save-study", tmp_path / "s.toml"
    result = fit(capsys, tmp_path / "t.csv", "--range", "age=45:", *outputs)
    listed = {row["row"] for row in result["suspects"] if row["note"] == "outside its valid range"}
    assert listed == set(table.index[table.age < 45] + 1)
    model = load(tmp_path / "m.json")
    assert model.ranges == run_study(tmp_path / "s.toml").model.model_.ranges == {"age": (45, None)}
    low, blank = model.predict_proba(pd.DataFrame({"size": [57, 57], "age": [44, np.nan]}))
    assert low == pytest.approx(blank)


@pytest.mark.filterwarnings("ignore:.*no class could have produced")
def test_an_extreme_value_inside_its_range_counts(table):
    X, y, new = table[["size", "age"]], table.grade, pd.DataFrame({"size": [900], "age": [50]})
    assert RobustLDA().fit(X, y).predict(new) != ["high"]
    assert RobustLDA(ranges={"size": (0, 1000)}).fit(X, y).predict(new) == ["high"]


@pytest.mark.parametrize(
    ("ranges", "words"),
    [({"age": (9, 1)}, "must rise"), ({"age": 3}, "two numbers"), ({"sise": (0, 1)}, "'sise'")],
)
def test_a_wrong_range_is_refused(table, ranges, words):
    with pytest.raises(InputError, match=words):
        RobustDA(ranges=ranges).fit(table[["size", "age"]], table.grade)


@pytest.mark.parametrize("kind", [RobustDA, RobustLDA])
def test_certain_labels_are_never_doubted(table, kind, tmp_path):
    X, y = table[["size", "age"]], table.grade.copy()
    y[:45:3] = "high"
    assert (kind().fit(X, y).diagnose(X, y).verdict == "wrong_label").sum() > 10
    kind(labels="certain").fit(X, y).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    assert model.labels == "certain"
    assert "wrong_label" not in set(model.diagnose(X, y).verdict)
    # Those rows are then real members of their class, which a small size no longer rules out.
    assert model.predict_proba(X[y == "low"])[:, 0].mean() > 0.005


@pytest.mark.parametrize("streamed", [[], ["--stream-above", "0"]])
def test_the_order_of_the_classes_holds_in_the_tables_and_the_model(
    table, tmp_path, capsys, streamed
):
    table.to_csv(tmp_path / "t.csv", index=False)
    result = fit(
        capsys,
        tmp_path / "t.csv",
        "--order",
        ",".join(GRADES),
        "--model",
        tmp_path / "m.json",
        *streamed,
    )
    assert list(result["classes"]) == GRADES
    assert result["hit_ratio"]["auto"] > 95
    model = load(tmp_path / "m.json")
    assert model.classes_.tolist() == GRADES
    assert model.score(table, table.grade) > 0.95
    assert main(["fit", str(tmp_path / "t.csv"), "--target", "grade", "--order", "low,high"]) == 2
    assert "each class once" in capsys.readouterr().err


def test_python_takes_an_order_for_its_tables(table):
    X, y = table[["size", "age"]], table.grade
    assert validate(RobustLDA(), X, y, order=GRADES).confusion().index.tolist() == GRADES
    assert RobustLDA().fit(X, y).report(order=GRADES).study.model.classes.tolist() == GRADES


def test_an_ordinal_target_of_spss_brings_its_order(table, tmp_path, capsys):
    pyreadstat.write_sav(
        table.assign(grade=table.grade.map(GRADES.index)),
        str(tmp_path / "t.sav"),
        variable_value_labels={"grade": dict(enumerate(GRADES))},
        variable_measure={"grade": "ordinal"},
    )
    assert list(fit(capsys, tmp_path / "t.sav")["classes"]) == GRADES


def test_predict_joins_the_metadata_that_the_rule_needs(table, tmp_path):
    RobustLDA().fit(table[["size", "age"]], table.grade).save(model := tmp_path / "m.json")
    table["sample"] = [f"S{i}" for i in range(300)]
    table[["sample", "size"]].to_csv(tmp_path / "a.csv", index=False)
    table[["sample", "age"]][::-1].to_csv(tmp_path / "b.csv", index=False)
    words = [
        "predict",
        model,
        tmp_path / "a.csv",
        "--join",
        tmp_path / "b.csv",
        "-o",
        tmp_path / "p.csv",
    ]
    assert main(list(map(str, words))) == 0
    assert np.allclose(
        pd.read_csv(tmp_path / "p.csv").p_high, load(model).predict_proba(table)[:, 0]
    )
