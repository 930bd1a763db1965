import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support import lesionforge, read_csv

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def samples(run):
    return read_csv(run / "tables/gate_samples.csv").set_index("image_id")


def decide(run, *rows, generator=None):
    generator = generator or samples(run)["generator"].iloc[0]
    file = run.parent / "decisions.csv"
    file.write_text(
        "generator,scope,name,decision\n" + "".join(f"{generator},{row}\n" for row in rows)
    )
    return lesionforge("review", run, "--apply", file)


@pytest.fixture
def page(run):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((run / "review.html").as_uri())
        yield page
        browser.close()
    assert errors == []


def test_decisions_override_the_gate_and_rerun_only_what_used_the_samples(run):
    rejected = samples(run).query("not kept and label == 'drawn_mole'").index[:15]
    rows = [f"sample,{name},keep" for name in rejected]
    assert decide(run, *rows, "class,drawn_red,reject").status == 0
    assert samples(run)["kept"][rejected].all()
    assert not samples(run).query("label == 'drawn_red'")["kept"].any()
    assert lesionforge("--out", run).trained == {
        "compare test_resnet, gan, seed 0",
        "compare test_resnet, bank+gan, seed 0",
    }
    assert "In gan and bank+gan, the classes get" in (run / "report.html").read_text()
    assert lesionforge("export", run, run.parent / "out", "--images", "--arm", "gan").status == 0
    sources = read_csv(run.parent / "out/images.csv").groupby("label")["source"].agg(set)
    assert "gan" in sources["drawn_mole"]
    assert sources["drawn_red"] == {"real", "bank"}


def test_decisions_outlast_the_cache_and_a_larger_draw_and_can_be_withdrawn(run):
    rejected = samples(run).query("not kept").index[0]
    decide(run, f"sample,{rejected},keep")
    shutil.rmtree(run / "cache")
    lesionforge("--out", run, "--until", "gate", "--set", "gate.samples=150")
    assert samples(run)["kept"][rejected]
    decide(run, f"sample,{rejected},auto")
    assert not samples(run)["kept"][rejected]


def test_decisions_about_another_generator_are_refused_and_old_ones_kept(run):
    old = samples(run)["generator"].iloc[0]
    decide(run, "class,drawn_red,keep")
    outcome = lesionforge("--out", run, "--until", "gate", "--set", "gan.seed=1")
    assert "another generator's samples are stored" in outcome.out
    refused = decide(run, "class,drawn_red,reject", generator=old)
    assert (refused.status, f"made for the samples of '{old}'" in refused.err) == (2, True)
    assert read_csv(run / f"decisions/{old}.csv")["decision"].tolist() == ["keep"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("sample,gan_0,keep", "no sample 'gan_0'"),
        ("class,drawn_red,maybe", "not 'maybe'"),
        ("class,drawn_mole,reject", "both ways"),
    ],
)
def test_a_faulty_file_changes_nothing(run, row, message):
    assert message in decide(run, "class,drawn_mole,keep", row).err
    assert list((run / "decisions").iterdir()) == []


def test_mouse_and_keyboard_decisions_survive_a_reload_and_reach_the_run(run, page):
    ids = samples(run).index
    for key in ("k", "r", "k", "ArrowLeft", "u"):
        page.keyboard.press(key)
    page.locator(f'[data-id="{ids[5]}"] [data-decision="keep"]').click()
    page.locator('#classes tr:has-text("drawn_red") [data-decision="reject"]').click()
    page.reload()
    shown = [int(count) for count in page.locator("#classes .count").all_inner_texts()]
    with page.expect_download() as download:
        page.click("#save")
    assert lesionforge("review", run, "--apply", download.value.path()).status == 0
    (stored,) = (run / "decisions").iterdir()
    assert read_csv(stored).set_index("name")["decision"].to_dict() == {
        ids[0]: "keep",
        ids[1]: "reject",
        ids[5]: "keep",
        "drawn_red": "reject",
    }
    assert samples(run).groupby("label")["kept"].sum().tolist() == shown

    page.evaluate("localStorage.clear()")  # as in another person's browser
    page.reload()
    assert page.inner_text("#save") == "Save decisions (4)"


def test_samples_can_be_filtered_sorted_paged_and_enlarged(run, page):
    def listed():
        return page.eval_on_selector_all("#grid .card", "cards => cards.map(c => c.dataset.id)")

    assert "contains real patient images" in page.inner_text("body")
    page.click("#next")
    assert listed() == samples(run).index[100:].tolist()
    page.select_option("#label", "drawn_red")
    page.select_option("#order", "+copy_distance")
    red = samples(run).query("label == 'drawn_red'")
    assert sorted(listed()) == sorted(red.index)
    assert red["copy_distance"][listed()].round(3).is_monotonic_increasing
    third = listed()[2]
    page.locator("#grid .pair").nth(2).click()
    assert red["nearest_image_id"][third] in page.inner_text("#large")
    assert page.locator("#large .sample").bounding_box()["width"] > 300
    page.keyboard.press("r")
    page.keyboard.press("Escape")
    page.select_option("#show", "decided")
    assert listed() == [third]
