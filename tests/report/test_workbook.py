"""The workbook, recalculated by LibreOffice with rows typed into it."""

import re
import shutil
import subprocess
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from sklearn.datasets import load_iris

from robustda.model.table import Categories, Table
from robustda.report.sheets import data, score
from robustda.report.workbook import write_workbook

X, Y = load_iris(return_X_y=True)
NUMBERS = dict(zip("abcd", X.T, strict=True))
SITES = np.random.default_rng(0).choice(["AA", "Aa", "a*", '="'], 150)
LABELS = np.array(["=1+1", "b", "漢字"])[Y]
STAKES = {"priors": [0.2, 0.7, 0.1], "costs": {("漢字", "b"): 40}}
CASES = {
    "linear": (NUMBERS, {}),
    "classical": (NUMBERS, {"method": "classical", "priors": [0, 0.5, 0.5]}),
    "stakes": (NUMBERS | {"site": SITES}, STAKES),
    "quadratic": (NUMBERS | {"site": SITES}, {"quadratic": True, **STAKES}),
    "one column": ({"a": X[:, 0]}, {"quadratic": True}),
    "offsets": ({"a": X[:, 0] + 1e9, "b": X[:, 1] * 1e-9, "c": X[:, 2] * 1e6 - 1e12}, {}),
    "quadratic offsets": ({"a": X[:, 0] + 1e9, "b": X[:, 1] * 1e-9}, {"quadratic": True}),
}
ROWS = slice(1, None, 5)
FAULTS = {
    "b is blank": [5, None, 1.4, 0.2, "AA"],
    "c is impossible": [5, 3, 1400, None, "AA"],
    "a is not a number": ["five", 3, 1.4, 0.2, "AA"],
    "site is not a known level": [5, 3, 1.4, 0.2, "aa"],
}


def typed_rows(columns):
    return list(zip(*(column[ROWS].tolist() for column in columns.values()), strict=True))


@pytest.fixture(scope="module")
def recalculated(studied, tmp_path_factory):
    office = shutil.which("soffice") or shutil.which("libreoffice")
    if office is None:
        pytest.skip("LibreOffice is not installed")
    folder, models = tmp_path_factory.mktemp("books"), {}
    for name, (columns, recipe) in CASES.items():
        study, typed = studied(columns, LABELS, **recipe)
        models[name], path = study.model, folder / f"{name}.xlsx"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(score, "READY_ROWS", 40)
            write_workbook(study, path, typed)
        type_rows(path, typed_rows(columns) + (list(FAULTS.values()) if name == "stakes" else []))
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    subprocess.run([*command, *folder.glob("*.xlsx")], check=True, capture_output=True)
    books = {n: openpyxl.load_workbook(folder / "out" / f"{n}.xlsx", data_only=True) for n in CASES}
    return {name: (models[name], list(books[name]["Score"].values)[1:]) for name in CASES}


def type_rows(path, rows):
    """Change the Score sheet's cells alone: saving by openpyxl would round the rule's numbers."""
    with ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    sheet = parts["xl/worksheets/sheet2.xml"].decode()
    for i, row in enumerate(rows, 2):
        for letter, value in zip("ABCDE", row, strict=False):
            if value is not None:
                text = f' t="inlineStr"><is><t>{value}</t></is>'
                cell = text if isinstance(value, str) else f"><v>{value!r}</v>"
                sheet = re.sub(f'<c r="{letter}{i}"[^>]*/>', f'<c r="{letter}{i}"{cell}</c>', sheet)
    with ZipFile(path, "w") as book:
        for name, part in (parts | {"xl/worksheets/sheet2.xml": sheet}).items():
            book.writestr(name, part)


@pytest.mark.parametrize("name", CASES)
def test_formulas_agree_with_predict(recalculated, name):
    (model, lines), columns = recalculated[name], CASES[name][0]
    sites = Categories(np.arange(30), tuple(SITES[ROWS].tolist()))
    table = Table(
        tuple(columns), tuple(sites if n == "site" else c[ROWS] for n, c in columns.items())
    )
    values, n = model.schema.encode(table), len(columns)
    assert [line[n] for line in lines[:30]] == model.predict_labels(values).tolist()
    found = [line[n + 1 : n + 4] for line in lines[:30]]
    np.testing.assert_allclose(found, model.probabilities(values), rtol=0, atol=1e-9)
    assert not any(lines[-1])


def test_a_faulty_cell_gets_a_note_and_no_class(recalculated):
    for line, fault in zip(recalculated["stakes"][1][30:], FAULTS, strict=False):
        assert line[-1] == f"No class: {fault}"
        assert not any(line[5:-1])


@pytest.fixture(scope="module")
def book(flowers, tmp_path_factory):
    path = tmp_path_factory.mktemp("book") / "flowers.xlsx"
    write_workbook(flowers[0], path, flowers[1])
    return openpyxl.load_workbook(path)


def test_only_the_scoring_sheets_hold_formulas(book):
    kinds = {sheet.title: {cell.data_type for row in sheet for cell in row} for sheet in book}
    assert [name for name in kinds if "f" in kinds[name]] == ["Score", "Working"]
    for name in ("Score", "Data"):
        assert [cell.value for cell in book[name][1][:4]] == ["<b>x</b>", "=1+1", "$a_b$", "漢字"]
        assert book[name]["B1"].data_type == "s"
    assert book["Data"]["E60"].value == r"<r>&\x07</r>"


def test_suspect_cells_are_highlighted(book):
    def marked(row):
        return [cell.column_letter for cell in book["Data"][row + 1] if cell.fill.fill_type]

    assert (marked(8), marked(21), marked(1)) == (["B", "H"], ["E", "H"], [])


def test_coefficients_keep_every_digit(book, flowers):
    rows = book["Rule"].iter_rows(min_row=8, max_row=10, min_col=2, max_col=5, values_only=True)
    assert [list(row) for row in rows] == flowers[0].model.functions.coefficients.tolist()


def test_past_its_limits_it_keeps_the_suspects_and_says_so(flowers, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "DATA_CELLS", 9 * 12)
    monkeypatch.setattr(score, "MOST_NUMBERS", 10)
    write_workbook(flowers[0], tmp_path / "w.xlsx", flowers[1])
    book = openpyxl.load_workbook(tmp_path / "w.xlsx")
    lines = list(book["Data"].values)
    assert {8, 21} <= {line[5] for line in lines}
    assert "12 of 150 rows" in lines[-1][0]
    assert "too large" in book["Score"]["A1"].value
