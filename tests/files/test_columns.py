import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
N = np.arange(150)
LEFT_OUT = {
    "n": (N + 1, "row number"),
    "tens": (N * 10, "row number"),
    "timestamp": (1.7e9 + N * 60.5, "dates"),
    "smoker": (["x" if n % 2 else "" for n in N], "one label and blanks"),
    "down": (500 - N, "row number"),
    "within class": (N % 50 + 1, "row number"),
    "filtered": (np.sort(RANDOM.choice(220, 150, replace=False)), "row number"),
    "shuffled": (RANDOM.permutation(150) + 1001, "row number"),
    "PatientID": (RANDOM.integers(10**7, size=150), "identifier"),
    "Sample No.": (np.cumsum(RANDOM.integers(1, 99, 150)), "identifier"),
    "subject": (N // 3, "identifier"),
    "CUSTNUM": (70_000 + RANDOM.choice(20_000, 150, replace=False), "identifier"),
    "client": (RANDOM.integers(10**8, 10**9, 150), "identifier"),
    "lot": ([f"{'' if n % 9 else 'PC '}{RANDOM.integers(10**6)}" for n in N], "identifier"),
    "tag": ([f"N{n}A" for n in N], "identifier"),
    "seen": ([f"2024-03-{n % 3 + 1:02}" for n in N], "dates"),
    "when": ([f"{n % 12 + 1}/3/24 9:30" for n in N], "dates"),
    "visit_date": (20240101 + N % 9, "dates"),
    "notes": ([f"found near the gate on day {n % 30}" for n in N], "free text"),
    "remark": (["check" if n < 3 else "" for n in N], "only a few rows"),
    "mass": ([f"{n % 40}.5 kg" for n in N], "units"),
    "nothing": ([""] * 150, "empty"),
}
KEPT = {
    "likert": RANDOM.integers(1, 6, 150),
    "sorted age": np.sort(RANDOM.integers(18, 90, 150)),
    "sorted income": np.sort(RANDOM.choice(90_000, 150, replace=False)),
    "year": RANDOM.integers(2007, 2010, 150),
    "month": N % 12 + 1,
    "NO": RANDOM.integers(0, 60, 150),
    "ring number": RANDOM.integers(1, 29, 150),
    "index": RANDOM.normal(size=150).round(2),
    "lipid": RANDOM.choice(9000, 150, replace=False),
    "northing": RANDOM.integers(5_100_000, 5_900_000, 150),
    "budget": RANDOM.integers(10**4, 10**5, 150) * 1000,
    "backer": RANDOM.choice(["none", "parent", "partner"], 150, p=[0.9, 0.05, 0.05]),
    "SL": RANDOM.normal(size=150).round(2),
    "island": RANDOM.choice(["Dream", "Biscoe", "None"], 150),
}


def with_column(iris, name, cells):
    pairs = zip(iris.rows(), [name, *map(str, cells)], strict=True)
    return iris.text(",", [[*row, cell] for row, cell in pairs])


@pytest.mark.parametrize("name", LEFT_OUT)
def test_left_out_with_a_notice(iris, read, name):
    cells, reason = LEFT_OUT[name]
    data = read(with_column(iris, name, cells))
    iris.check(data)
    assert reason in data.left_out[name]
    notice, *grouping = data.notices
    assert len(grouping) == (name == "subject")
    assert name in notice
    assert "--columns" in notice


@pytest.mark.parametrize("name", KEPT)
def test_measurements_are_kept(iris, read, name):
    data = read(with_column(iris, name, KEPT[name]))
    assert data.features.names == (*iris.names, name)
    assert name.startswith("sorted") or data.notices == ()


def test_columns_brings_one_back(iris, read):
    data = read(with_column(iris, "n", N), columns=["N", "sl"])
    assert data.features.names == ("n", "sl")
    assert "'n' gives the label away" in data.notices[0]


def test_dates_come_back_as_days(iris, read):
    data = read(with_column(iris, "seen", ["1970-01-11 12:00"] * 150), columns=["seen"])
    assert data.features.columns[0][0] == 10.5
    with pytest.raises(ValueError, match="year first"):
        read(with_column(iris, "seen", ["01/02/2024"] * 150), columns=["seen"])


@pytest.mark.parametrize(
    "cells",
    [N // 50, np.array(["x", "y", "z"])[N // 50], N // 25 * 7 % 6, np.where(N % 37, N // 50, 0)],
)
def test_a_column_that_gives_the_label_away(iris, read, cells):
    (notice,) = read(with_column(iris, "other", cells)).notices
    assert "'other' gives the label away" in notice


def test_ignore_and_group(iris, read):
    data = read(with_column(iris, "bird", N // 3), ignore=["SW"], group="Bird")
    assert data.features.names == ("sl", "pl", "pw")
    assert data.groups.codes.tolist() == (N // 3).tolist()


def test_an_identifier_names_rows_as_typed(iris, read, either_way):
    data = read(with_column(iris, "id", [f"{n:03}" for n in N]))
    column = data.typed([data.identifier]).table.columns[0]
    assert column.levels[column.codes[7]] == "007"
    assert data.typed().table.names == (*iris.names, "class", "id")


def test_limit_on_levels(read):
    text = "g,class\n" + "".join(f"g{n},{n % 2}\n" for n in range(1500))
    with pytest.raises(ValueError, match="no column to fit on"):
        read(text)
    with pytest.raises(ValueError, match="more than 1,000 different labels"):
        read(text, columns=["g"])


def test_a_wide_table_raises_no_false_alarm(read):
    values = np.random.default_rng(0).integers(0, 500, size=(20, 3000))
    rows = [",".join(map(str, row)) + f",{n % 2}" for n, row in enumerate(values)]
    data = read("\n".join([",".join(f"g{j}" for j in range(3000)) + ",class", *rows]))
    np.testing.assert_array_equal(np.column_stack(data.features.columns), values)
    assert data.notices == ()


def test_sample_numbers_in_a_file_with_no_header(iris, read):
    numbers = np.random.default_rng(0).lognormal(13, 1, 150).astype(int)
    rows = [[str(number), *row] for number, row in zip(numbers, iris.rows()[1:], strict=True)]
    assert list(read(iris.text(",", rows), "V6", header_line=0).left_out) == ["V1"]


def test_large_intensities_are_not_identifiers(read):
    values = np.random.default_rng(0).integers(10**7, 10**8, size=(40, 8))
    text = "".join(",".join(map(str, row)) + f",{n % 2}\n" for n, row in enumerate(values))
    assert read(text, "V9", header_line=0).left_out == {}


def test_every_guess_can_be_overruled(iris, read, either_way):
    data = read(with_column(iris, "n", N % 31), numeric=["N"], categorical="pw")
    assert data.features.columns[3].levels[:2] == ("0.1", "0.2")
    assert data.features.columns[4].tolist() == (N % 31).tolist()
    assert "n" in read(with_column(iris, "n", N), numeric=["n"]).features.names
    counts = read(with_column(iris, "n", ["0", "1", "3+"] * 50), numeric=["n"])
    assert counts.features.columns[4][:3].tolist() == [0, 1, 3]
    with pytest.raises(ValueError, match="both numeric and categorical"):
        read(iris.text(), numeric=["sl"], categorical=["SL"])
    with pytest.raises(ValueError, match="given as numeric, but has only text"):
        read(with_column(iris, "n", ["a", "b"] * 75), numeric=["n"])


SUBJECTS = {
    "subject_id": [f"B{n:02}" for n in N // 10],
    "bird": [f"B{n:02}" for n in N // 10],
    "patient": N // 25,
    "participant": N * 7 % 20,
}


@pytest.mark.parametrize("name", SUBJECTS)
def test_repeated_subjects_are_kept_together(iris, read, name):
    text = with_column(iris, name, SUBJECTS[name])
    data = read(text)
    assert [data.groups.levels[k] for k in data.groups.codes] == list(map(str, SUBJECTS[name]))
    assert "repeats within classes" in data.notices[-1]
    assert read(text, ignore=[name]).groups is None


@pytest.mark.parametrize("cells", [N % 50, [f"S{n}" if n % 3 else "NA" for n in N]])
def test_names_that_do_not_repeat_in_a_class_make_no_groups(iris, read, cells):
    data = read(with_column(iris, "id", cells))
    assert (list(data.left_out), data.groups) == (["id"], None)
