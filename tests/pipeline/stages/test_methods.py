"""The features that the published methods need, and their presets."""

import json
import shutil

import pytest

from lesionforge.pipeline.settings.resolve import resolve
from lesionforge.pipeline.stages import ingest
from tests.support import TINY_CONFIG, cached, lesionforge, read_csv

MIXED = [
    "train.backbones=first,svm:first+second,knn:second",
    "train.recipe.preprocess=segment,denoise",
    "train.variants={frozen={steps=0}, raw={preprocess=[], only='knn:second'}}",
    "train.arms=none,bank",
    "compare.arms=[]",
]


def sets(assignments):
    return [part for assignment in assignments for part in ("--set", assignment)]


@pytest.fixture(scope="module")
def mixed(finished, tmp_path_factory):
    run = shutil.copytree(finished, tmp_path_factory.mktemp("mixed") / "run")
    assert lesionforge("--out", run, *sets(MIXED)).status == 0
    return run


def test_features_and_preprocessing_are_computed_once(mixed, tmp_path):
    run = shutil.copytree(mixed, tmp_path / "run")
    more = "train.backbones=first,svm:first+second,knn:second,tree:first"
    outcome = lesionforge("--out", run, "--set", more, "--until", "train")
    assert {name for name in outcome.started if "shortcuts" not in name} == {
        f"train tree:first, {arm}, seed 0" for arm in ("none", "bank")
    }


def test_an_export_of_mixed_members_repeats_the_pipeline_from_image_files(mixed, drawn, tmp_path):
    assert lesionforge("export", mixed, tmp_path / "model").status == 0
    assert len(list((tmp_path / "model").glob("*_backbone.safetensors"))) == 2
    command = "predict", tmp_path / "model", drawn, "--csv", tmp_path / "new.csv"
    assert lesionforge(*command, "--gradcam", tmp_path / "maps").status == 0
    known = read_csv(mixed / "predictions.csv").set_index("image_id").filter(like="p_")
    new = read_csv(tmp_path / "new.csv").set_index("image_id").loc[known.index, known.columns]
    assert new.to_numpy() == pytest.approx(known.to_numpy(), abs=1e-4)


def test_onnx_names_what_it_cannot_hold(mixed, tmp_path):
    error = lesionforge("export", mixed, tmp_path / "model", "--onnx").err
    assert all(name in error for name in ("svm:first+second", "knn:second", "denoise", "segment"))


def test_variants_are_compared_and_join_no_ensemble(mixed):
    variants = read_csv(mixed / "tables/variants.csv").query("arm == 'bank'").set_index("variant")
    assert variants["model"].to_dict() == {"frozen": "first", "raw": "knn:second"}
    scores = read_csv(mixed / "tables/scores.csv").query("arm == 'bank' and model == 'first'")
    main, frozen = scores["balanced_accuracy"]
    assert variants["change"]["frozen"] == pytest.approx(frozen - main, abs=1e-5)
    assert set(read_csv(mixed / "tables/ensembles.csv")["members"]) == {3}
    assert "+ segment" in (mixed / "figures/preprocessing.svg").read_text()


def test_a_split_by_image_is_marked_with_its_leaks(run, tmp_path):
    assert lesionforge("--out", run, *sets(["split.by=image", "compare.arms=[]"])).status == 0
    manifest = read_csv(run / "manifest.csv").groupby("split")["lesion_id"]
    test = manifest.get_group("test")
    assert (leaks := test.isin(manifest.get_group("train")).sum())
    for page in (run / "report.html", cached(run)["model"].folder / "README.md"):
        assert f"optimistic: {leaks} of {len(test)} test images" in page.read_text()


@pytest.mark.parametrize(
    "preset", ["ensemble-cgan", "thesis", "hybrid-features", "vgg-kfold", "compact-cnn"]
)
@pytest.mark.charts
def test_a_papers_preset_runs_to_its_tables(preset, drawn, tmp_path, monkeypatch):
    """With tiny networks in place of the paper's, and its figures shown as if for HAM10000."""
    monkeypatch.setattr(ingest, "is_ham10000", lambda table: True)
    config = resolve(preset=preset, assignments=["compute.precision=float32"])
    networks = [name for name in config.train.backbones if ":" not in name]
    tiny = "model='test_resnet', weights='random'"
    changes = [f"train.per_backbone.{name}={{{tiny}}}" for name in networks]
    changes += ["train.recipe={size=32, steps=2, batch=4, checks=1, unfreeze_from=0.5}"]
    changes += ["labels.rename={drawn_mole='nv', drawn_ragged='mel', drawn_red='vasc'}"]
    changes += ["split.folds=2"] * bool(config.split.folds) + ["train.recipe.dense=[4]"]
    changes += ["train.recipe.frozen_steps=2"] * bool(config.train.recipe.frozen_steps)
    small = TINY_CONFIG.read_text().replace('preset = "demo"', "").partition("[train]")[0]
    (tmp_path / "small.toml").write_text(small)
    run = tmp_path / "run"
    options = "--data", drawn, "--preset", preset, "--config", tmp_path / "small.toml"
    outcome = lesionforge(*options, "--out", run, *sets(changes))
    assert (outcome.status, config.paper.title in outcome.out) == (0, True)
    tables = json.loads((run / "metrics.json").read_text())["tables"]
    assert {row["model"] for row in tables["scores"]} == {*config.train.backbones, "ensemble"}
    beside = {
        (row["model"], row["arm"]) for row in tables.get("paper", []) if row["ours"] is not None
    }
    assert beside == {(m, arm) for m, arms in config.paper.on_ham10000.items() for arm in arms}
