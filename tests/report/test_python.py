"""Reports of a fitted estimator, and what a notebook shows."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from robustda import FisherLDA, InputError, RobustDA, RobustLDA, load
from robustda.cli.main import main

X, Y = load_iris(return_X_y=True, as_frame=True)
X = X.assign(site=[*"uvw"] * 50).set_axis([f"<plant {i}>" for i in range(150)])
X.iloc[7, 1] *= 100


def test_a_loaded_model_writes_its_page_and_workbook(tmp_path):
    weights = np.r_[0, np.ones(149)]
    RobustLDA().fit(X, Y, weights).save(tmp_path / "m.json")
    report = load(tmp_path / "m.json").report(
        X, Y, sample_weight=weights, groups=np.arange(150) // 2
    )
    assert "row 8 (&lt;plant 7&gt;)" in report._repr_html_()
    report.save(tmp_path / "r.html")
    assert "Discriminant analysis of target" in (tmp_path / "r.html").read_text(encoding="utf-8")
    report.save(tmp_path / "r.xlsx")
    lines = list(openpyxl.load_workbook(tmp_path / "r.xlsx")["Data"].values)
    assert lines[1][:8] == ("<plant 1>", *X.iloc[1], 0, 2)
    with pytest.raises(InputError, match=r"\.html or \.xlsx"):
        report.save(tmp_path / "r.pdf")


@pytest.mark.parametrize("rows", [slice(None, None, 2), slice(100)])
def test_other_rows_are_refused(rows):
    with pytest.raises(InputError, match="do not give the rule"):
        FisherLDA().fit(X, Y).report(X[rows], Y[rows])


def test_a_notebook_shows_the_findings_of_a_fitted_estimator_only():
    assert "Rows to check" not in RobustDA()._repr_html_()
    fitted = RobustLDA().fit(X.rename(columns={"site": "<i>"}), Y)
    for html in (fitted._repr_html_(), fitted._repr_mimebundle_()["text/html"]):
        assert html.index("score(0) =") < html.index("Rows to check") < html.index("<style")
        assert "<i>" not in html


def test_the_command_line_agrees_with_python_and_the_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X.assign(kind=Y.to_numpy()).to_csv("t.csv", index=False)
    options = "--form linear --transform log --folds 3 --model m.json --report r.html"
    assert main(f"fit t.csv --target kind {options}".split()) == 0
    printed = re.search(r"score\(0\).*?(?=The class with)", capsys.readouterr().out, re.S)[0]
    shown = re.search(r'<div class="sums">(.*)', Path("r.html").read_text(encoding="utf-8"))[1]
    assert printed.split() == re.sub("<.*?>", " ", shown).split()
    assert "log(petal width (cm))" in printed
    assert main(["predict", "m.json", "t.csv", "--explain", "-o", "p.csv"]) == 0
    wanted = load("m.json").explain(X).decisions.decided_by
    assert pd.read_csv("p.csv").decided_by.tolist() == wanted.tolist()
