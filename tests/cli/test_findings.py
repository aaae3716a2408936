"""What `fit` says once of many rows."""

import json

import numpy as np
import pandas as pd
import pytest

from robustda.cli.main import main


@pytest.fixture
def table(draw, tmp_path):
    X, y = draw(0, [[20, 20, 20, 20], [23, 23, 20, 20]], 150)
    X[10:40, 1:3] += 12
    X[200:215, 0] *= 1000
    X[50:290:8, 3] = -999
    X[100, 2] *= 10
    X[299] = np.nan
    path = tmp_path / "t.csv"
    pd.DataFrame(X.round(2), columns=list("abcd")).assign(kind=y).to_csv(path, index=False)
    return ["fit", str(path), "--target", "kind", "--folds", "2"]


def test_the_terminal_says_each_once_and_warns_against_deleting(table, capsys):
    assert main(table) == 0
    text = " ".join(capsys.readouterr().out.split("Rows to check")[1].split())
    assert "30 rows (11 to 40)" in text
    assert text.count("Is it a batch, or real?") == 1
    assert "15 rows (201 to 215)" in text
    assert text.count("1,000 times too large") == 1
    assert text.count("-999") == 1
    assert "row 101: c is" in text
    assert "flatters" in text


@pytest.mark.parametrize("flags", [[], ["--method", "mcd", "--missing", "none"]])
def test_every_row_that_is_set_aside_is_accounted_for(table, capsys, flags):
    assert main([*table, "--json", *flags]) == 0
    result = json.loads(capsys.readouterr().out)
    listed = {suspect["row"] for suspect in result["suspects"]}
    excused = {row for f in result["findings"] if f["kind"] == "set_aside" for row in f["rows"]}
    assert set(result["set_aside"]) - listed == excused
    assert {"label_probability", "subgroup"} < set(result["suspects"][0])
