import json

import pandas as pd
import pytest
from pypdfium2 import PdfDocument

from lesionforge.pipeline.report import canvas, latex
from tests.support import lesionforge, read_csv


@pytest.fixture(scope="module")
def paper(finished, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper") / "paper"
    outcome = lesionforge("export", finished, folder, "--paper")
    assert "Random starting weights" in outcome.out
    return folder


def test_the_tables_hold_the_numbers_of_the_report(paper, finished):
    reported = json.loads((finished / "metrics.json").read_text())
    (overall,) = read_csv(paper / "tables/overall.csv").itertuples()
    assert overall.macro_auc == pytest.approx(reported["macro_auc"], abs=1e-5)
    assert overall.macro_auc_low < overall.macro_auc < overall.macro_auc_high
    assert rf"{reported['macro_auc']:.3f}\\(" in (paper / "tables/overall.tex").read_text()

    long = read_csv(finished / "tables/steps.csv").query("measure == 'recall'")
    wide = read_csv(paper / "tables/steps_by_class.csv").set_index("class")
    for row in long.itertuples():
        assert wide[row.step][row.label] == pytest.approx(row.value, abs=1e-5)


def test_the_figures_are_pdfs_that_the_document_includes(paper):
    with PdfDocument(paper / "figures/overview.pdf") as figure:
        assert "drawn_mole" in figure[0].get_textpage().get_text_range()
    document = (paper / "paper.tex").read_text()
    for file in [*paper.glob("figures/*.pdf"), *paper.glob("tables/*.tex")]:
        assert f"{{{file.parent.name}/{file.stem}}}" in document


def test_many_classes_go_on_several_sheets_that_each_have_the_key(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(canvas, "_ROWS_ON_A_SHEET", 2)
    lesionforge("export", finished, tmp_path / "paper", "--paper")
    texts = []
    for name in ("overview", "overview_2"):
        assert f"{{figures/{name}}}" in (tmp_path / "paper/paper.tex").read_text()
        with PdfDocument(tmp_path / f"paper/figures/{name}.pdf") as figure:
            texts.append(figure[0].get_textpage().get_text_range())
    assert all("Key" in text for text in texts)
    for label in read_csv(finished / "manifest.csv")["label"].unique():
        assert sum(label in text for text in texts) == 1


def test_tall_panels_take_a_sheet_each():
    chart = [canvas.key_panel({}), *(canvas.Panel("Key", 13, print) for _ in range(3))]
    sheets = canvas.on_sheets("forest", chart)
    assert [[panel.is_key for panel in own] for own in sheets.values()] == [[True, False]] * 3


def test_the_methods_follow_the_settings(paper, run, tmp_path):
    before = (paper / "methods.txt").read_text()
    for part in ("85 images of 3 classes", "alone for 3 steps", "for 6 steps", "random weights"):
        assert part in before
    assert "the same lesion id, were kept in one part" in before
    assert r"drawn\_mole" in (paper / "methods.tex").read_text()

    changes = ["--set", "decision=most_probable", "--set", "compare.arms=[]"]
    changes += ["--set", "train.recipe={views=2, close_up=0.2}"]
    assert lesionforge("--out", run, *changes, "--until", "train").status == 0
    stale = lesionforge("export", run, tmp_path / "paper", "--paper")
    assert (stale.status, "--until report" in stale.err) == (2, True)
    lesionforge("--out", run)
    lesionforge("export", run, tmp_path / "paper", "--paper")
    after = (tmp_path / "paper/methods.txt").read_text()
    for part in ("relative to its fitted prior", "GAN", "were compared"):
        assert (part in before, part in after) == (True, False)
    close_ups = "2 views, half of them without the outer 20% of width and height"
    assert ("without the outer" in before, close_ups in after) == (False, True)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (r"\input{secret}", r"\textbackslash{}input\{secret\}"),
        ("50% & $a_b^c$ #1", r"50\% \& \$a\_b\textasciicircum{}c\$ \#1"),
        ("[1cm] *<2~", r"{[}1cm] {*}\textless{}2\textasciitilde{}"),
        ("two\n\nlines\x00 nævus", "two lines nævus"),
    ],
)
def test_a_class_name_stays_text_in_a_table(text, wanted):
    table = latex.table_float("name", text, pd.DataFrame({text: [text]}))
    assert table.count(wanted) == 3
