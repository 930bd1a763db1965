import shutil

import pytest

from tests.browser import chromium
from tests.pipeline.review.test_review import decide, samples
from tests.support import lesionforge, read_csv


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def profile(browser, run):
    """Opens the page in a new profile, which has a store of its own."""
    errors, contexts = [], []

    def opened(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((run / "review.html").as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def page(profile):
    return profile()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def click(page, name, decision):
    page.locator(f'#grid [data-id="{name}"] [data-decision="{decision}"]').click()


def shown(page):
    pressed = "buttons => buttons.map(b => [b.closest('.card').dataset.id, b.dataset.decision])"
    return dict(page.eval_on_selector_all("#grid [aria-pressed=true]", pressed))


def save_and_apply(page, run):
    with page.expect_download() as download:
        page.click("#save")
    outcome = lesionforge("review", run, "--apply", download.value.path())
    assert outcome.status == 0
    return outcome


def applied(run):
    (stored,) = (run / "decisions").glob("*.csv")
    return read_csv(stored).set_index("name")["decision"].to_dict()


def test_mouse_and_keyboard_decisions_survive_a_reload_and_reach_the_run(run, page):
    ids = samples(run).index
    press(page, "ArrowRight", "k", "r", "k", "ArrowLeft", "a")
    click(page, ids[5], "keep")
    page.locator('#classes tr:has-text("drawn_red") [data-decision="reject"]').click()
    page.reload()
    assert page.inner_text("#status") == "5 decisions not saved"
    counts = [int(count) for count in page.locator("#classes .count").all_inner_texts()]
    save_and_apply(page, run)
    assert page.inner_text("#status") == "5 decisions saved to a file, to be applied"
    assert applied(run) == {ids[0]: "keep", ids[1]: "reject", ids[5]: "keep", "drawn_red": "reject"}
    assert samples(run).groupby("label")["kept"].sum().tolist() == counts
    page.reload()
    assert page.inner_text("#status") == "Nothing to save; 4 decisions applied"
    assert page.is_disabled("#save")


@pytest.mark.parametrize("reloads", [True, False])
@pytest.mark.parametrize(("button", "holds"), [("reject", "reject"), ("keep", None)])
def test_an_old_decision_does_not_come_back_after_another_person_changed_it(
    run, profile, reloads, button, holds
):
    first, (disputed, other) = profile(), samples(run).index[:2]
    click(first, disputed, "keep")
    save_and_apply(first, run)
    second = profile()
    click(second, disputed, button)  # on the pressed button, a click withdraws the decision
    save_and_apply(second, run)
    if reloads:
        first.reload()
        assert shown(first).get(disputed) == holds
        assert "replaced 1 of those" in first.inner_text("#replaced")
    click(first, other, "keep")
    outcome = save_and_apply(first, run)
    assert (applied(run).get(disputed), applied(run)[other]) == (holds, "keep")
    assert ("Passed over: 1" in outcome.out) != reloads


def test_two_runs_with_one_generator_keep_their_decisions_apart(run, page, tmp_path):
    click(page, samples(run).index[0], "keep")
    page.goto((shutil.copytree(run, tmp_path / "twin") / "review.html").as_uri())
    assert shown(page) == {}


def test_decisions_that_an_older_page_stored_are_offered(run, page):
    name, generator = samples(run).index[3], samples(run)["generator"].iloc[0]
    page.evaluate(f"localStorage.setItem('lesionforge {generator} sample {name}', 'reject')")
    page.reload()
    assert shown(page) == {}
    page.click("#older button")
    assert shown(page) == {name: "reject"}


def test_undo_takes_back_the_last_decision_and_no_other(run, page):
    ids = samples(run).index
    decide(run, f"sample,{ids[0]},keep", f"sample,{ids[1]},keep")
    page.reload()
    press(page, "ArrowRight", "r", "u")
    assert shown(page) == {ids[0]: "keep", ids[1]: "keep"}
    assert page.is_disabled("#save")
    press(page, "r")
    save_and_apply(page, run)
    press(page, "u")
    save_and_apply(page, run)
    assert applied(run) == {ids[0]: "keep", ids[1]: "keep"}


def test_a_key_decides_only_on_a_sample_that_is_focused_and_seen(run, page):
    ids = samples(run).index
    press(page, "r")  # this only focuses
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    press(page, "r")  # and so does this, since the first sample is out of sight
    page.focus("#show")
    press(page, "r", "k")
    page.select_option("#show", "all")
    assert shown(page) == {}

    click(page, ids[2], "keep")
    for _ in range(5):  # held down
        page.keyboard.down("r")
    page.keyboard.up("r")
    assert shown(page) == {ids[2]: "reject"}


def test_enter_enlarges_and_does_not_press_the_last_button_again(run, page):
    name = samples(run).index[2]
    page.locator('#classes tr:has-text("drawn_red") [data-decision="reject"]').click()
    press(page, "Enter")
    click(page, name, "keep")
    press(page, "Enter")
    assert name in page.inner_text("#large")
    assert (shown(page), page.locator("#classes [aria-pressed=true]").count()) == (
        {name: "keep"},
        1,
    )


def test_the_page_saves_nothing_about_samples_that_the_run_no_longer_has(run, page):
    ids = samples(run).index
    click(page, ids[0], "keep")
    click(page, ids[39], "keep")
    assert lesionforge("--out", run, "--set", "gate.samples=60", "--until", "gate").status == 0
    page.reload()
    save_and_apply(page, run)
    assert applied(run) == {ids[0]: "keep"}


def listed(page):
    return page.eval_on_selector_all("#grid .card", "cards => cards.map(c => c.dataset.id)")


def test_samples_can_be_filtered_sorted_paged_and_enlarged(run, page):
    assert "contains real patient images" in page.inner_text("body")
    page.click("#next")
    assert listed(page) == samples(run).index[100:].tolist()
    page.select_option("#label", "drawn_red")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.evaluate(
        "$('order').value = '+copy_distance'; $('order').dispatchEvent(new Event('change'))"
    )
    assert page.locator("#grid .card").first.bounding_box()["y"] > 0
    red, order = samples(run).query("label == 'drawn_red'"), listed(page)
    assert sorted(order) == sorted(red.index)
    assert red["copy_distance"][order].round(3).is_monotonic_increasing

    page.locator("#grid .pair").nth(1).click()
    page.click("#large-next")
    nearest = red.loc[order[2]]
    assert (
        f"{nearest.nearest_image_id}, whose diagnosis is {nearest.nearest_label}"
        in page.inner_text("#large")
    )
    assert page.locator("#large .sample").bounding_box()["width"] > 300
    press(page, "r", "Escape")
    page.select_option("#show", "decided")
    assert listed(page) == [order[2]]


def test_the_menus_match_the_samples_after_back(run, page):
    page.select_option("#label", "drawn_red")
    page.goto((run / "report.html").as_uri())
    page.go_back()
    label = page.input_value("#label")
    expected = samples(run).query("label == @label") if label else samples(run)
    assert listed(page) == expected.index[:100].tolist()


def test_on_a_phone_nothing_lies_beside_the_screen(profile):
    page = profile(viewport={"width": 390, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#classes .choice").first.bounding_box()["x"] < 300


def test_bank_images_stand_beside_their_parents(run, page):
    labels = read_csv(run / "manifest.csv").query("split == 'train'").set_index("image_id")["label"]
    pairs = [text.split(", ") for text in page.locator("#pairs figcaption").all_text_contents()]
    assert {label for label, _ in pairs} == set(labels)
    assert all(labels[parent] == label for label, parent in pairs)
