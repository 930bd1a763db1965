from dataclasses import replace

import pytest

from lesionforge.pipeline.pages.rendering import percent, signed
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.model_summary import sentences, threshold_warnings
from lesionforge.pipeline.report.words import reason
from tests.pipeline.report.test_assessment import CASES, DECIDER, OUTPUTS


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (-0.0003, 2, "-0.0003"),
        (-0.0003, 3, "-0.0003"),
        (0.004, 2, "+0.004"),
        (-0.126, 2, "-0.13"),
        (-0.0, 2, "0.00"),
        (0.3 - 0.1 - 0.2, 3, "0.000"),
        (float("nan"), 2, "n/a"),
    ],
)
def test_a_change_never_hides_its_sign(value, digits, text):
    assert signed(value, digits) == text.replace("-", "\N{MINUS SIGN}")


def test_only_all_is_100_percent_and_only_none_is_0():
    shown = list(map(percent, [0, 0.002, 0.5, 0.9996, 1, None]))
    assert shown == ["0%", "0.2%", "50%", "99.96%", "100%", "n/a"]


def test_the_summary_counts_images_and_calls_them_so():
    result = Assessment(replace(DECIDER, wanted_sensitivity=0.975), CASES, OUTPUTS)
    text = " ".join(sentences(result, "test"))
    for part in ("400 test images", "100 malignant images", "300 benign images", "of 97.5%"):
        assert part in text
    assert "lesions" not in text


@pytest.mark.parametrize(
    ("wanted", "groups", "words"),
    [
        (0.95, 18, ["too few", "(18)", "takes 19", "94% only"]),
        (1, 500, ["no number is enough", "99% only"]),
        (0.95, None, ["can find fewer new ones"]),
    ],
)
def test_a_threshold_that_cannot_keep_its_promise_says_so(wanted, groups, words):
    (line,) = threshold_warnings(
        replace(DECIDER, wanted_sensitivity=wanted, threshold_groups=groups)
    )
    assert all(word in line for word in words)


def test_enough_lesions_need_no_warning():
    assert not threshold_warnings(replace(DECIDER, wanted_sensitivity=0.95, threshold_groups=19))


def test_the_report_and_the_card_say_that_validation_had_too_few(finished):
    (card,) = finished.glob("cache/describe_model-*/README.md")
    for page in (finished / "report.html", card):
        assert "too few malignant patients or lesions" in page.read_text()


@pytest.mark.parametrize(
    ("verdict", "low", "seeds", "why"),
    [
        ("helped", 0.1, 3, "clear over 3 repeats"),
        ("no clear effect", -0.1, 3, "the interval includes zero"),
        ("no clear effect", 0.109, 3, "could be chance among so many comparisons"),
        ("not tested", 0.1, 1, "fewer than 3 paired repeats"),
        ("not tested", None, 3, "too few cases"),
    ],
)
def test_each_verdict_has_its_reason(verdict, low, seeds, why):
    assert reason({"verdict": verdict, "low": low, "high": 0.291, "seeds": seeds}) == why


def test_the_summary_counts_the_misses_and_false_alarms_of_both_rules():
    result = Assessment(replace(DECIDER, wanted_sensitivity=0.95), CASES, OUTPUTS)
    table = DECIDER.table(result.mean)
    malignant = CASES["label"].isin(DECIDER.malignant)
    named = table["predicted"].isin(DECIDER.malignant)
    called = table[[f"p_{name}" for name in DECIDER.malignant]].sum(axis=1) >= DECIDER.threshold
    assert (named != called).any()
    text = sentences(result, "test")[1]
    assert f"misses {(malignant & ~called).sum()}." in text
    assert f"false alarm for {(called & ~malignant).sum()} of 300" in text
    assert (
        f"miss {(malignant & ~named).sum()}, with a false alarm for {(named & ~malignant).sum()}."
        in text
    )
