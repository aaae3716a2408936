"""Study files, logs of corrections and sampling weights."""

import hashlib
import html
import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robustda import InputError, load, run_study
from robustda.cli.main import main

PLAIN = "--target", "kind", "--method", "auto", "--folds", "3"


@pytest.fixture
def fit(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().to_csv("t.csv", index=False)

    def run(*flags, fails=False):
        assert main(["fit", *flags, "--json"]) == 2 * fails
        said = capsys.readouterr()
        return (
            " ".join(said.err.split()) if fails or "--study" in flags[1:] else json.loads(said.out)
        )

    return run


def table(dirty=True):
    rng, kinds = np.random.default_rng(0), np.repeat(["a", "b"], 60)
    cells = pd.DataFrame(20 + rng.normal(size=(120, 3)) + 4 * (kinds == "b")[:, None]).round(2)
    cells = cells.add_prefix("m").assign(kind=kinds, sample=[f"S{i}" for i in range(120)])
    cells.loc[4, "m1"] = 20.125
    if dirty:
        cells.loc[4, "m1"], cells.loc[9, "kind"] = 201.25, "b"
    return cells


def test_a_study_runs_again_from_a_moved_folder_and_flags_override_it(fit):
    Path("work/studies").mkdir(parents=True)
    shutil.move("t.csv", "work")
    flags = "--priors", "a=0.3,b=0.7", "--costs", "a:b=4", "--missing", "none", "--seed", "3"
    first = fit("work/t.csv", *PLAIN, *flags, "--save-study", "work/studies/s.toml")
    saved = tomllib.loads(Path("work/studies/s.toml").read_text())
    assert saved["data"] == "../t.csv"
    assert saved["sha256"] == {"data": hashlib.sha256(Path("work/t.csv").read_bytes()).hexdigest()}
    shutil.move("work", "moved")
    assert fit("--study", "moved/studies/s.toml") == first
    assert fit("--study", "moved/studies/s.toml", "--priors", "equal")["priors"]["a"] == 0.5
    assert run_study("moved/studies/s.toml").validation.hit_ratio == first["hit_ratio"]["auto"]
    table(dirty=False).to_csv("moved/t.csv", index=False)
    assert "t.csv has changed" in fit("--seed=3", "--study", "moved/studies/s.toml")


@pytest.mark.parametrize(
    ("line", "cause"),
    [("foldz = 3", "foldz"), ('folds = "three"', "folds"), ("folds 3", "line 3"),
     ('test = "t.csv"\ntest-where = "m0>1"', "--test cannot go with --test-where")],
)  # fmt: skip
def test_a_mistake_in_a_study_file_is_named(fit, line, cause):
    Path("s.toml").write_text(f'data = "t.csv"\ntarget = "kind"\n{line}\n')
    assert cause in fit("--study", "s.toml", fails=True)


def test_python_takes_the_same_settings_and_the_report_has_them_without_folders(fit, tmp_path):
    Path("inner").mkdir()
    settings = {"target": "kind", "method": "auto", "folds": np.int64(3), "where": "m0<26"}
    with pytest.MonkeyPatch.context() as patch, pytest.warns(UserWarning):  # noqa: PT030, PT031
        patch.chdir("inner")
        found = run_study(data=tmp_path / "t.csv", costs={("a", "b"): 2}, **settings)
        found.save("r.html")
        found.save("s.toml")
    page = Path("inner/r.html").read_text()
    printed = html.unescape(page.rpartition("<pre><code>")[2].partition("</code>")[0])
    assert tomllib.loads(printed)["where"] == ["m0<26"]
    assert tmp_path.name not in page
    assert fit("--study", "inner/s.toml")["hit_ratio"]["auto"] == found.validation.hit_ratio
    assert found.model.costs == {("a", "b"): 2}
    with pytest.raises(InputError, match="foldz"):
        run_study(data="t.csv", target="kind", foldz=3)


WRITERS = {
    "t.csv": lambda t, name: t.to_csv(name, index=False),
    "de.csv": lambda t, name: t.to_csv(name, index=False, sep=";", decimal=","),
    "t.xlsx": lambda t, name: t.to_excel(name, index=False),
    "t.parquet": lambda t, name: t.to_parquet(name, row_group_size=7),
}


@pytest.mark.parametrize("sheet", ["s.csv", "s.xlsx"])
@pytest.mark.parametrize("name", WRITERS)
def test_the_sheet_of_suspects_comes_back_as_the_clean_tables_rule(fit, name, sheet):
    WRITERS[name](table(), name)
    fit(name, *PLAIN, "--suspects", sheet)
    log = (pd.read_csv if "csv" in sheet else pd.read_excel)(sheet, dtype=object).set_index("row")
    log.index = log.index.astype(int).rename("row")
    log.loc[5, ["action", "value"]], log.loc[10, ["action", "value"]] = (
        ("correct", 20.125),
        ("Correct", "a"),
    )
    WRITERS["t." + sheet[2:]](log.reset_index(), sheet)
    before = Path(name).read_bytes()
    found = fit(name, *PLAIN, "--corrections", sheet, "--model", "fixed.json")
    assert Path(name).read_bytes() == before
    assert (found["corrections"]["cells"], found["corrections"]["labels"]) == (1, 1)
    WRITERS[name](table(dirty=False), name)
    fit(name, *PLAIN, "--model", "clean.json")
    np.testing.assert_allclose(load("fixed.json").coef_, load("clean.json").coef_)
    assert "no longer fits" in fit(name, *PLAIN, "--corrections", sheet, fails=True)


@pytest.mark.parametrize("flags", [[], ["--stream-above", "0"]])
def test_excluding_hard_rows_does_not_flatter_the_comparison(fit, flags):
    noisy = table(dirty=False)
    noisy = noisy.sample(frac=1, random_state=0, ignore_index=True)
    noisy.loc[:11, "kind"] = noisy["kind"][:12].map({"a": "b", "b": "a"})
    noisy.to_csv("t.csv", index=False)
    pd.DataFrame({"row": range(1, 12), "action": "exclude"}).to_csv("one.csv", index=False)
    Path("two.csv").write_text("row,action,reason\n12,keep,typed twice\n")
    assert fit("t.csv", *PLAIN, *flags)["hit_ratio"]["auto"] < 91
    found = fit("t.csv", *PLAIN, *flags, "--corrections", "one.csv", "--corrections", "two.csv")
    ratios = found["corrections"]["hit_ratio"]
    assert (found["rows"], ratios["rows"], ratios["excluded"]) == (109, 109, 0)
    assert ratios["before"] == pytest.approx(ratios["after"], abs=1)
    assert ratios["after"] == pytest.approx(found["hit_ratio"]["auto"])
    assert not {row["row"] for row in found["suspects"]} & set(range(1, 13))
    with pytest.warns(UserWarning, match="sample"):
        report = run_study(data="t.csv", target="kind", method="auto", corrections="one.csv")
    assert "11 observations were excluded" in report.methods


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("500,exclude,,,,", "past the end"),
        ("five,exclude,,,,", "five"),
        ("5,delete,,,,", "delete"),
        ("5,correct,m9,1,,", "m9"),
        ("5,correct,m1,201.25,201.25,", "still"),
        ("5,correct,,,,", "corrects nothing"),
        ('5,correct,m1,"1,234",,', "1234 or 1.234"),
        ("5,correct,m1,1,,\n5,correct,m1,2,,", "second value"),
        ("5,exclude,,,,S77", "no longer fits"),
    ],
)
def test_a_mistake_in_a_log_is_named(fit, lines, cause):
    Path("log.csv").write_text(f"row,action,column,value,was,id\n{lines}\n")
    assert cause in fit("t.csv", *PLAIN, "--corrections", "log.csv", fails=True)


def test_no_output_takes_the_place_of_a_log_or_a_study(fit):
    Path("log.csv").write_text("row,action\n5,keep\n")
    flags = "--corrections", "log.csv", "--suspects", "log.csv"
    assert "write over" in fit("t.csv", *PLAIN, *flags, fails=True)
    fit("t.csv", *PLAIN, "--save-study", "s.toml")
    assert "write over" in fit("--study", "s.toml", "--model", "s.toml", fails=True)


@pytest.mark.parametrize("flags", [[], ["--stream-above", "0"]])
def test_sampling_weights_test_at_the_effective_size_whatever_their_scale(fit, flags):
    data, w = table(dirty=False), np.random.default_rng(1).integers(1, 9, 120)
    means = data.groupby("kind")["m0"].transform(lambda x: np.average(x, weights=w[x.index]))
    between = w @ (means - np.average(data["m0"], weights=w)) ** 2
    expected = between / (w @ (data["m0"] - means) ** 2) * (w.sum() ** 2 / (w @ w) - 2)
    for flag, scale in (
        ("--sampling-weights", 1),
        ("--sampling-weights", 900),
        ("--weights", 0.37),
    ):
        data.assign(w=scale * w).to_csv("t.csv", index=False)
        found = fit("t.csv", "--target", "kind", "--method", "classical", flag, "w", *flags)
        assert found["tables"]["anova_f"][0] == pytest.approx(expected)
