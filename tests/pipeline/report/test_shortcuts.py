import pandas as pd
import pytest

from lesionforge.pipeline.report.shortcuts import shortcut_verdicts


def verdict(changes, reach=0.1, way="bank"):
    rows = [
        {"arm": arm, "way": look, "label": "nv", "recall": 0.9, "change": change * (look == way)}
        for arm, change in changes.items()
        for look in ("bank", "small")
    ]
    table = pd.DataFrame(rows).eval(f"low = change - {reach}\nhigh = change + {reach}")
    return shortcut_verdicts(table).iloc[0]


def test_a_class_that_collapses_under_one_arm_alone_is_a_shortcut():
    found = verdict({"resample": -0.05, "bank": -0.8})
    assert (found.arm, found.verdict) == ("bank", "shortcut")
    assert "nevus (nv) falls from 0.90 to 0.10" in found.reason


@pytest.mark.parametrize(
    "case",
    [
        {"changes": {"resample": -0.7, "bank": -0.8}},
        {"changes": {"resample": 0, "bank": -0.5}, "reach": 0.5},
        {"changes": {"none": 0, "bank": -0.8}, "way": "small"},
    ],
    ids=["the control falls too", "too few images", "a look that it never trained on"],
)
def test_other_falls_are_none(case):
    assert verdict(**case).verdict == "none found"


def test_without_a_control_there_is_no_verdict():
    assert verdict({"bank": -0.8}).verdict == "not tested"
