import numpy as np
import openpyxl
import pandas as pd
import pytest

from robustda import InputError, RobustDA
from robustda.cli.main import main

SCRIPT = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    y = rng.random(500) < 0.3
    X = pd.DataFrame({SCRIPT: rng.normal(50 + 9 * y, 6), "dose": np.exp(rng.normal(y, 0.6))})
    X["band"] = np.where(rng.random(500) < 0.3 + 0.4 * y, "3-5", "O'Brien")
    return RobustDA("additive", threshold=0.1).fit(X, np.where(y, "<b>ill</b>", "well"))


def test_the_page_gives_the_rules_answer_its_reasons_and_warnings(model, browser, tmp_path):
    model.export(tmp_path / "rule.html")
    page, trouble = browser.new_page(viewport={"width": 360, "height": 700}), []
    for event in "pageerror", "dialog":
        page.on(event, trouble.append)
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request))
    page.goto((tmp_path / "rule.html").as_uri())
    page.get_by_label(SCRIPT).fill("54,5")
    page.get_by_label("band").select_option("O'Brien")
    row = pd.DataFrame({SCRIPT: [54.5], "dose": [np.nan], "band": ["O'Brien"]})
    risk = model.predict_proba(row)[0, 0]
    assert 0.1 < risk < 0.5
    assert page.inner_text("#answer") == "<b>ill</b>"
    assert f"{100 * risk:.1f}%" in page.inner_text("#chances")
    assert f"{-model.explain(row).contributions['band'][0]:.2f}" in page.inner_text("#credits")
    assert not page.inner_text("#warnings")
    page.get_by_label("dose").fill("4000")
    assert "Outside the training range: dose" in page.inner_text("#warnings")
    page.get_by_label("dose").fill("1,234")
    assert page.inner_text("#answer") == "No class: dose is not a number"
    assert not page.inner_text("#chances")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not trouble


def test_the_calculator_of_twenty_columns_is_small(tmp_path):
    y = np.arange(900) % 3
    X = np.random.default_rng(0).normal(y[:, None] / 3, size=(900, 20))
    RobustDA("additive").fit(X, y).export(tmp_path / "rule.html")
    assert (tmp_path / "rule.html").stat().st_size < 100_000


def test_cells_for_levels_are_text_and_no_name_is_in_a_formula(model, tmp_path):
    model.save(tmp_path / "m.json")
    assert main(["export", str(tmp_path / "m.json"), str(tmp_path / "rule.xlsx")]) == 0
    book = openpyxl.load_workbook(tmp_path / "rule.xlsx")
    assert [cell.number_format for cell in book["Score"][2][:3]] == ["General", "General", "@"]
    formulas = [cell.value for name in ("Score", "Working") for cell in book[name][2]]
    assert not any(word in str(formulas) for word in ("script", "Brien", "ill<"))


@pytest.mark.parametrize("name", ["rule.sql", "rule.HTML", "rule.js", "rule.xlsx"])
def test_save_points_to_export(model, tmp_path, name):
    with pytest.raises(InputError, match="export"):
        model.save(tmp_path / name)
    with pytest.raises(InputError, match="must end in one of"):
        model.export(tmp_path / "rule.json")


def test_sql_refuses_names_that_it_would_confuse(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["how", "How"])
    with pytest.raises(InputError, match="letter case"):
        RobustDA("linear").fit(X, X.how > 0).export(tmp_path / "rule.sql")
