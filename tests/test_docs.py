import re

from lesionforge.pipeline.settings.machine import Defaults
from lesionforge.pipeline.settings.manual import manual
from lesionforge.pipeline.settings.resolve import resolve
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text() == manual()


def test_every_setting_that_the_docs_set_is_valid():
    text = "".join(page.read_text() for page in PAGES)
    assignments = set(re.findall(r"--set (?:'([^']+)'|([a-z][^\s`]+))", text))
    assert len(assignments) > 5
    for quoted, bare in assignments:
        given = ["train.backbones=resnet50", quoted or bare]
        resolve(preset="cpu", assignments=given, machine=lambda _: Defaults("cpu", "float32", 1))


def test_links_between_pages_lead_somewhere():
    links = [
        p.parent / link
        for p in PAGES
        for link in re.findall(r"\]\((?!http)([\w/.-]+)", p.read_text())
    ]
    assert {link.resolve() for link in links} >= set(PAGES[1:])
    assert [link for link in links if not link.exists()] == []
