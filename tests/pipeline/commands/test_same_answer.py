"""One photo gets one answer: from predict, on any processor, and from ONNX."""

import io
import shutil
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

from lesionforge.data.pixels.images import decode
from lesionforge.ensemble import onnx_model
from lesionforge.pipeline.commands.onnx_check import agreement
from lesionforge.pipeline.commands.predict import predict
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.runs.finding import find_model
from tests.support import lesionforge


@pytest.fixture(scope="module")
def exported(finished, tmp_path_factory):
    """A run whose member resizes and zooms; its export, with the weights apart; and its output."""
    folder = tmp_path_factory.mktemp("onnx")
    run = shutil.copytree(finished, folder / "run")
    one = "train={backbones='first', per_backbone.first={size=24, views=2, close_up=0.2}}"
    assert lesionforge("--out", run, "--set", one, "--until", "ensemble").status == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(onnx_model, "_MOST_BYTES_IN_ONE_FILE", 1000)
        return run, folder / "model", lesionforge("export", run, folder / "model", "--onnx").out


def test_a_model_trained_in_bfloat16_predicts_alike_on_every_processor(
    finished, drawn, monkeypatch
):
    files, photos = find_model(finished), sorted(drawn.glob("images/*"))[:4]
    files = replace(files, description=files.description | {"precision": "bfloat16"})
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    with_it, _ = predict(Model(files, device="cpu"), photos)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    without, _ = predict(Model(files, device="cpu"), photos)
    pd.testing.assert_frame_equal(with_it, without, check_exact=True)


def test_onnx_agrees_with_predict_on_real_photographs(exported, real_data):
    run, export, _ = exported
    model, photos = Model(find_model(run)), sorted(real_data.glob("ham10000_full_size/*.jpg"))
    pixels = np.stack([decode(io.BytesIO(p.read_bytes()), model.image_size) for p in photos])
    session = onnxruntime.InferenceSession(export / "onnx/model.onnx")
    ours = predict(model, photos)[0].filter(like="p_").to_numpy()
    assert session.run(None, {"pixels": pixels})[0] == pytest.approx(ours, abs=1e-5)


def test_the_check_uses_the_runs_images_and_says_when_it_has_none(exported):
    _, export, printed = exported
    assert "On 64 of the run's images" in printed
    assert "On 64 of the run's images" in (export / "onnx/README.md").read_text()
    found = agreement(Model(find_model(export)), export / "onnx/model.onnx")
    assert (found.drawn, found.same_class) == (True, found.images)


def test_an_onnx_model_that_answers_otherwise_is_not_written(exported, tmp_path, monkeypatch):
    right = onnx_model._Member.forward
    monkeypatch.setattr(onnx_model._Member, "forward", lambda *both: right(*both).flip(1) ** 4)
    outcome = lesionforge("export", exported[0], tmp_path / "model", "--onnx")
    assert "off, so nothing was written" in outcome.err
    assert list(tmp_path.iterdir()) == []


def test_weights_too_large_for_one_file_are_kept_and_named(exported, tmp_path):
    _, export, printed = exported
    moved = shutil.copytree(export / "onnx", tmp_path / "elsewhere")
    assert (moved / "model.onnx.data").stat().st_size > (moved / "model.onnx").stat().st_size
    assert "onnx/model.onnx.data" in printed
    assert "model.onnx.data" in (moved / "README.md").read_text()
    onnxruntime.InferenceSession(moved / "model.onnx")
