"""Unknowns, details, sets and shares on the command line."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robustda
from robustda.cli.main import main

COLUMNS = ["a", "b", "c"]
FIT = "fit", "t.csv", "--target", "kind", "--columns", "a,b,c", "--model", "m.json"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*words, status=0):
        assert main([str(word) for word in words]) == status
        return capsys.readouterr()[status > 0]

    return command


@pytest.fixture
def table(run, draw):
    X, y = draw(0, [[0, 0, 0], [2, 1, 0], [0, 3, 1]], 60)
    frame = pd.DataFrame(X.round(3), columns=COLUMNS).assign(kind=np.array(["x", "y", "z"])[y])
    frame["site"] = np.resize(["north", "south", None], 180)
    frame.loc[::20, "kind"] = None
    frame.loc[40, COLUMNS] = 30
    frame.to_csv("t.csv", index=False)
    return frame


def test_fit_classifies_the_unknowns_everywhere(run, table):
    outputs = "--report", "r.html", "--workbook", "w.xlsx", "--predictions", "p.csv"
    assert "(none)" in run(*FIT, *outputs).partition("Rows without a label")[2]
    unknown, model = table[table["kind"].isna()], robustda.load("m.json")
    want = model.predict(unknown[COLUMNS]).tolist()
    found = json.loads(run(*FIT, "--json"))["unknowns"]
    assert [(r["row"], r["predicted"]) for r in found] == list(
        zip(unknown.index + 1, want, strict=True)
    )
    sheet = list(openpyxl.load_workbook("w.xlsx")["Unknowns"].values)
    assert [row[sheet[1].index("predicted")] for row in sheet[2:11]] == want
    page = Path("r.html").read_text()
    assert all(text in page for text in ("9 rows came without a label", "no label<", "Sure calls"))


@pytest.mark.parametrize("scheme", [{}, {"scheme": "split", "repeats": 2}])
def test_predictions_are_held_out_for_the_labelled_rows(run, table, scheme):
    flags = ("--validation", "split", "--repeats", 2) if scheme else ()
    text = run(*FIT, "--method", "classical", "--predictions", "p.csv", "--json", *flags)
    written, known = pd.read_csv("p.csv"), table.dropna(subset="kind")
    found = robustda.validate(robustda.FisherLDA(), known[COLUMNS], known["kind"], **scheme)
    want = pd.DataFrame(found.lead.probabilities).groupby(known.index[found.rows]).mean()
    assert_array_equal(np.flatnonzero(written["held_out"]), want.index)
    assert_allclose(written.loc[want.index, ["p_x", "p_y", "p_z"]], want, atol=1e-12)
    assert written["predicted"].notna().all()
    assert_array_equal(written["typicality_x"].isna(), written["held_out"])
    sure = found.lead.probabilities.max(axis=1) >= 0.9
    calls = json.loads(text)["validation"]["sure_calls"]["0.9"]
    assert (calls["rows"], calls["rightly"]) == (sure.sum(), found.lead.hits[sure].sum())


def test_details_and_sets_follow_the_usual_columns(run, table):
    run(*FIT)
    run("predict", "m.json", "t.csv", "-o", "plain.csv")
    run("predict", "m.json", "t.csv", "-o", "more.csv", "--details", "--level", "0.9")
    plain, more, model = pd.read_csv("plain.csv"), pd.read_csv("more.csv"), robustda.load("m.json")
    assert more.iloc[:, : plain.shape[1]].equals(plain)
    assert_allclose(more.filter(like="typicality_"), model.typicality(table[COLUMNS]), atol=1e-7)
    sets = model.predict_set(table[COLUMNS], 0.9)
    assert more["set"].fillna("").tolist() == [" | ".join(model.classes_[row]) for row in sets]
    assert list(more.filter(like="score_")) == ["score_1", "score_2"]
    assert (more.filter(like="distance_").loc[40] > 10).all()


def test_proportions_by_site(run, table):
    run(*FIT)
    found = json.loads(run("proportions", "m.json", "t.csv", "--by", "site", "--json"))["groups"]
    for site, rows in table.groupby(table["site"].fillna("(blank)")):
        want = robustda.load("m.json").proportions(rows[COLUMNS])
        assert_allclose(pd.DataFrame(found[site]["classes"]).T, want, atol=1e-7)
        assert found[site]["fit_no_class"] == want.attrs["fit_no_class"]
    assert "1 row fitting no class" in run("proportions", "m.json", "t.csv")


@pytest.mark.parametrize("words", [["proportions"], ["predict", "--level", "0.9"]])
def test_a_version_1_file_gets_one_message(run, table, words):
    old = Path(__file__).parent.parent / "estimators/formats/1-linear.json"
    message = run(*words, old, "t.csv", status=2)
    assert message.count("\n") == 1
    assert "Fit the model again" in message


def test_with_groups_the_sets_are_those_for_new_groups(run):
    def subjects(count, seed):
        rng, kinds = np.random.default_rng(seed), np.arange(count) % 2
        centres = rng.normal(size=(count, 12)) + 0.5 * kinds[:, None]
        cells = centres.repeat(8, axis=0) + 0.2 * rng.normal(size=(8 * count, 12))
        frame = pd.DataFrame(cells).add_prefix("m")
        return frame.assign(kind=kinds.repeat(8), bird=np.arange(count).repeat(8))

    subjects(40, 0).to_csv("g.csv", index=False)
    run("fit", "g.csv", "--target", "kind", "--group", "bird", "--model", "m.json")
    new = subjects(400, 1)
    assert robustda.load("m.json").predict_set(new)[new.index, new["kind"]].mean() > 0.9
