import gzip
import io
import re

import pytest

pytestmark = pytest.mark.usefixtures("either_way")


def commas(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text)


def lines(iris, change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(iris.text().split()))


SAME = {
    "plain": lambda iris: iris.text(),
    "semicolons": lambda iris: iris.text(";"),
    "tabs": lambda iris: iris.text("\t"),
    "bars": lambda iris: iris.text("|"),
    "single spaces": lambda iris: iris.text(" "),
    "aligned": lambda iris: iris.text("", [[c.rjust(11) for c in row] for row in iris.rows()]),
    "decimal commas": lambda iris: commas(iris.text(";")),
    "decimal commas and tabs": lambda iris: commas(iris.text("\t")),
    "decimal commas and spaces": lambda iris: commas(iris.text("   ")),
    "quoted decimal commas": lambda iris: re.sub(r"(\d)\.(\d)", r'"\1,\2"', iris.text()),
    "all quoted": lambda iris: iris.text(", ", [[f'"{c}"' for c in row] for row in iris.rows()]),
    "padded": lambda iris: iris.text(" , "),
    "utf-8 mark": lambda iris: iris.text().encode("utf-8-sig"),
    "gzip": lambda iris: gzip.compress(iris.text().encode()),
    "crlf": lambda iris: iris.text().replace("\n", "\r\n"),
    "cr": lambda iris: iris.text().replace("\n", "\r"),
    "no last line end": lambda iris: iris.text().strip(),
    "sep line": lambda iris: "sep=;\n" + commas(iris.text(";")),
    "empty rows": lambda iris: lines(iris, lambda n, x: x + "\n\n,,,,\n  " * (n in (0, 70, 150))),
    "bare delimiters": lambda iris: lines(iris, lambda n, x: x + "\n,,,," * (n in (70, 150))),
    "empty columns": lambda iris: lines(iris, lambda n, x: f",{x},,"),
    "delimiter after the data": lambda iris: lines(iris, lambda n, x: x + "," * (n > 0)),
    "delimiter after the names": lambda iris: lines(iris, lambda n, x: x + "," * (n == 0)),
    "doubled tabs": lambda iris: iris.text("\t").replace("\t1.4\t", "\t\t1.4\t"),
    "a late doubled tab": lambda iris: iris.text("\t").replace("7.9\t", "7.9\t\t"),
    "target in capitals": lambda iris: iris.text().replace("class", "CLASS"),
}
NOTICED = {
    "utf-16": (lambda iris: iris.text("\t").encode("utf-16"), "read as UTF-16"),
    "titles": (lambda iris: 'Iris, "1935" data\nRows,150\n\n' + iris.text(), "from line 4"),
    "padded titles": (lambda iris: "Iris;;;;\n;;;;\n" + iris.text(";"), "from line 3"),
    "group names": (lambda iris: "Sepal,,Petal,,\n" + iris.text(), "from line 2"),
    "units": (lambda iris: iris.text().replace("class\n", "class\ncm,cm,cm,cm,\n"), "Line 2"),
    "a note": (lambda iris: iris.text() + "Measured in spring, in cm.\n", "under the table"),
    "padded notes": (
        lambda iris: iris.text() + ",,,,\nSource:,Anderson,,,\n* in cm,,,,\n",
        "under the table",
    ),
    "write.csv": (lambda iris: lines(iris, lambda n, x: f'"{n or ""}",{x}'), "row names"),
    "write.table": (lambda iris: lines(iris, lambda n, x: f'"r{n}",' * (n > 0) + x), "row names"),
    "pandas": (lambda iris: lines(iris, lambda n, x: f"{n or 'Unnamed: 0'},{x}"), "row names"),
}


@pytest.mark.parametrize("form", SAME)
def test_form_gives_the_clean_result_in_silence(iris, read, form):
    data = read(SAME[form](iris))
    iris.check(data)
    assert data.features.names == iris.names
    assert data.notices == ()


@pytest.mark.parametrize("form", NOTICED)
def test_form_gives_the_clean_result_with_a_notice(iris, read, form):
    content, words = NOTICED[form]
    data = read(content(iris))
    iris.check(data)
    assert len(data.notices) == 1
    assert words in data.notices[0]


def test_standard_input(iris, monkeypatch):
    from robustda.files.training import read_training

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(iris.text(";").encode())))
    iris.check(read_training("-", "class"))


@pytest.mark.parametrize("word", ["Größe", "café", "µg", "Temp °C", "£", "Tromsø"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_accents(read, word, encoding):
    data = read(f"{word};class\n1,5;a\n2,5;b\n".encode(encoding))
    assert data.features.names == (word,)
    assert len(data.notices) == (encoding != "utf-8")


def test_encoding_flag(read):
    content = "длина,class\n1.5,да\n2.5,нет\n".encode("cp1251")
    assert read(content, encoding="cp1251").labels.levels == ("да", "нет")
    with pytest.raises(ValueError, match=r"Line 1 .* not UTF-8 .*--encoding"):
        read(content, encoding="utf-8")


def test_lines_count_titles_empty_lines_and_breaks_in_cells(iris, read):
    rows = [[*row, f'"note {n}\nends, here"'] for n, row in enumerate(iris.rows())]
    data = read("Title\n\n" + iris.text(",", rows))
    iris.check(data)
    assert data.lines.tolist() == list(range(5, 305, 2))


def test_stray_quotation_marks_swallow_no_rows(iris, read):
    rows = [
        [*row, f'pot {n}"' if n in (40, 43, 90) else f"pot {n}"]
        for n, row in enumerate(iris.rows())
    ]
    iris.check(read(iris.text(",", rows)))


def test_labels_with_spaces_in_aligned_columns(read):
    data = read("x    class\n1.5  grey soil\n2.5  red\n3.5  grey soil\n")
    assert data.class_counts == {"grey soil": 2, "red": 1}


def test_names_that_are_numbers(read):
    data = read("400,402,404,class\n0.1,0.2,0.3,a\n0.3,0.1,0.2,b\n")
    assert data.features.names == ("400", "402", "404")


def test_names_in_two_rows_are_joined(iris, read):
    data = read("Sepal,,Petal,,class\nL,W,L,W,\n" + iris.text(",", iris.rows()[1:]))
    iris.check(data)
    assert data.features.names == ("Sepal L", "Sepal W", "Petal L", "Petal W")


def test_a_first_row_of_stray_words_is_not_units(iris, read):
    assert len(read(iris.text().replace("5.1,3.5,1.4,0.2", "lost,lost,lost,lost")).rows) == 150


def test_no_header(iris, read):
    text = iris.text(",", iris.rows()[1:])
    with pytest.raises(ValueError, match="--header-line 0"):
        read(text)
    iris.check(read(text, "V5", header_line=0))


def test_flags_overrule_the_layout(iris, read):
    text = "a:b:c:d:class\n" + iris.text(":")
    assert read(text, delimiter=":", header_line=2).features.names == iris.names


@pytest.mark.parametrize("number", [1, 100, 150])
@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("5.1,3.5,1.4,setosa", "has 4 cells"),
        ("5.1,3.5,1.4,0.2", "has 4 cells"),
        ("5,1,3.5,1.4,0.2,setosa", "has 6 cells"),
        ("5,1,3.5,1.4,0.2,", "has 6 cells"),
        ('5.1,3.5,1.4,0.2,"setosa', "quotation mark"),
    ],
)
def test_a_faulty_row_is_named(iris, read, number, row, problem):
    with pytest.raises(ValueError, match=f"Line {number + 1} of .*data.csv .*{problem}"):
        read(lines(iris, lambda n, line: row if n == number else line))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("2,30,?,2\n1,50,1,2\n2,41,2,1\n", "no column names"),
        ("x,class\n", "no rows of data"),
        ("x,y,x ,class\n1,2,3,a\n", r"repeats the column name 'x' \(columns 1 and 3\)"),
        ("x,klass\n1,a\n", "no column 'class'. Did you mean 'klass'"),
        ("x,Class,CLASS\n1,a,b\n", "could be any of"),
        ("x,class\n1,\n2,\n", "No row"),
        (gzip.compress(b"x,class\n1,a\n", mtime=0)[:-9], "damaged gzip"),
        (b"PAR1\x15 cut off", "damaged Parquet"),
        (b"PK\x03\x04 cut off", "cannot be read as a workbook"),
        (b"$FL2 cut off", "cannot be read as an SPSS file"),
        (bytes(range(256)), "not a table in a known format"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_limit_on_columns(iris, read, monkeypatch):
    monkeypatch.setattr("robustda.files.formats.pieces.MAX_COLUMNS", 4)
    with pytest.raises(ValueError, match="5 columns, and the limit is 4"):
        read(iris.text())


def test_a_last_row_with_only_a_label_is_not_a_note(read):
    rows = "great spotted wood pecker,1.5,2\nwren,2.5,3\n" * 3
    assert len(read(f"class,x,y\n{rows},,\ngreat spotted wood pecker,,\n").rows) == 7


def test_a_survey_s_second_row_of_questions(read):
    rows = [f"{'Yes' if n % 3 else 'No'},{'Tea' * (n % 5 > 2)},{'ab'[n % 2]}\n" for n in range(40)]
    data = read("Cycle?,Drinks,class\nResponse,Tea,Response\n" + "".join(rows))
    assert data.class_counts == {"a": 20, "b": 20}


def test_comments_above_a_table_with_no_header(iris, read):
    text = "# north plot, 1935, by the road, in cm, dry\n# second season\n\n" + iris.text(
        ",", iris.rows()[1:]
    )
    iris.check(read(text, "V5", header_line=0))
    with pytest.raises(ValueError, match="line 3 looks like data"):
        read(text.partition("\n")[2])


@pytest.mark.parametrize(("order", "target"), [(1, "(column 5)"), (-1, "(column 1)")])
def test_the_class_column_has_no_name(iris, read, order, target):
    rows = [
        list(iris.names),
        *(row[:4] + row[4:] if order > 0 else row[4:] + row[:4] for row in iris.rows()[1:]),
    ]
    data = read(iris.text(",", rows), target)
    iris.check(data)
    assert data.features.names == iris.names


def test_a_given_header_is_not_joined_to_the_row_above(read):
    with pytest.raises(ValueError, match="repeats the column name 'x'"):
        read(",1,2\nx,x,class\n1,2,a\n3,4,b\n", header_line=2)


@pytest.mark.parametrize("names", ["700.5,400.25,550", "400,402,404", "1800,1798,1796"])
@pytest.mark.parametrize("above", ["", "Spectra\n"])
def test_wavelengths_are_names(read, save, names, above):
    text = f"{above}class,{names}\n" + "1,0.1,0.2,0.3\n2,0.3,0.1,0.2\n" * 3
    assert read(text).features.names == tuple(names.split(","))


@pytest.mark.parametrize("layout", ["second", "last", "only header", "no corner"])
@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_samples_in_columns(iris, read, layout, delimiter):
    *values, labels = map(list, zip(*iris.rows(), strict=True))
    names = ["Sample", *(f"S{n}" for n in range(150))]
    rows = {
        "second": [["Iris"], names, labels, *values],
        "last": [names, *values, labels],
        "only header": [labels, *values],
        "no corner": [names[1:], labels, *values],
    }[layout]
    data = read(iris.text(delimiter, rows))
    iris.check(data)
    assert (data.features.names, data.line_word, data.lines[0]) == (iris.names, "column", 2)


@pytest.mark.parametrize("last", ["# 3,a,1,2,3,4,5", "*S3,a,1,,,,", "Source 3,a,1,,,,"])
def test_a_last_row_of_data_is_not_a_note(read, last):
    assert len(read(f"id,class,v,w,x,y,z\nS1,a,1,2,3,4,5\nS2,b,2,3,4,5,6\n{last}\n").rows) == 3
