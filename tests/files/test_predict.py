import argparse
import csv
import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from robustda.cli import predict as command
from robustda.files.new_rows import NewRows
from robustda.files.training import read_test
from robustda.files.writing import write_table
from robustda.model.fit import fit
from robustda.model.recipe import Recipe
from robustda.model.storage import load_model, save_model

ADDED = ["predicted", "p_setosa", "p_versicolor", "p_virginica", "verdict", "column"]


@pytest.fixture
def train(read, tmp_path):
    def train(text, **options):
        data = read(text, **options)
        model = replace(fit(data.dataset, Recipe("classical")), source=data.source)
        save_model(model, tmp_path / "model.json")
        return tmp_path / "model.json"

    return train


@pytest.fixture
def model(iris, train):
    return train(iris.text())


@pytest.fixture
def predict(save, capsys):
    def predict(model, text, *flags):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        command.run(parser.parse_args(map(str, [model, save(text, "new.csv"), *flags])))
        return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))

    return predict


def test_predictions_follow_the_input(iris, model, predict, either_way):
    rows = [[f"{n:03}" if n else "id", *row[::-1]] for n, row in enumerate(iris.rows())]
    rows[0] = [name.upper() for name in rows[0]]
    found = predict(model, iris.text(";", rows).replace(".", ","))
    assert list(found[0]) == [*rows[0], *ADDED]
    assert [row["ID"] for row in found] == [row[0] for row in rows[1:]]
    assert found[0]["SL"] == "5,1"
    peer = LinearDiscriminantAnalysis().fit(iris.values, iris.labels)
    assert [row["predicted"] for row in found] == peer.predict(iris.values).tolist()
    probabilities = [[float(row[name]) for name in ADDED[1:4]] for row in found]
    np.testing.assert_allclose(probabilities, peer.predict_proba(iris.values), atol=0.01)


def test_every_row_is_kept(model, predict, either_way):
    text = "sl,sw,pl,pw\n" + "5.1,3.5,1.4,0.2\n" * 20 + ",,,\nlost,3,5.9,2.1\n,,,\n"
    with pytest.warns(UserWarning, match="'lost' in row 22|1 row had no value|shifted") as notices:
        found = predict(model, text)
    assert len(notices) == 3
    assert [row["sl"] for row in found[19:]] == ["5.1", "", "lost"]
    assert found[-1]["predicted"] == "virginica"


def test_rows_are_numbered_as_fit_numbers_them(iris, model, read, predict, either_way):
    rows = iris.rows()
    rows[100][0] = "lost"
    text = iris.text(rows=[*rows[:50], [""] * 5, *rows[50:]])
    assert "'lost' in row 100 (line 102)" in read(text).notices[0]
    with pytest.warns(UserWarning, match=r"'lost' in row 100 \(line 102\)"):
        found = predict(model, text)
    assert (len(found), found[99]["sl"]) == (150, "lost")


def test_a_bad_cell_is_named(iris, train, predict):
    (row,) = predict(train(iris.text()), "sl,sw,pl,pw\n5.1,35,1.4,0.2\n")
    assert (row["verdict"], row["column"]) == ("bad_cell", "sw")


def test_the_decimal_mark_comes_from_the_model(train, predict):
    text = "x;class\n" + "".join(f"{n},5;low\n{1200 + n},5;high\n" for n in range(5))
    assert predict(train(text), "x;y\n1.204;a\n")[0]["predicted"] == "high"
    assert predict(train(text.replace(",", ".")), "x;y\n1.204;a\n")[0]["predicted"] == "low"


def test_types_come_from_the_model(train, predict):
    model = train("g,class\n" + "1,a\n1,a\n1,a\n1,b\nx,b\nx,b\nx,b\nx,a\n")
    with pytest.warns(UserWarning, match="not seen, read as blank: '7'|no value"):
        found = predict(model, "g,n\n1.0,1\n X,2\n7,3\n")
    assert [row["predicted"] for row in found[:2]] == ["a", "b"]
    assert float(found[2]["p_a"]) == pytest.approx(0.5)


def test_clashing_names_are_moved(model, predict):
    with pytest.warns(UserWarning, match="'predicted_input'"):
        (row,) = predict(model, "sl,sw,pl,pw,predicted\n5.1,3.5,1.4,0.2,old\n")
    assert (row["predicted_input"], row["predicted"]) == ("old", "setosa")


def test_row_names_and_a_sheet_s_whole_numbers_pass_through(model, predict, tmp_path):
    cells = {"": ["r1"], "id": [12.0], "sl": [5.1], "sw": [3.5], "pl": [1.4], "pw": [0.2]}
    write_table(tmp_path / "in.xlsx", [cells])
    (row,) = predict(model, (tmp_path / "in.xlsx").read_bytes())
    assert list(row.items())[:3] == [("", "r1"), ("id", "12"), ("sl", "5.1")]


def test_a_file_with_no_rows(model, predict, tmp_path):
    predict(model, "sl,sw,pl,pw\n", "--output", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["sl,sw,pl,pw," + ",".join(ADDED)]


def test_xlsx_and_parquet(model, predict, tmp_path):
    text = "id,sl,sw,pl,pw,note\n007,5.1,3.5,1.4,0.2,=1+1\n"
    expected = ["007", 5.1, 3.5, 1.4, 0.2, "=1+1", "setosa"]
    for name in ("out.xlsx", "out.parquet"):
        predict(model, text, "--output", tmp_path / name)
    sheet = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert sheet.to_python()[1][:7] == expected
    assert list(pl.read_parquet(tmp_path / "out.parquet").row(0)[:7]) == expected


@pytest.mark.parametrize(
    ("text", "output", "message"),
    [
        ("sl,sw,pl,pww\n1,2,3,4\n", "out.csv", "no column 'pw'. Did you mean 'pww'"),
        ("sl,sw,pl,pw\n1,2,3,4\n1,2,3\n", "out.csv", "Line 3"),
        ("sl,sw,pl,pw\n" + "1,2,3,big\n" * 9, "out.csv", "needs numbers in column 'pw'"),
        ("sl,sw,pl,pw\n1,2,3,4\n", "new.csv", "over the input"),
        ("sl,sw,pl,pw\n1,2,3,4\n", "out.docx", "end its name in"),
    ],
)
def test_refusals_write_nothing(model, predict, tmp_path, text, output, message):
    with pytest.raises(ValueError, match=message):
        predict(model, text, "--output", tmp_path / output)
    assert {path.name for path in tmp_path.iterdir()} == {"data.csv", "model.json", "new.csv"}
    assert (tmp_path / "new.csv").read_text() == text


def test_formulas_get_an_apostrophe(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", " =1", "-x"]
    plain = ["-1.5", "+3", "-1,5", "-5%", "-1e-3", "+", "-", "a=b", "007"]
    write_table(tmp_path / "out.csv", [{"=name": formulas}, {"=name": plain}])
    with (tmp_path / "out.csv").open(newline="") as file:
        found = [row[0] for row in csv.reader(file)]
    assert found == ["'=name", *(f"'{text}" for text in formulas), *plain]


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.csv.gz", "a.xlsx", "a.parquet"])
def test_chunks_make_one_table(iris, read, tmp_path, name):
    columns = {**dict(zip(iris.names, iris.values.T, strict=True)), "class": iris.labels}
    parts = (slice(0, 70), slice(70, None))
    write_table(tmp_path / name, ({k: v[part] for k, v in columns.items()} for part in parts))
    iris.check(read(tmp_path / name))


def test_a_sheet_that_overflows_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("robustda.files.writing.MOST_ROWS", 3)
    with pytest.raises(ValueError, match="a sheet holds"):
        write_table(tmp_path / "out.xlsx", [{"x": [1, 2]}, {"x": [3]}])
    assert not list(tmp_path.iterdir())


def test_a_test_file_is_read_against_the_model(model, save):
    rows = "VIRGINICA,1,2,3,4\nother,1,2,3,4\nsetosa,5,6,7,8\n"
    data, _ = read_test(save("Class,pw,pl,sw,sl\n" + rows, "test.csv"), load_model(model))
    assert data.labels.codes.tolist() == [2, 0]
    assert (data.features.names[0], data.features.columns[0].tolist()) == ("sl", [4, 8])
    assert any("no class 'other'" in notice for notice in data.notices)


def test_predict_imports_no_slow_library(iris, model, save):
    code = (
        "import argparse, sys; from robustda.cli import predict as p;"
        "a = argparse.ArgumentParser(); p.add_arguments(a); p.run(a.parse_args());"
        "sys.exit(sorted({'pandas', 'scipy', 'sklearn', 'pyarrow'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, model, save(iris.text())], capture_output=True
    )
    assert (done.returncode, done.stdout.count(b"\n")) == (0, 151), done.stderr


def test_parquet_takes_the_widest_type_of_any_chunk(tmp_path, monkeypatch):
    monkeypatch.setattr("robustda.files.writing._GROUP_CELLS", 1)
    kinds = [pl.Series([kind], dtype=pl.Categorical) for kind in "ab"]
    chunks = [{"x": [1], "note": [None], "k": kinds[0]}, {"x": [2.5], "note": ["b"], "k": kinds[1]}]
    write_table(tmp_path / "a.parquet", chunks)
    assert pl.read_parquet(tmp_path / "a.parquet").rows() == [(1.0, None, "a"), (2.5, "b", "b")]
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]


def test_a_low_word_has_the_value_that_it_had_in_fitting(train, save):
    model = load_model(train("x,class\nbdl,a\n0.4,a\n5.5,b\n6.5,b\n"))
    (values,) = NewRows(save("x,y\n<LOD,1\n9,2\n", "new.csv"), model).map(lambda b: b.values)
    assert values.ravel().tolist() == [0.2, 9]


def test_codes_and_value_labels_stand_for_each_other(train, save, tmp_path):
    frame = pl.DataFrame(
        {"smoker": [1, 1, 2, 2, 1, 2], "item": [1, 2, 2, 3, 3, 1], "class": [1, 1, 1, 2, 2, 2]}
    )
    labels = {"smoker": {1: "yes", 2: "no"}, "item": {3: "often"}, "class": {1: "ill", 2: "well"}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    model = load_model(train(tmp_path / "a.sav"))
    data, _ = read_test(save("smoker,item,class\n1,Often,2\nno,2,ill\n"), model)
    smoker, item = data.features.columns
    assert [smoker.levels[k] for k in smoker.codes] == ["yes", "no"]
    assert (item.tolist(), data.labels.codes.tolist()) == ([3, 2], [1, 0])
    assert not any("blank" in notice for notice in data.notices)


def test_new_samples_in_columns(model, predict):
    with pytest.warns(UserWarning, match="a column for each sample"):
        found = predict(model, "Sample,u,v\npw,0.2,2.2\nsl,5,7\nsw,3.4,3\npl,1.4,6\n")
    assert [(row["Sample"], row["predicted"]) for row in found] == [
        ("u", "setosa"),
        ("v", "virginica"),
    ]


def test_wavelengths_match_however_they_are_written(train, predict):
    model = train("700.5,400.0,550,class\n1,2,3,a\n2,1,4,a\n7,5,3,b\n8,7,5,b\n9,5,4,b\n2,3,2,a\n")
    assert predict(model, "700,5;400;550,0\n8;6;4\n")[0]["predicted"] == "b"


def test_a_column_beside_the_model_s(model, save, either_way):
    text = "sl,sw,pl,pw,year\n" + "".join(
        f"5,3,1,0.2,{year}\n" for year in ["2021", "", "2020.0"] * 50
    )
    rows = NewRows(save(text, "new.csv"), load_model(model), by="Year", copy=False)
    assert rows.by_levels == (2020, 2021)
    assert np.concatenate(list(rows.map(lambda batch: batch.by))).tolist() == [1, -1, 0] * 50


def test_every_row_of_the_training_file(iris, read, model):
    rows = read(iris.text().replace("setosa", "", 9)).every_row(load_model(model))
    np.testing.assert_array_equal(np.vstack(list(rows.map(lambda b: b.values))), iris.values)


def test_a_sheet_s_errors_are_copied(model, predict, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["sl", "sw", "pl", "pw"])
        sheet.write_row(1, 0, [5.1, 3.5, 1.4])
        sheet.write_formula(1, 3, "=1/0", None, "#DIV/0!")
    with pytest.warns(UserWarning, match="spreadsheet's error"):
        assert predict(model, (tmp_path / "in.xlsx").read_bytes())[0]["pw"] == "#DIV/0!"


def test_numeric_reads_numbers_with_a_unit_here_and_in_new_rows(train, save):
    text = "x;class\n1.5 kg;a\n2 kg;a\n5.5 KG;b\n7kg;b\n"
    model = load_model(train(text, numeric=["x"]))
    rows = NewRows(save("x;y\n1,200 kg;1\n9;2\n3 lb;3\n", "new.csv"), model)
    np.testing.assert_array_equal(*rows.map(lambda b: b.values.ravel()), [1200, 9, np.nan])
    assert "1 cell with no number, read as blank: '3 lb'" in rows.notices[0]


def test_a_damaged_source_section_is_refused(model, save, iris):
    with pytest.raises(ValueError, match="damaged"):
        NewRows(save(iris.text()), replace(load_model(model), source={"low": {"sl": "x"}}))
