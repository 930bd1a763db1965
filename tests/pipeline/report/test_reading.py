"""The report in a real browser: on a phone, and in print."""

import base64
import math
import re

import pypdfium2.raw as pdfium
import pytest
from pypdfium2 import PdfDocument

from tests.browser import chromium

PHONE = {"width": 390, "height": 800}
SIDES = ("top", "right", "bottom", "left")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, finished):
    page = browser.new_page(viewport=PHONE)
    page.goto((finished / "report.html").as_uri())
    yield page
    page.close()


def open_all(page):
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")


def test_on_a_phone_nothing_overflows_and_chart_text_stays_legible(page):
    open_all(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    shown = page.evaluate(
        "[...document.querySelectorAll('.panels img')].map(i => [i.src, i.width])"
    )
    assert len(shown) > 20
    for url, pixels in shown:
        svg = base64.b64decode(url.partition(",")[2]).decode()
        units = float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        smallest = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg)))
        assert smallest * pixels / units >= 10


def test_a_swiped_table_keeps_the_names_of_its_rows_and_columns(page):
    table = page.locator(".scroll:has(.steps)").nth(1)
    table.evaluate("box => { box.scrollIntoView(); box.scrollTo(150, 300) }")
    assert table.evaluate("box => [box.scrollLeft, box.scrollTop]") == [150, 300]
    box = table.bounding_box()
    assert table.locator("thead").bounding_box()["y"] == pytest.approx(box["y"], abs=2)
    name = table.locator("tbody tr:not(.heading) th").nth(5)
    assert name.bounding_box()["x"] == pytest.approx(box["x"], abs=2)


def test_the_menu_does_not_cover_the_heading_that_it_jumps_to(page):
    for link in page.locator("nav a").all():
        link.click()
        menu = page.locator("nav").bounding_box()
        heading = page.locator(link.get_attribute("href")).bounding_box()
        assert menu["y"] + menu["height"] <= heading["y"] < PHONE["height"]


def test_each_change_shows_its_interval_and_verdict_without_a_pointer(page):
    cell = page.locator(".steps").first.locator("tbody tr").nth(1).locator("td").first
    assert re.search(r"\(.+ to .+\)\s+not tested: fewer than 3", cell.inner_text())


def legible_text(sheet):
    text, matrix = sheet.get_text_range(), pdfium.FS_MATRIX()
    for word in re.finditer(r"\b[a-z\d]", text):
        pdfium.FPDFText_GetMatrix(sheet, word.start(), matrix)
        points = pdfium.FPDFText_GetFontSize(sheet, word.start()) * math.hypot(matrix.a, matrix.b)
        assert points >= 7.5, text[word.start() :][:40]
    return text


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_in_print_text_stays_legible_and_headings_stay_with_their_charts(page, paper):
    charted = [
        (heading.text_content(), heading.locator("xpath=following::img[1]").get_attribute("alt"))
        for heading in page.locator(":is(h2, h3):has(+ .panels, + p + .panels)").all()
    ]
    printed = page.pdf(format=paper, margin=dict.fromkeys(SIDES, "1cm"))
    with PdfDocument(printed) as document:
        sheets = [legible_text(sheet.get_textpage()) for sheet in document]
    assert len(charted) >= 4
    for heading, title in charted:
        (sheet,) = [text for text in sheets if heading in text]
        assert title in sheet.partition(heading)[2]
