import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import lesionforge as interface
from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.classifier import predict
from lesionforge.ensemble.finetune import Validation, fit
from lesionforge.ensemble.settings import AugmentSettings, Recipe
from lesionforge.ensemble.student import lessons, turning_only, undo_softening
from lesionforge.nets.device import Compute
from tests.pipeline.stages.test_outside import draw
from tests.support import ROOT, lesionforge, lesions, read_csv


def top_of(run):
    return {path.name: path.read_bytes() for path in run.glob("*.*") if path.name != "run.log"}


def test_a_student_is_an_export_whose_card_compares_it_with_the_ensemble(run, drawn, tmp_path):
    other = draw(tmp_path / "other", {look: look for look in ("drawn_mole", "drawn_red")})
    assert lesionforge("--out", run, "--outside", f"other={other}").status == 0
    before, manifest = top_of(run), read_csv(run / "manifest.csv")
    outcome = lesionforge("distil", run, tmp_path / "small")
    assert (outcome.status, outcome.trained - {"train the student"}) == (0, set())
    assert top_of(run) == before
    assert "Nothing to do" in lesionforge("--out", run).out
    assert lesionforge("distil", run, tmp_path / "again").started == {}
    shutil.rmtree(run)

    test = manifest.query("split == 'test'")
    table = interface.load(tmp_path / "small").predict([drawn / path for path in test["path"]])
    ours = roc_auc_score(test["label"], table.filter(like="p_"), multi_class="ovr")
    theirs = json.loads(before["metrics.json"])["macro_auc"]
    card = (tmp_path / "small/README.md").read_text()
    assert f"| test split | macro AUC | {theirs:.3f} | {ours:.3f} |" in card
    code = "import sys, lesionforge; lesionforge.load(sys.argv[1]).predict(sys.argv[2]); "
    code += "sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "small", other], cwd=ROOT, check=True)
    assert "| other | balanced accuracy |" in card
    assert len(list((tmp_path / "small").glob("*member*"))) == 1
    assert (
        lesionforge("evaluate", tmp_path / "small", "--data", drawn, "--out", tmp_path / "r").status
        == 0
    )
    assert set(read_csv(tmp_path / "r/predictions.csv")["image_id"]) == set(test["image_id"])


def test_a_student_learns_its_teachers_probabilities_and_not_their_softened_form():
    pixels, labels = lesions({"drawn_mole": 32, "drawn_red": 32})
    images, teacher = Selection.of(pixels), np.array([[0.1, 0.9], [0.7, 0.3]])[labels]
    recipe = Recipe(model="test_resnet", weights="random", size=32, steps=150, rate=1e-2, checks=1)
    turning, validation = turning_only(AugmentSettings()), Validation(images, labels)
    student, _ = fit(recipe, turning, "ab", lessons(images, [teacher], 2), validation, 0, Compute())
    undo_softening(student, 2)
    said = predict(student, images, Compute())[:, 1]
    assert [said[labels == label].mean() for label in (0, 1)] == pytest.approx([0.9, 0.3], abs=0.05)


def test_mistakes_are_refused_before_anything_trains(run, tmp_path):
    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes.txt").touch()
    outcomes = {
        "already holds files": lesionforge("distil", run, tmp_path / "used"),
        "takes settings of distil": lesionforge("distil", run, tmp_path / "a", "--set", "seeds=1"),
    }
    lesionforge("--out", run, "--set", "seeds=1", "--until", "split")
    outcomes["--until ensemble"] = lesionforge("distil", run, tmp_path / "b")
    for message, outcome in outcomes.items():
        assert (outcome.status, message in outcome.err, outcome.started) == (2, True, {})
