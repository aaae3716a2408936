"""Joining metadata, choosing rows, and noticing rows that are not independent."""

import json

import numpy as np
import pandas as pd
import pytest

from robustda import RobustLDA, load
from robustda.cli.main import main


@pytest.fixture
def fit(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *flags, fails=False):
        if table is not None:
            table.to_csv("t.csv", index=False)
        command = ["fit", "t.csv", "--target", "kind", "--method", "auto", "--folds", "3", "--json"]
        assert main([*command, *flags]) == 2 * fails
        said = capsys.readouterr()
        return " ".join(said.err.split()) if fails else json.loads(said.out)

    return run


def samples(n=120):
    rng, kinds = np.random.default_rng(0), np.resize(["case", "control", "QC"], n)
    peaks = pd.DataFrame(rng.normal(9, 1, (n, 4)) + 2 * (kinds == "case")[:, None]).add_prefix("m")
    names = [f"S{i:03}" for i in range(n)]
    meta = pd.DataFrame({"sample": names, "kind": kinds, "year": rng.integers(2015, 2024, n)})
    return peaks.round(3).assign(sample=names), meta


@pytest.mark.parametrize("flags", [[], ["--stream-above", "0"]])
def test_a_join_and_conditions_give_the_rule_of_those_rows(fit, flags):
    peaks, meta = samples()
    meta.sample(frac=1, random_state=0)[:-2].to_csv("meta.csv", index=False)
    choice = "--join", "meta.csv", "--where", "kind!=qc", "--test-where", "year>=2021"
    result = fit(peaks, *choice, *flags, "--model", "m.json", "--predictions", "p.csv")
    table = peaks.merge(pd.read_csv("meta.csv")).query("kind != 'QC'")
    early, late = table.query("year < 2021"), table.query("year >= 2021")
    expected = RobustLDA().fit(early.filter(regex="^m"), early.kind)
    np.testing.assert_allclose(load("m.json").coef_, expected.coef_)
    tested = result["test"]["methods"]["auto"]
    assert np.sum(tested["confusion"]) == len(late)
    assert np.trace(tested["confusion"]) == (expected.predict(late) == late.kind).sum()
    lost = meta.sample(frac=1, random_state=0)["sample"][-2:]
    assert all(any(name in notice for notice in result["notices"]) for name in lost)
    assert pd.read_csv("p.csv").kind.value_counts()["QC"] >= 38


def test_rows_that_are_passed_over_keep_their_numbers_and_are_no_unknowns(fit):
    table = pd.merge(*samples())
    table.loc[60, "m1"], table.loc[1, "kind"] = 900, None
    result = fit(table, "--where", "kind!=QC", "--workbook", "w.xlsx")
    assert result["suspects"][0]["row"] == 61
    assert [row["row"] for row in result["unknowns"]] == [2]


def test_metadata_joins_a_table_with_its_samples_in_columns(fit):
    peaks, meta = samples()
    meta.rename(columns={"sample": "Name"}).to_excel("meta.xlsx", index=False)
    turned = peaks.set_index("sample").T.rename_axis("peak").reset_index()
    result = fit(turned, "--join", "meta.xlsx", "--where", "kind=case,control", "--ignore", "year")
    assert (result["rows"], result["columns"]) == (80, ["m0", "m1", "m2", "m3"])
    assert result["hit_ratio"]["auto"] > 90


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--where", "kind!=QA"], "No row of t.csv has 'QA'"),
        (["--where", "yaer>2"], "Did you mean 'year'"),
        (["--where", "year>late"], "neither a number nor a date"),
        (["--where", "__import__('os')"], "is not a condition"),
        (["--where", "year>3000"], "No row of t.csv has year>3000"),
        (["--on", "sample"], "Add --join"),
        (["--join", "t.csv", "--on", "kind"], "several rows for"),
        (["--join", "t.csv", "--suspects", "t.csv"], "t.csv"),
    ],
)
def test_mistakes_are_named(fit, flags, cause):
    assert cause in fit(pd.merge(*samples()), *flags, fails=True)


def clusters(spread):
    rng, subject = np.random.default_rng(1), np.repeat(np.arange(20), 8)
    cells = spread * rng.normal(size=(20, 12))[subject] + rng.normal(size=(160, 12))
    table = pd.DataFrame(cells.round(3)).add_prefix("m")
    return table.assign(kind=np.where(subject % 2, "a", "b")), subject


@pytest.mark.parametrize("flags", [[], ["--stream-above", "0"]])
def test_replicates_in_the_names_are_held_out_together(fit, flags):
    table, subject = clusters(3)
    names = [f"{300 + 7 * own}_{i % 8 + 1}" for i, own in enumerate(subject)]
    result = fit(table.assign(animal=names), *flags)
    assert "replicates" in " ".join(result["notices"])
    assert result["hit_ratio"]["auto"] < 75 < fit(table)["hit_ratio"]["auto"]
    assert "replicates" not in " ".join(fit(clusters(0)[0].assign(animal=names))["notices"])


def test_batches_counts_and_interpolated_rows_are_pointed_out(fit):
    table, subject = clusters(2)
    assert "--group 'tank'" in " ".join(fit(table.assign(tank=subject % 10))["notices"])
    counts = table.assign(u=subject % 3, v=subject // 7).value_counts(["kind", "u", "v"])
    assert "--weights 'Freq'" in " ".join(fit(counts.rename("Freq").reset_index())["notices"])
    assert not fit(table)["notices"]
    cells, shares = table[table.kind == "a"].iloc[:, :12].to_numpy(), np.linspace(0.1, 0.9, 79)
    made = pd.DataFrame(cells[1:] + shares[:, None] * np.diff(-cells, axis=0)).add_prefix("m")
    assert "SMOTE" in " ".join(fit(pd.concat([table, made.assign(kind="a").round(4)]))["notices"])


def test_a_test_file_need_not_have_the_rows_that_are_passed_over(fit):
    peaks, meta = samples()
    table = peaks.assign(kind=meta["kind"])
    table[table["kind"] != "QC"][:30].to_csv("later.csv", index=False)
    found = fit(table, "--where", "kind!=QC", "--test", "later.csv")
    assert any("takes 80 of the 120 rows" in notice for notice in found["notices"])
    assert found["test"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("{:04}", "{}"), ("9007199254740992{:03}", "9007199254740992{:03}"), (" É {}", "é  {}")],
)
def test_samples_match_however_they_are_typed_and_long_numbers_stay_apart(fit, ours, theirs):
    peaks, meta = samples()
    meta.assign(sample=list(map(theirs.format, range(120))))[::-1].to_csv("m.csv", index=False)
    table = peaks.assign(sample=list(map(ours.format, range(120))))
    found = fit(table, "--join", "m.csv", "--where", "kind!=QC", "--ignore", "sample,year")
    assert found["rows"] == 80
    assert found["hit_ratio"]["auto"] > 90
