"""The report in headless Chromium: pointing, saving, copying, sorting, phones, keys and paper."""

import re
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from robustda.errors import muted
from robustda.report.page import write_report

ODF = {name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0" for name in ("table", "text")}


@pytest.fixture(scope="module")
def report(flowers, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    write_report(flowers[0], path)
    return path


@pytest.fixture(scope="module")
def crowded(studied, tmp_path_factory):
    """Twelve classes and five columns, all with long names."""
    rng, codes = np.random.default_rng(0), np.arange(180) % 12
    values = 2 * rng.normal(size=(5, 12))[:, codes] + rng.normal(size=(5, 180))
    values[0, ::9] *= 1000
    names = [f"Concentration of dissolved {e} in the filtered sample, mg/l" for e in "KNSPC"]
    labels = np.array([f"Station {k:02d} on the river of the northern catchment" for k in codes])
    path = tmp_path_factory.mktemp("page") / "crowded.html"
    write_report(studied(dict(zip(names, values, strict=True)), labels)[0], path)
    return path


@pytest.fixture
def visit(browser):
    """Opens a page, which must fetch nothing and log nothing."""
    contexts, events = [], []

    def opened(path, unfolded=True, **options):
        contexts.append(browser.new_context(permissions=["clipboard-read"], **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", events.append)
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.as_uri())
        events.remove(path.as_uri())
        if unfolded:
            page.get_by_role("button", name="Open all").click()
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not events


def table(page, title):
    return page.locator(".table", has=page.locator(".caption", has_text=title)).first


def copied(page, kind="text/html"):
    script = "async k => (await (await navigator.clipboard.read())[0].getType(k)).text()"
    return page.evaluate(script, kind)


def test_names_stay_text(visit, report):
    page = visit(report)
    assert page.locator("main i, main u, main r, td b, svg b").count() == 0
    drawn = set(page.locator("svg text").all_text_contents())
    assert {"<b>x</b>", "=1+1", "$a_b$", "漢字", "</script><i>", r"_$\oops$"} <= drawn


def test_the_contents_open_a_folded_section_with_or_without_scripts(visit, report):
    for scripts in (True, False):
        page = visit(report, False, java_script_enabled=scripts)
        assert page.locator(".sums").is_visible()
        assert not page.locator("#methods").is_visible()
        page.get_by_role("link", name="Methods").click()
        assert page.locator("#methods").is_visible()
        assert bool(page.locator("button").count()) == scripts


def test_pointing_at_a_plain_point_names_its_row(visit, report, flowers):
    page, study = visit(report), flowers[0]
    plane = page.get_by_label("The canonical plane").first
    plane.scroll_into_view_if_needed()
    boxes = plane.locator("use[style*='fill: #e69f00']").evaluate_all(
        "marks => marks.slice(0, -1).map(mark => mark.getBoundingClientRect().toJSON())"
    )
    box = max(boxes, key=lambda box: box["x"])
    page.mouse.move(x := box["x"] + box["width"] / 2, y := box["y"] + box["height"] / 2)
    block = study.data.block
    with muted():
        row = (
            1 + np.where(block.labels == 1, study.model.transform(block.values)[:, 0], -99).argmax()
        )
    assert not study.diagnosis.verdict[row - 1]
    assert page.locator("#tip").inner_text().startswith(f"row {row}, <r>")
    page.mouse.click(x, y)
    assert page.locator("tr.chosen td").first.inner_text() == str(row)


def test_figures_save_as_svg_and_as_png_at_300_dpi(visit, report):
    page = visit(report)
    with page.expect_download() as svg:
        page.get_by_label("Save figure 1 as SVG").click()
    root = ElementTree.parse(svg.value.path()).getroot()
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    text = svg.value.path().read_text(encoding="utf-8")
    assert set(re.findall(r'(?:url\(|href=")#(\w+)', text)) <= set(re.findall(r'id="(\w+)', text))
    with page.expect_download() as png:
        page.get_by_label("Save figure 1 as PNG").click()
    with Image.open(png.value.path()) as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert image.width == round(float(root.get("width")[:-2]) / 72 * 300)
        assert len(np.unique(image.convert("L"))) > 100


def test_a_copied_table_arrives_whole_in_a_word_processor(visit, report, office, tmp_path):
    page = visit(report)
    box = table(page, "Group statistics")
    box.get_by_role("button").click()
    (tmp_path / "button.html").write_text(copied(page), encoding="utf-8")
    assert copied(page, "text/plain").startswith("column\tclass\tmean\tmean\tSD\tSD\n\t\trobust\t")
    assert "\n'=1+1\t" in copied(page, "text/plain")
    box.locator("table").evaluate(
        "t => getSelection().setBaseAndExtent(t.rows[0].cells[0].firstChild, 0, t, "
        "t.childNodes.length)"
    )
    page.keyboard.press("Control+C")
    (tmp_path / "corner.html").write_text(copied(page), encoding="utf-8")
    folder = office("odt:writer8", *tmp_path.glob("*.html"))
    for name in ("button", "corner"):
        with ZipFile(folder / f"{name}.odt") as document:
            content = document.read("content.xml").decode()
        rows = ElementTree.fromstring(content).findall(".//table:table-row", ODF)
        cells = [["".join(cell.itertext()) for cell in row] for row in rows]
        assert cells[0] == ["column", "class", "mean", "", "SD", ""]
        assert cells[1] == ["", "", "robust", "classical", "robust", "classical"]
        assert len(cells) == 2 + 4 * 5
        assert set(re.findall(r'background-color="(#\w+)"', content)) <= {"#ffffff"}


@pytest.mark.parametrize("title", ["Rows to check", "Casewise results"])
def test_listings_sort_and_filter(visit, report, title):
    page = visit(report)
    box = table(page, title)
    heading = box.locator("th", has_text="from own class")
    cells = box.locator(
        f"tbody tr:visible td:nth-child({int(heading.get_attribute('data-column')) + 1})"
    )
    for sign in (1, -1):
        heading.press("Enter")
        values = [sign * float(text.replace(",", "")) for text in cells.all_inner_texts()]
        assert values == sorted(values)
    box.get_by_role("searchbox").fill("WRONG label")
    assert "21" in box.locator("tbody tr:visible td:first-child").all_inner_texts()
    assert cells.count() < len(values)


def test_a_phone_can_read_it(visit, crowded):
    page = visit(crowded, viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    sizes = page.evaluate(
        """[...document.querySelectorAll('svg text')].filter(t => t.checkVisibility()).map(t =>
        parseFloat(getComputedStyle(t).fontSize) * t.ownerSVGElement.getScreenCTM().a)"""
    )
    assert min(sizes) > 8.9
    cut = "[...document.querySelectorAll('td, th')].filter(c => c.scrollWidth > c.clientWidth + 1)"
    assert page.evaluate(f"{cut}.length") == 0


def test_the_keyboard_passes_a_figure_in_a_few_presses(visit, crowded):
    page, presses = visit(crowded, False), 0
    while page.evaluate("document.activeElement.closest('summary')?.textContent") != "Methods":
        page.keyboard.press("Tab")
        presses += 1
        assert presses < 45


def test_paper_gets_every_section_and_column(visit, crowded):
    page = visit(crowded, False, java_script_enabled=False, viewport={"width": 680, "height": 900})
    page.emulate_media(media="print")
    assert page.evaluate("[...document.querySelectorAll('table')].every(t => t.checkVisibility())")
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
