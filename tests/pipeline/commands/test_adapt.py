import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import lesionforge as interface
from lesionforge.data.sources.drawn import draw_lesion
from lesionforge.ensemble.adaptation import CALIBRATION, HEAD, THRESHOLD, Local, chosen, degrees
from lesionforge.ensemble.calibration import Calibration
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.local_fit import Layer
from tests.support import lesionforge, read_csv


def clinic(folder, looks, count=25, first_seed=900):
    for label, look in looks.items():
        (folder / label).mkdir(parents=True)
        for seed in range(first_seed, first_seed + count):
            Image.fromarray(draw_lesion(look, seed, size=48)).save(
                folder / label / f"{label}{seed}.png"
            )
    return folder


def simulated(rng, count, share, turned):
    """Two classes that differ in the first feature, or in the second where it is `turned`."""
    labels = (rng.random(count) < share).astype(np.intp)
    features = rng.normal(size=(count, 8))
    features[:, int(turned)] += 2 * labels - 1
    return torch.tensor(features)[None], labels


@pytest.mark.parametrize(
    ("share", "turned", "expected"),
    [(0.5, False, THRESHOLD), (0.15, False, CALIBRATION), (0.5, True, HEAD)],
)
def test_it_changes_as_much_as_helps_and_the_threshold_holds_on_new_cases(share, turned, expected):
    rng, weight = np.random.default_rng(0), torch.zeros(2, 8).double()
    weight[:, 0] = torch.tensor([-1, 1])  # exactly right at home
    layer, (inputs, labels) = (
        Layer(weight, torch.zeros(2).double()),
        simulated(rng, 600, share, turned),
    )
    decider = Decider(["a", "b"], Calibration([0.5, 0.5], [0.5, 0.5]), "balanced", ["b"], 0.95, 0.9)
    local = Local(labels, np.eye(2, dtype=bool)[labels], np.arange(600), np.arange(600) % 5)
    tried = degrees(decider, layer.probabilities(inputs), [(layer, inputs)], local)
    best = chosen(tried, local)
    assert best.name == expected
    assert tried[0].above_threshold[labels == 1].mean() < 0.6
    assert best.above_threshold[labels == 1].mean() == pytest.approx(0.95, abs=0.03)


def test_a_new_class_is_learnt_from_an_export_alone_and_its_images_are_remembered(run, tmp_path):
    assert lesionforge("export", run, tmp_path / "model").status == 0
    shutil.rmtree(run)
    looks = {look: look for look in ("drawn_mole", "drawn_ragged", "drawn_scaly")}
    local, later = clinic(tmp_path / "local", looks), clinic(tmp_path / "later", looks, 10, 2000)
    adapted = interface.adapt(tmp_path / "model", local, tmp_path / "adapted")
    assert adapted.classes == ["drawn_mole", "drawn_ragged", "drawn_red", "drawn_scaly"]
    table = adapted.predict(later).dropna(subset="predicted")
    assert (table["predicted"] == table["image_id"].str[:-4]).mean() > 0.6
    assert (
        "needs 19 malignant patients or lesions" in (tmp_path / "adapted/report.html").read_text()
    )
    again = lesionforge("evaluate", tmp_path / "adapted", "--data", local, "--out", tmp_path / "r")
    assert "calibrated on all of these images" in again.err


def test_coarse_labels_keep_the_models_classes_and_set_its_threshold(finished, tmp_path):
    local = clinic(tmp_path / "local", {"Benign": "drawn_mole", "Malignant": "drawn_ragged"})
    assert lesionforge("adapt", finished, "--data", local, "--out", tmp_path / "out").status == 0
    decider = json.loads((tmp_path / "out/model.json").read_text())["decider"]
    assert (decider["model_classes"], decider["merge"]) == (
        ["drawn_mole", "drawn_ragged", "drawn_red"],
        {},
    )
    assert 19 <= decider["threshold_groups"] <= 25
    assert {"Benign", "Malignant"} <= set(read_csv(tmp_path / "out/adaptation.csv")["label"])


@pytest.mark.parametrize(
    ("looks", "count", "message"),
    [
        ({"drawn_mole": "drawn_mole", "drawn_red": "drawn_red"}, 10, "takes malignant lesions"),
        ({"drawn_mole": "drawn_mole", "drawn_ragged": "drawn_ragged"}, 3, "10 patients or lesions"),
        ({"drawn_mole": "drawn_mole", "ragged": "drawn_ragged"}, 10, "--map 'ragged="),
    ],
)
def test_data_that_cannot_serve_is_refused(finished, tmp_path, looks, count, message):
    outcome = lesionforge(
        "adapt",
        finished,
        "--data",
        clinic(tmp_path / "local", looks, count),
        "--out",
        tmp_path / "out",
    )
    assert (outcome.status, message in outcome.err, (tmp_path / "out").exists()) == (2, True, False)
