"""What a later setting does to an earlier one."""

import pytest
import tomli_w

from lesionforge.data.errors import UserError
from lesionforge.pipeline.settings.layers import as_assignments
from tests.pipeline.settings.test_settings import settings
from tests.support import TINY_CONFIG


def saved(*assignments, **options):
    return settings(*assignments, **options).model_dump(mode="json")


@pytest.fixture
def file(tmp_path):
    def write(table):
        (tmp_path / "mine.toml").write_text(tomli_w.dumps(table))
        return tmp_path / "mine.toml"

    return write


@pytest.mark.parametrize("way", ["set", "outer table", "file", "dotted", "nested"])
@pytest.mark.parametrize(
    ("part", "name", "old", "new"),
    [
        ("labels", "rename", {"bcc": "mel"}, {"b.k l": "nv"}),
        ("bank", "extra", {"Crop": {"px": 2}, "Fog": {}}, {"Crop": {"percent": [0, 0.1]}}),
        ("train", "variants", {"short": {"steps": 5}}, {"slow": {"rate": 0.5}}),
        ("paper", "on_ham10000", {"a": {"none": {"auc": 1}}}, {"b": {"none": {"auc": 1}}}),
    ],
)
def test_a_new_table_replaces_the_saved_one(file, way, part, name, old, new):
    earlier = saved(*as_assignments({part: {name: old}}))
    value = as_assignments({f"{part}.{name}": new})[0].partition("=")[2]
    assignments = {
        "set": [f"{part}.{name}={value}"],
        "outer table": [f"{part}={{{name}={value}}}"],
        "dotted": as_assignments({f"{part}.{name}": new}),
        "nested": as_assignments({part: {name: new}}),
    }.get(way, [])
    given = file({part: {name: new}}) if way == "file" else None
    assert saved(*assignments, saved=earlier, file=given)[part][name] == new


def test_a_longer_key_changes_one_entry():
    earlier = saved("labels.rename={bcc='mel'}", "bank.extra={Crop={px=2}, Fog={}}")
    config = settings("labels.rename.bkl=nv", "bank.extra.Crop={percent=0.1}", saved=earlier)
    assert config.labels.rename == {"bcc": "mel", "bkl": "nv"}
    assert config.bank.extra == {"Crop": {"percent": 0.1}, "Fog": {}}


def test_a_presets_variants_stay_until_the_table_itself_is_set(file):
    mine = {"train": {"variants": {"mine": {"steps": 5}}}}
    assert set(settings(preset="thesis", file=file(mine)).train.variants) == {"frozen", "mine"}
    alone = saved("train.variants={mine={steps=5}}", preset="thesis")
    assert set(alone["train"]["variants"]) == {"mine"}
    assert saved(file=file(alone)) == alone


@pytest.mark.parametrize(
    "assignment", ["frist.steps=2", "First.steps=2", "frist.model=test_vit", "resnet50.steps=2"]
)
def test_an_entry_for_no_backbone_of_the_run_is_refused(assignment):
    with pytest.raises(UserError, match=f"names '{assignment.partition('.')[0]}'"):
        settings(f"train.per_backbone.{assignment}", saved=saved(file=TINY_CONFIG))


def test_a_misspelt_entry_in_a_file_is_refused(file):
    mine = file({"train": {"per_backbone": {"convnext_tin": {"steps": 2}}}})
    with pytest.raises(UserError, match="Did you mean 'convnext_tiny'"):
        settings(preset="cpu", file=mine)


def test_weights_for_a_classical_member_belong_to_its_backbones():
    member = "train.backbones=svm:resnet18+vgg16"
    config = settings(member, "train.per_backbone.resnet18.weights=random")
    assert config.train.recipe_for("svm:resnet18+vgg16").backbones[0].weights == "random"
    with pytest.raises(UserError, match=r"per_backbone\.resnet18\.weights"):
        settings(member, 'train.per_backbone."svm:resnet18+vgg16".weights=random')


def test_entries_for_backbones_that_are_no_longer_trained_still_open(file):
    assert settings("train.backbones=first", file=TINY_CONFIG).train.backbones == ["first"]
    earlier = saved("train.backbones=resnet50", "train.per_backbone.resnet50.steps=2", preset="cpu")
    later = saved("train.backbones=resnet18", saved=earlier)
    assert {"resnet50", "vgg16"} <= later["train"]["per_backbone"].keys()
    assert saved(saved=later) == saved(file=file(later)) == later
