"""The workbook's sheets, apart from its formulas."""

import openpyxl
import pytest

from robustda.export import formulas
from robustda.report.sheets import data
from robustda.report.workbook import write_workbook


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
    rows = [list(row[1:5]) for row in book["Rule"].values if row[0] == "weights"]
    assert rows[:3] == flowers[0].model.scorer.coefficients.tolist()


def test_past_its_limits_it_keeps_the_suspects_and_says_so(flowers, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "DATA_CELLS", 13 * 12)
    monkeypatch.setattr(formulas, "MOST_NUMBERS", 10)
    write_workbook(flowers[0], tmp_path / "w.xlsx", flowers[1])
    book = openpyxl.load_workbook(tmp_path / "w.xlsx")
    lines = list(book["Data"].values)
    assert {8, 21} <= {line[5] for line in lines}
    assert "12 of 150 rows" in lines[-1][0]
    assert "--form linear" in book["Score"]["A1"].value


def test_each_row_has_its_held_out_answer(book, flowers):
    validation, lines = flowers[0].validation, list(book["Data"].values)[1:]
    for row, k, chances in zip(
        validation.rows, validation.lead.predicted, validation.lead.probabilities, strict=True
    ):
        assert list(lines[row][10:]) == chances.tolist()
        assert lines[row][9][:2] == validation.classes[k][:2]
