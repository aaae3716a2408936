import numpy as np
import polars as pl
import pytest

from robustda import read_table
from robustda.files.cells import read_cell, read_cells

NAN = float("nan")
CELLS = {
    **dict.fromkeys(["NA", "n/a", "?", "-", ".", "#DIV/0!", "", " ", "NaN"], NAN),
    "<0.01": 0.005,
    "< 4": 2,
    "$1,234.50": 1234.5,
    "-€3": -3,
    "3 €": 3,
    "($3.50)": -3.5,
    "\N{MINUS SIGN}2.5": -2.5,
    "5%": 0.05,
    "0.7 %": 0.007,
    "1,234": 1234,
    "1,234,567": 1234567,
    "12,34,567": 1234567,
    "1'234.5": 1234.5,
    "1\N{NO-BREAK SPACE}234.5": 1234.5,
    "1.5E-3": 0.0015,
    "1.234": 1.234,
    "5,1": 5.1,
    **{"3-4": 3.5, "3 to 4": 3.5, ">9": 9, "3+": 3, "5 or more": 5, "under 8": 4},
    **dict.fromkeys(["bdl", "<LOD", "< L.O.Q.", "b.d.", "trace", "Not detected"], 2.15),
    **dict.fromkeys(
        ["broken", "inf", "1e999", "5..1", "1,2,3", "4-3", "5²", "ND", "1/2/2024"], NAN
    ),
}


def with_cell(iris, text, row=120, delimiter=";"):
    rows = iris.rows()
    rows[row][0] = text
    return iris.text(delimiter, rows)


def column(read, cells, delimiter=";", other="0", **options):
    rows = (f'"{cell}"{delimiter}{other}{delimiter}{"ab"[n % 2]}\n' for n, cell in enumerate(cells))
    text = f"x{delimiter}y{delimiter}class\n" + "".join(rows)
    return read(text, **options).features.columns[0]


@pytest.mark.parametrize("text", CELLS)
def test_one_cell_in_a_number_column(iris, read, either_way, text):
    expected = iris.values[:, 0].copy()
    expected[119] = CELLS[text]
    np.testing.assert_array_equal(read(with_cell(iris, text)).features.columns[0], expected)


def test_bulk_reading_agrees_with_cell_by_cell():
    random = np.random.default_rng(0)
    alphabet = list("0112345..,,-+e% $<")
    cells = ["".join(random.choice(alphabet, random.integers(1, 7))) for _ in range(6000)]
    values, _ = read_cells(pl.Series(cells))
    np.testing.assert_array_equal(values, [read_cell(cell)[0] for cell in cells])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("broken", "'broken' in row 120 (line 121)"),
        ("inf", "'inf' in row 120 (line 121)"),
        ("a\u202eb", r"'a\u202eb'"),
        ("<0.01", "half the limit"),
        ("(5.1)", "read as negative"),
        ("5,1", "Both . and ,"),
    ],
)
def test_notices(iris, read, either_way, text, words):
    (notice,) = read(with_cell(iris, text)).notices
    assert words in notice
    assert "'sl'" in notice


def test_usual_blanks_need_no_notice(iris, read):
    assert read(with_cell(iris, "n/a")).notices == ()


def test_many_words_among_measurements_are_blanks(read):
    values = column(read, [f"{n}.5" if n % 3 else "lost" for n in range(30)])
    assert np.isnan(values).sum() == 10


def test_codes_beside_a_common_word_are_categories(read, either_way):
    assert column(read, [*"012" * 100, *["3+"] * 60]).levels == ("0", "1", "2", "3+")


@pytest.mark.parametrize(
    ("cells", "other", "expected"),
    [
        (["1.234", "987"], "0,5", [1234, 987]),
        (["1,234", "987"], "0,5", [1.234, 987]),
        (["1,234", "987"], "0.5", [1234, 987]),
        (["1.234", "987"], "0.5", [1.234, 987]),
        (["1.234", "1.234,5"], "0", [1234, 1234.5]),
        (["1,234", "0,125"], "0", [1.234, 0.125]),
    ],
)
def test_other_cells_settle_the_decimal_mark(read, cells, other, expected):
    assert column(read, cells, other=other).tolist() == expected


def test_thousands_that_first_appear_late(read, either_way):
    assert column(read, ["987"] * 300 + ["1.234"], other="0,5")[-1] == 1234


def test_a_decimal_mark_that_is_proved_late(read, either_way):
    assert column(read, ["1.234"] * 300 + ["1.234,5"])[0] == 1234


@pytest.mark.parametrize(("cell", "delimiter"), [("1,234", ";"), ("1.234", ";"), ("1,234", ",")])
def test_a_mark_in_doubt_asks_for_the_flag(read, cell, delimiter):
    with pytest.raises(ValueError, match=rf"'x' has {cell} in row 1 \(line 2\).*--decimal"):
        column(read, [cell, "5"], delimiter)
    assert column(read, [cell, "5"], delimiter, decimal=cell[1])[0] == 1.234
    assert column(read, [cell, "5"], delimiter, decimal=".,".replace(cell[1], ""))[0] == 1234


def test_three_decimals_in_a_comma_separated_file(read):
    assert column(read, ["1.234", "5"], ",").tolist() == [1.234, 5]


def test_a_long_column_of_few_spellings_reads_as_a_short_one(tmp_path):
    lines = ["1.5,a", ",b", "<0.2,", "2%,b", "NA,a"]
    for name, copies in (("short.csv", 4), ("long.csv", 3000)):
        (tmp_path / name).write_text("\n".join(["dose,kind", *lines * copies]))
    with pytest.warns(UserWarning, match="below a limit"):
        short, long = (read_table(tmp_path / name) for name in ("short.csv", "long.csv"))
    assert short.dose[:4].fillna(-1).tolist() == [1.5, -1, 0.1, 0.02]
    assert long[:20].equals(short)


LEAD = [f"{x:.2f}" for x in np.geomspace(0.2, 9, 150)]


@pytest.mark.parametrize("word", ["bdl", "ND", "n.d."])
def test_a_word_for_a_low_value_is_half_the_least_in_the_file(read, either_way, word):
    assert column(read, [word] * 200 + LEAD[::-1])[:200].tolist() == [0.1] * 200


def test_nd_is_a_blank_on_request(read):
    assert np.isnan(column(read, ["ND", *LEAD], na_text="blank")[0])


def test_a_low_word_is_never_above_the_numbers(read):
    assert column(read, ["bdl", "-3.5", "2.5"])[0] == -3.5


@pytest.mark.parametrize("cells", [["<20", "20-30", "30-40", ">40"], ["0", "1-5", "6-10"]])
def test_bands_are_categories(read, cells):
    assert set(column(read, cells * 30).levels) == set(cells)


def test_sheet_errors_get_a_notice(iris, read, either_way):
    assert "1 cell with a spreadsheet's error" in read(with_cell(iris, "#NAME?")).notices[0]
