import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics

from lesionforge.data.sources.drawn import draw_lesion
from tests.support import cached, lesionforge, read_csv


def draw(folder, looks):
    for label, look in looks.items():
        (folder / label).mkdir(parents=True)
        for seed in range(8):
            picture = Image.fromarray(draw_lesion(look, 500 + seed, size=48))
            picture.save(folder / label / f"{label}{seed}.png")
    return folder


@pytest.fixture(scope="module")
def added(finished, drawn, tmp_path_factory):
    """A run with two sets added: one lacks a class and holds a training image; one is coarser."""
    folder = tmp_path_factory.mktemp("outside")
    run = shutil.copytree(finished, folder / "run")
    same = draw(folder / "same", {look: look for look in ("drawn_mole", "drawn_red")})
    trained_on = read_csv(run / "manifest.csv").query("split == 'train' and label == 'drawn_mole'")
    shutil.copy(drawn / trained_on["path"].iloc[0], same / "drawn_mole/renamed.jpg")
    coarse = draw(folder / "coarse", {"Benign": "drawn_mole", "Cancer": "drawn_ragged"})
    sets = "--outside", f"same={same}", "--outside", f"coarse={coarse}"
    outcome = lesionforge("--out", run, *sets, "--set", "outside.coarse.map.Cancer=drawn_ragged")
    assert (outcome.status, outcome.err) == (0, "")
    return run, outcome


def test_adding_a_set_changes_nothing_but_the_report(added, finished):
    run, outcome = added
    assert {name for name in outcome.started if not name.startswith("outside ")} == {"report"}
    assert (run / "predictions.csv").read_text() == (finished / "predictions.csv").read_text()
    assert "On 16 coarse images" in outcome.out


@pytest.mark.parametrize(
    ("name", "options"), [("same", []), ("coarse", ["--map=Cancer=drawn_ragged"])]
)
def test_a_set_gets_the_answers_and_the_overlap_check_of_evaluate(added, tmp_path, name, options):
    run, _ = added
    lesionforge("evaluate", run, "--data", run.parent / name, "--out", tmp_path, *options)
    for table in ("predictions.csv", "excluded.csv"):
        ours, theirs = read_csv(run / "outside" / name / table), read_csv(tmp_path / table)
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-5)
    assert len(ours) == (name == "same")
    final = read_csv(run / "tables/outside_final.csv").query("set == @name").drop(columns="set")
    theirs = read_csv(tmp_path / "tables/final.csv")
    pd.testing.assert_frame_equal(final.reset_index(drop=True), theirs, atol=1e-5)


def test_each_arm_and_backbone_is_scored_for_each_class(added):
    run, _ = added
    tables = json.loads((run / "metrics.json").read_text())["tables"]
    steps = pd.DataFrame(tables["outside_steps"] + tables["outside_backbones"]).query(
        "set == 'same'"
    )
    assert set(steps["step"]) == {row["step"] for row in tables["steps"]} | {"first", "second"}
    is_red = read_csv(run / "outside/same/predictions.csv")["label"] == "drawn_red"
    members = {"bank": "compare test_resnet, bank", "second": "train second, resample"}
    for step, member in members.items():
        entry = cached(run)[f"outside same, predict with {member}, seed 0"]
        output = np.load(entry.folder / "outputs.npy")
        own = steps[steps["step"] == step].set_index(["label", "measure"])["value"]
        aucs = [
            metrics.roc_auc_score(~is_red, output[:, 0]),
            metrics.roc_auc_score(is_red, output[:, 2]),
        ]
        assert own["", "macro_auc"] == pytest.approx(np.mean(aucs))
        assert own["drawn_red", "recall"] == pytest.approx((output[is_red].argmax(1) == 2).mean())
    assert "No image here is of drawn_ragged" in (run / "report.html").read_text()


def test_a_set_that_is_taken_out_leaves_no_results_up(added, tmp_path):
    run = shutil.copytree(added[0], tmp_path / "run")
    assert lesionforge("--out", run, "--set", "outside={}").trained == set()
    assert list(run.glob("outside/*/*")) == list(run.glob("tables/outside*")) == []


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("coarse={}", "no class for 'Cancer'.*outside.coarse.map.LABEL=CLASS"),
        ("../up={}", "name each set with"),
        ("{}", "takes NAME=PATH"),
        ("gone={}/nowhere", "does not exist"),
    ],
)
def test_a_mistake_is_named_and_not_remembered(added, run, argument, message):
    outcome = lesionforge("--out", run, "--outside", argument.format(added[0].parent / "coarse"))
    assert outcome.status == 2
    assert re.search(message, outcome.err, re.DOTALL)
    assert "Nothing to do" in lesionforge("--out", run).out
