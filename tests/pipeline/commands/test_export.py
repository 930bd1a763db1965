import json
import re
import shutil
import subprocess
import sys

import pytest
import torch

from lesionforge.ensemble.classifier import Classifier
from tests.support import lesionforge, read_csv


@pytest.fixture
def exported(run, tmp_path):
    assert lesionforge("export", run, tmp_path / "model").status == 0
    shutil.rmtree(run)
    return tmp_path / "model"


def test_an_export_predicts_as_its_run_did(exported, finished, drawn, tmp_path):
    for name, model in {"run.csv": finished, "export.csv": exported}.items():
        assert lesionforge("predict", model, drawn, "--csv", tmp_path / name).status == 0
    assert (tmp_path / "export.csv").read_text() == (tmp_path / "run.csv").read_text()


def test_the_card_has_the_runs_results_and_no_file_names_an_image(exported, finished):
    card, reported = (exported / "README.md").read_text(), (finished / "metrics.json").read_text()
    assert f"| balanced accuracy | {json.loads(reported)['balanced_accuracy']:.2f} (" in card
    assert "Licence of the data:** not recorded" in card
    assert not any(b"drawn_00" in file.read_bytes() for file in exported.iterdir())


def test_a_damaged_or_newer_export_is_refused(exported, drawn, tmp_path):
    command = "predict", exported, drawn, "--csv", tmp_path / "new.csv"
    (exported / "1_member_first.safetensors").write_text("cut short")
    assert "'1_member_first.safetensors' is missing or damaged" in lesionforge(*command).err
    (exported / "model.json").write_text('{"format": 99}')
    assert "newer lesionforge" in lesionforge(*command).err


@pytest.mark.parametrize("change", [{"image_size": 64}, {"format": 1}, {"digests": {}}])
def test_a_changed_description_is_refused(exported, drawn, tmp_path, change):
    file = exported / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    outcome = lesionforge("predict", exported, drawn, "--csv", tmp_path / "new.csv")
    assert (outcome.status, "'model.json' was changed" in outcome.err) == (2, True)


def test_the_onnx_recipe_gives_the_pipelines_probabilities(run, drawn, tmp_path):
    sizes = "train.per_backbone={first={size=24, views=8}, second={size=40}}"
    assert lesionforge("--out", run, "--set", sizes, "--until", "ensemble").status == 0
    assert (
        "ONNX cannot hold the reading" in lesionforge("export", run, tmp_path / "m", "--onnx").out
    )
    folder, known = tmp_path / "m/onnx", read_csv(run / "predictions.csv").iloc[0]
    shutil.copy(drawn / f"images/{known.image_id}.jpg", folder / "photo.jpg")
    code = re.search(r"```python\n(.*)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
    output = printed.splitlines()[0].split()
    assert output[0] == known.predicted
    assert list(map(float, output[1:])) == pytest.approx(known.filter(like="p_").tolist(), abs=1e-4)
    assert "lesionforge" not in (folder / "decoder.py").read_text()
    assert sys.prefix.encode() not in (folder / "model.onnx").read_bytes()


def test_a_member_that_onnx_cannot_hold_is_named(finished, tmp_path, monkeypatch):
    def depends_on_values(self, images):
        return torch.zeros(3) if images.sum() > 0 else torch.ones(3)

    monkeypatch.setattr(Classifier, "forward", depends_on_values)
    outcome = lesionforge("export", finished, tmp_path / "model", "--onnx")
    assert "ONNX cannot hold the member 1 (first)" in outcome.err
    assert list(tmp_path.iterdir()) == []
