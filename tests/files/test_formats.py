import datetime
import decimal
import multiprocessing

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter
from pyarrow import parquet

from robustda.cli.main import main
from robustda.files.read_table import ReadingWarning, read_table


@pytest.fixture
def frame(iris):
    return pd.DataFrame(iris.values, columns=iris.names).assign(**{"class": iris.labels})


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def test_parquet(iris, frame, read, tmp_path):
    pl.DataFrame(frame.to_dict("list")).write_parquet(tmp_path / "a [1].parquet")
    iris.check(read(tmp_path / "a [1].parquet"))


def test_ods(iris, frame, read, tmp_path):
    pytest.importorskip("odf")
    frame.to_excel(tmp_path / "a.ods", index=False)
    iris.check(read(tmp_path / "a.ods"))


def test_xls(iris, read, tmp_path):
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("data")
    for number, row in enumerate(iris.rows()):
        for place, cell in enumerate(row):
            sheet.write(number, place, float(cell) if cell[0].isdigit() else cell)
    book.save(tmp_path / "a.xls")
    iris.check(read(tmp_path / "a.xls"))


def test_the_sheet_with_the_data_is_found(iris, frame, read, tmp_path):
    rows = [["Iris"], [], list(frame.columns), *frame.to_numpy().tolist()]
    other = [["x", "class"], [1, "a"], [2, "b"]]
    path = workbook(tmp_path / "a.xlsx", Notes=[["class", "the species"]], Data=rows, Old=other)
    data = read(path)
    iris.check(data)
    assert (data.line_word, data.lines[0]) == ("sheet row", 4)
    assert "'Data'. --sheet picks another" in data.notices[0]
    assert len(read(path, sheet="old").rows) == len(read(path, sheet="3").rows) == 2
    with pytest.raises(ValueError, match=r"no sheet 'New'. It has 'Notes', 'Data' and 'Old'"):
        read(path, sheet="New")


def test_a_merged_label_covers_its_rows(iris, read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [*iris.names, "class"])
        for place, values in enumerate(iris.values.T):
            sheet.write_column(1, place, values)
        for first in (0, 50, 100):
            sheet.merge_range(first + 1, 4, first + 50, 4, iris.labels[first])
    iris.check(read(tmp_path / "a.xlsx"))


def test_numbers_beside_text_in_a_sheet(read, tmp_path):
    rows = [["x", "class"], [1.234, 1], ["2,5", 1.0], ["1,234", "1"], ["5%", 2], [0.05, 2]]
    data = read(workbook(tmp_path / "a.xlsx", Data=rows))
    assert data.features.columns[0].tolist() == [1.234, 2.5, 1.234, 0.05, 0.05]
    assert data.class_counts == {1: 3, 2: 2}


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_and_missing_values(read, tmp_path, kind):
    frame = pd.DataFrame({"x": [1.5, 99, 2.5, 3.5], "sex": [1, 2, 1, 2], "score": [1, 3, 5, 3]})
    frame["group"] = [1, 1, 2, 3]
    labels = {"group": {1: "ill", 2: "well"}, "sex": {1: "f", 2: "m"}, "score": {1: "low"}}
    path = tmp_path / f"a.{kind}"
    if kind == "sav":
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"x": [99]})
    else:
        frame["x"] = [1.5, "a", 2.5, 3.5]
        missing = {"x": ["a"]}
        pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values=missing)
    data = read(path, "group")
    x, sex, score = data.features.columns
    np.testing.assert_array_equal(x, [1.5, np.nan, 2.5, 3.5])
    assert (sex.levels, score.tolist()) == (("f", "m"), [1, 3, 5, 3])
    assert data.class_counts == {"ill": 2, "well": 1, "3": 1}


def test_parquet_types(read, tmp_path):
    columns = {
        "x": [1.5, np.inf, np.nan, 2.0],
        "^flag$": [True, False, True, False],
        "day": [datetime.date(2024, 1, n) for n in range(1, 5)],
        "list": [[1], [2], [3], [4]],
        "class": [1.0, 2.0, np.nan, 1.0],
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    data = read(tmp_path / "a.parquet")
    assert data.features.names == ("x", "^flag$")
    assert data.class_counts == {1: 2, 2: 1}
    assert any("'inf' in row 2" in notice for notice in data.notices)


def test_read_table_keeps_every_column(save):
    rows = "007;1,5;wren;2024-01-31;so so\n008;lost;wren ;2024-02-01;\n009;2,5;;;good\n"
    with pytest.warns(ReadingWarning, match="'lost' in row 2"):
        frame = read_table(save("id;mass;kind;seen;note\n" + rows))
    assert frame["id"].tolist() == ["007", "008", "009"]
    np.testing.assert_array_equal(frame["mass"], [1.5, np.nan, 2.5])
    assert frame["kind"].cat.codes.tolist() == [0, 0, -1]
    assert frame["seen"][0] == pd.Timestamp("2024-01-31")
    assert frame["note"][2] == "good"


@pytest.mark.filterwarnings("error")
def test_read_table_on_a_clean_file(iris, frame, save, either_way):
    found = read_table(save(iris.text()))
    pd.testing.assert_frame_equal(found, frame.astype({"class": "category"}))


def test_read_table_with_one_column_or_no_rows(save):
    assert read_table(save("x\n1,5\n2\n3,25\n"))["x"].tolist() == [1.5, 2, 3.25]
    assert read_table(save("x,y\n")).columns.tolist() == ["x", "y"]


@pytest.mark.parametrize("corner", [(0, 0), (1_048_570, 16_380)])
def test_a_sheet_past_the_limit_is_refused_before_it_is_loaded(read, tmp_path, corner):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(*corner, ["x", "class"])
        sheet.write(1_048_575, 16_383, 5)
    with pytest.raises(ValueError, match="more than 100,000,000 cells"):
        read(tmp_path / "far.xlsx")


def test_a_hidden_sheet_is_read_only_by_name(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name, rows in {"Old": 2, "Data": 4}.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate([["x", "class"], *[[1.5, "a"]] * rows]):
                sheet.write_row(number, 0, row)
        sheet.activate()
        book.get_worksheet_by_name("Old").hide()
    assert len(read(tmp_path / "a.xlsx").rows) == 4
    assert len(read(tmp_path / "a.xlsx", sheet="Old").rows) == 2


def test_a_sheet_with_samples_in_columns_or_a_note(iris, frame, read, tmp_path):
    rows = [list(frame.columns), *frame.to_numpy().tolist()]
    turned = [["Iris"], ["id", *(f"S{n}" for n in range(150))], *zip(*rows, strict=True)]
    path = workbook(tmp_path / "a.xlsx", Data=turned)
    iris.check(read(path))
    with pytest.warns(ReadingWarning, match="a column for each sample"):
        assert read_table(path, target="class").shape == (150, 6)
    noted = [*(row[::-1] for row in rows), [], ["In cm"]]
    assert len(read(workbook(tmp_path / "b.xlsx", Data=noted)).class_counts) == 3


@pytest.mark.parametrize("write", [pyreadstat.write_xport, pyreadstat.write_por])
def test_sas_and_portable_files(iris, frame, read, tmp_path, write):
    write(frame.round(1), tmp_path / "a")
    data = read(tmp_path / "a")
    np.testing.assert_allclose(np.column_stack(data.features.columns), iris.values)
    assert list(data.class_counts.values()) == [50, 50, 50]


def test_arff(read):
    head = "%\n@RELATION b\n@attribute x real\n@attribute site {1,2}\n@attribute class {a,b}\n"
    data = read(head + "@data\n1.5,1,a\n?,2,b\n2.5,?,a\n")
    np.testing.assert_array_equal(data.features.columns[0], [1.5, np.nan, 2.5])
    assert data.features.columns[1].codes.tolist() == [0, 1, -1]
    assert data.class_counts == {"a": 2, "b": 1}
    with pytest.raises(ValueError, match="ARFF"):
        read(head.replace("real", "string") + "@data\nu,1,a\n")


@pytest.fixture
def answers():
    names = ["q1", "q2", "q3", "region", "class"]
    return pd.DataFrame(np.random.default_rng(0).integers(1, 5, (60, 5)), columns=names)


OFTEN = dict(enumerate(["never", "rarely", "often", "always"], 1))


def test_the_file_s_measure_is_followed(answers, read, tmp_path):
    pyreadstat.write_sav(
        answers,
        path := tmp_path / "a.sav",
        column_labels={"q1": "Do you cycle?"},
        variable_value_labels=dict.fromkeys(["q1", "q2", "q3", "class"], OFTEN),
        variable_measure={
            "q1": "scale",
            "q2": "ordinal",
            "q3": "nominal",
            "region": "nominal",
            "class": "scale",
        },
    )
    data = read(path)
    assert [feature.width for feature in data.dataset.schema.features] == [1, 1, 3, 3]
    assert set(data.class_counts) == set(OFTEN.values())
    assert data.column_labels == {"q1": "Do you cycle?"}
    data = read(path, numeric=["q3"], categorical=["q1"])
    assert set(data.features.columns[0].levels) == set(OFTEN.values())
    assert data.features.columns[2].tolist() == answers.q3.tolist()


def test_labels_that_many_stata_columns_share_are_a_scale(answers, read, tmp_path):
    labels = dict.fromkeys(["q1", "q2", "q3"], OFTEN) | {"region": dict(enumerate("NESW", 1))}
    pyreadstat.write_dta(answers, tmp_path / "a.dta", variable_value_labels=labels)
    assert [f.width for f in read(tmp_path / "a.dta").dataset.schema.features] == [1, 1, 1, 3]


def test_spss_s_weight_variable(answers, read, tmp_path):
    answers.insert(0, "name", "a text of three records")
    settings = {"column_labels": {"q1": "Cycle"}, "missing_ranges": {"q1": [{"lo": 8, "hi": 9}]}}
    pyreadstat.write_sav(answers, path := tmp_path / "a.sav", **settings)
    content = bytearray(path.read_bytes())
    content[76:80] = (5).to_bytes(4, "little")
    path.write_bytes(content)
    assert read(path).dataset.block.weights.tolist() == answers.q2.tolist()
    assert "q2" not in read(path).features.names
    assert read(path, ignore=["q2"]).weights is None


@pytest.mark.parametrize(
    ("cells", "text"),
    [
        (pd.period_range("2020-01", periods=2, freq="M"), "2020-01"),
        (pd.interval_range(0, 2), "(0, 1]"),
        (pa.array(["{}", None], getattr(pa, "json_", pa.string)()), "{}"),
        (pa.array([0, 1], pa.timestamp("s", "+05:30")), "1970-01-01 05:30:00"),
        (pa.array([decimal.Decimal("1.5"), None], pa.decimal256(50, 1)), "1.5"),
        (pa.array([b"ab", b"c"]), "ab"),
        (pa.array([b"\xff\x00", b"c"]), "ff00"),
    ],
)
def test_unusual_parquet_columns(tmp_path, cells, text):
    odd = (
        pa.Table.from_pandas(pd.DataFrame({"odd": cells}))
        if isinstance(cells, pd.Index)
        else pa.table({"odd": cells})
    )
    parquet.write_table(odd.append_column("x", pa.array([1.5, 2])), tmp_path / "a.parquet")
    found = read_table(tmp_path / "a.parquet")
    assert (str(found.odd[0]), found.x.tolist()) == (text, [1.5, 2])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_can_read(iris, save):
    path = save(iris.text() + iris.text(rows=iris.rows()[1:]) * 60)
    expected = read_table(path)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(read_table, [path]).get(60).equals(expected)
        with pytest.raises(ValueError, match="does not exist"):
            pool.apply_async(read_table, ["absent.csv"]).get(60)


def test_variable_labels_are_shown(answers, tmp_path, capsys):
    pyreadstat.write_sav(answers, tmp_path / "a.sav", column_labels={"q1": "Do you cycle?"})
    flags = ["--target", "class", "--method", "classical", "--folds", "2"]
    assert main(["fit", str(tmp_path / "a.sav"), *flags]) == 0
    assert "q1  Do you cycle?" in capsys.readouterr().out
