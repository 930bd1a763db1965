import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from lesionforge.data.settings import BankSettings
from lesionforge.ensemble.calibration import Calibration
from lesionforge.ensemble.decision import Decider
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.runs.finding import find_model
from tests.ensemble.test_statistics import GROUPS, LABELS, model
from tests.support import cached, lesionforge, read_csv

EVEN = [1 / 3] * 3
DECIDER = Decider(["a", "b", "c"], Calibration(EVEN, EVEN), "balanced", ["b", "c"], 0.9, 0.4)
CASES = pd.DataFrame({"label": np.array(["a", "b", "c"])[LABELS], "group": GROUPS})
CASES["sex"] = np.where(GROUPS % 2, "female", "male")
OUTPUTS = [("good", model(2, 0)), ("useless", model(0, 1))]
RESULT = Assessment(DECIDER, CASES, OUTPUTS, ["sex"])


def test_malignancy_and_subgroups_agree_with_scikit_learn():
    subgroup = RESULT.subgroups.query("subgroup == 'female'").set_index("measure")
    whole = RESULT.malignancy.set_index("measure")
    for table, rows in [(whole, LABELS >= 0), (subgroup, CASES["sex"] == "female")]:
        truth, scores = LABELS[rows] > 0, RESULT.mean[rows, 1:].sum(1)
        expected = {
            "auc": metrics.roc_auc_score(truth, scores),
            "sensitivity": metrics.recall_score(truth, scores >= 0.4),
            "specificity": metrics.recall_score(~truth, scores < 0.4),
            "precision": metrics.precision_score(truth, scores >= 0.4),
        }
        assert table["value"][list(expected)].to_dict() == pytest.approx(expected)
        assert table["cases"][["sensitivity", "specificity"]].tolist() == [
            truth.sum(),
            (~truth).sum(),
        ]
    balanced = metrics.balanced_accuracy_score(LABELS[rows], RESULT.mean[rows].argmax(1))
    assert subgroup["value"]["balanced_accuracy"] == pytest.approx(balanced)


def test_a_member_adds_the_difference_to_the_ensemble_without_it():
    table = RESULT.contributions.query("measure == 'macro_auc'").set_index("backbone")
    whole, good = (
        metrics.roc_auc_score(LABELS, p, multi_class="ovr") for p in (RESULT.mean, OUTPUTS[0][1])
    )
    assert (table["alone"]["good"], table["adds"]["useless"]) == pytest.approx((good, whole - good))
    assert table["high"]["useless"] < 0 < table["low"]["good"]


def test_the_threshold_comes_from_validation(finished):
    table = read_csv(finished / "predictions.csv").query("label == 'drawn_ragged'")
    scores = table.groupby("split")["p_drawn_ragged"]
    threshold = json.loads((finished / "metrics.json").read_text())["threshold"]
    decider = find_model(finished).description["decider"]
    share = decider["calibration"]["prior"][decider["model_classes"].index("drawn_ragged")]
    assert threshold == pytest.approx(min(scores.get_group("val").min(), share), abs=1e-5)
    found = (scores.get_group("test") >= threshold).mean()
    reported = read_csv(finished / "tables/malignancy.csv").set_index("measure")
    assert reported["value"]["sensitivity"] == pytest.approx(found)


def test_the_mistakes_are_the_most_confident_ones_and_can_be_left_out(run):
    test = read_csv(run / "predictions.csv").query("split == 'test' and label != predicted")
    surest = max(row[f"p_{row.predicted}"] for _, row in test.iterrows())
    shown = read_csv(run / "tables/mistakes.csv")
    assert set(shown["image_id"]) <= set(test["image_id"])
    assert shown["probability"][0] == pytest.approx(surest, abs=1e-5)
    assert (run / "report.html").read_text().count("image/jpeg") == len(shown)
    lesionforge("--out", run, "--set", "report.mistakes=0")
    assert "image/jpeg" not in (run / "report.html").read_text()


@pytest.mark.parametrize("setting", ["malignant=mel", "report.subgroups=clinic"])
def test_a_wrong_name_stops_the_run_at_ingest(run, setting):
    outcome = lesionforge("--out", run, "--set", setting)
    assert (outcome.status, list(outcome.started)) == (2, ["find names"])


def test_a_bank_that_changes_nothing_moves_no_recall(run):
    still = "flip_horizontal=0, flip_vertical=0, shift=[0,0], rotate_degrees=[0,0], scale=[1,1]"
    still += ", multiply=[1,1], contrast=[1,1], blur_sigma=[0,0]"
    still += "".join(f", {name}=0" for name in BankSettings.optional)
    learn = "--out", run, "--set", "compare={arms='resample', recipe={steps=40, rate=5e-3}}"

    def changes(bank):
        assert lesionforge(*learn, "--set", f"bank={{{bank}}}", "--until", "train").status == 0
        return pd.read_json(cached(run)["shortcuts resample"].folder / "shortcuts.json")["change"]

    assert not changes(still).any()
    assert changes("multiply=[0.05, 0.05]").min() < -0.3
