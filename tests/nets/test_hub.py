"""`hf-hub:` names, against a folder that stands in for the hub."""

import json
import shutil

import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from lesionforge.data.errors import UserError
from lesionforge.nets import hub
from lesionforge.nets.backbones import load_body
from lesionforge.nets.settings import Backbone
from tests.support import lesionforge, read_csv

NAME = "hf-hub:clinic/skin.v1"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A model with arguments and a normalisation that its architecture's name does not give."""
    (folder := tmp_path / "hub").mkdir()
    config = {
        "architecture": "test_vit",
        "model_args": {"depth": 2},
        "pretrained_cfg": {"mean": [0.25] * 3, "input_size": [3, 160, 160], "classifier": "head"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    save_file(timm.create_model("test_vit", depth=2).state_dict(), folder / "model.safetensors")
    monkeypatch.setattr(
        "timm.models._hub.hf_hub_download", lambda repo_id, filename, **_: str(folder / filename)
    )
    hub._ask_hub.cache_clear()
    return folder


def test_the_hubs_weights_and_normalisation_are_used(repository):
    body, stored = load_body(Backbone(model=NAME), 32), load_file(repository / "model.safetensors")
    assert torch.equal(body.network.blocks[1].attn.qkv.weight, stored["blocks.1.attn.qkv.weight"])
    assert body.mean.flatten().tolist() == [0.25] * 3


def test_a_file_takes_the_place_of_the_hubs_weights(repository, tmp_path):
    save_file(
        own := timm.create_model("test_vit", depth=2).state_dict(), tmp_path / "w.safetensors"
    )
    body = load_body(Backbone(model=NAME, weights=str(tmp_path / "w.safetensors")), 32)
    assert torch.equal(body.network.cls_token, own["cls_token"])


def test_a_repository_whose_weights_do_not_fit_is_refused(repository):
    save_file(timm.create_model("test_vit", depth=1).state_dict(), repository / "model.safetensors")
    with pytest.raises(UserError, match="are missing"):
        load_body(Backbone(model=NAME), 32)


def test_a_repository_of_another_library_is_refused(repository):
    (repository / "config.json").write_text('{"model_type": "vit"}')
    with pytest.raises(UserError, match=r"timm model's config\.json .*clinic/skin\.v1"):
        load_body(Backbone(model=NAME), 32)


def test_a_stored_model_predicts_without_the_hub(repository, run, drawn, tmp_path):
    settings = [
        f"train.per_backbone.first={{model='{NAME}', weights='pretrained'}}",
        "train.backbones=first,bayes:first",
    ]
    outcome = lesionforge("--out", run, "--until", "ensemble", *(f"--set={s}" for s in settings))
    assert outcome.status == 0
    shutil.rmtree(repository)
    hub._ask_hub.cache_clear()
    assert lesionforge("export", run, tmp_path / "model").status == 0
    assert "clinic/skin.v1" in (tmp_path / "model/README.md").read_text()
    assert (
        lesionforge("predict", tmp_path / "model", drawn, "--csv", tmp_path / "p.csv").status == 0
    )
    known = read_csv(run / "predictions.csv").set_index("image_id").filter(like="p_")
    new = read_csv(tmp_path / "p.csv").set_index("image_id").loc[known.index, known.columns]
    assert (new - known).abs().max().max() < 1e-3


@pytest.mark.parametrize("name", [NAME, "test_resnet"])
def test_a_timeout_of_years_becomes_one_that_a_socket_can_wait(repository, monkeypatch, name):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 30)
    load_body(Backbone(model=name, weights="random"), 32)
    assert constants.HF_HUB_ETAG_TIMEOUT * 1000 < 2**31
    assert constants.HF_HUB_DOWNLOAD_TIMEOUT == 30
