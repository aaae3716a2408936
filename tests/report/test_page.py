"""The HTML pages, as text and in headless Chromium."""

import re
import shutil
from html import unescape

import numpy as np
import pytest

from robustda.analysis.simulation.experiment import simulate
from robustda.report.contents import findings
from robustda.report.page import write_report
from robustda.report.simulation_page import write_simulation

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def report(flowers, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    write_report(flowers[0], path)
    return path


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, report):
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", events.append)
    page.on("console", lambda message: events.append(message.text))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert events == [report.as_uri()]


def test_the_answer_comes_first_and_nothing_is_fetched(report):
    text = report.read_text(encoding="utf-8")
    sections = re.findall(r'<section id="(\w+)"', text)
    assert sections == ["answer", *sections[1:-1], "methods"]
    assert "http" not in text.replace("http-equiv", "")
    assert "robustda fit '<u>.csv'" in unescape(text)


def test_names_stay_text(page):
    assert page.locator("main i, main u, main r, td b, svg b").count() == 0
    drawn = set(page.locator("svg text").all_text_contents())
    assert {"<b>x</b>", "=1+1", "$a_b$", "漢字", "</script><i>", r"_$\oops$"} <= drawn


@pytest.mark.parametrize(("width", "medium"), [(360, "screen"), (680, "print")])
def test_nothing_overflows(page, width, medium):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=medium)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_findings_follow_the_data(studied):
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    noise = rng.normal(size=(3, 400))
    rings = studied({"a": noise[0] * (1 + 4 * labels), "b": noise[1] * (1 + 4 * labels)}, labels)
    assert findings(rings[0])[1].answer == "A quadratic rule would do better."
    chance = studied({"a": noise[0], "b": noise[1]}, labels)
    assert "not clearly better" in findings(chance[0])[0].answer
    signal = noise[2] + 4 * labels + 10
    signal[:20] *= 100
    answers = [f.answer for f in findings(studied({"a": noise[0], "b": signal}, labels)[0])]
    assert {"Robustness mattered.", "The column that matters most is b."} <= set(answers)


@pytest.mark.parametrize(
    ("p", "recipe", "figures"),
    [(1, {"method": "classical"}, 7), (3, {"quadratic": True}, 8), (400, {}, 8)],
)
def test_two_class_reports_of_any_shape(studied, tmp_path, p, recipe, figures):
    labels = np.arange(40) % 2
    values = np.random.default_rng(0).normal(size=(p, 40)) + labels
    study, _ = studied({f"v{j}": column for j, column in enumerate(values)}, labels, **recipe)
    write_report(study, tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert text.count("<figure") >= figures
    assert "ROC curve" in text
    assert not re.search(r"\bnan\b", text)


def test_simulation_has_the_papers_tables_and_four_figures(tmp_path):
    found = simulate(["clean", "overlap", "table2-fit"], replications=3)
    write_simulation(found, tmp_path / "s.html", "robustda simulate")
    text = unescape((tmp_path / "s.html").read_text(encoding="utf-8"))
    assert text.count("<figure") == 4
    assert text.count("matched by scenario") == 2
    assert f"<td>{found.outcomes['table2-fit'].results['reweighted'].hit_ratio:.1f}</td>" in text


def test_a_sweep_gives_a_breakdown_curve(tmp_path):
    found = simulate(methods=["classical", "reweighted"], replications=3, sweep=[0, 0.05, 0.3])
    write_simulation(found, tmp_path / "s.html")
    text = (tmp_path / "s.html").read_text(encoding="utf-8")
    assert "classical breaks at 5%, reweighted breaks at 30%" in text
    assert text.count("<figure") == 1
