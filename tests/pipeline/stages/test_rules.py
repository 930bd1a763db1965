"""The rules that keep results true, checked on whole runs."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open

from lesionforge.pipeline.engine.frames import read_frame
from tests.support import TINY_CONFIG, cached, lesionforge, read_csv

LEARNT_FROM_TRAINING = ("images.npy", "generator.safetensors", "sheets.npy", "scores.json")


def rerun_with_other(splits, finished, drawn, folder, *arguments):
    """A run from an empty cache, in which these splits have other images and labels."""
    data, manifest = shutil.copytree(drawn, folder / "data"), read_csv(finished / "manifest.csv")
    manifest[["image_id", "split"]].to_csv(folder / "split.csv", index=False)
    replaced, rng = manifest["split"].isin(splits), np.random.default_rng(0)
    for path in manifest["path"][replaced]:
        Image.fromarray(rng.integers(0, 255, (48, 48, 3), np.uint8)).save(data / path)
    rotation = {
        "drawn_mole": "drawn_red",
        "drawn_red": "drawn_ragged",
        "drawn_ragged": "drawn_mole",
    }
    manifest.loc[replaced, "label"] = manifest["label"].map(rotation)
    manifest[["image_id", "label", "lesion_id"]].to_csv(data / "labels.csv", index=False)
    sources = "--data", data, "--split-file", folder / "split.csv"
    assert (
        lesionforge(*sources, "--config", TINY_CONFIG, "--out", folder / "run", *arguments).status
        == 0
    )
    before, after = cached(finished), cached(folder / "run")
    return {
        (name, file): digest == before[name].digests.get(file)
        for name, entry in after.items()
        for file, digest in entry.digests.items()
    }


def test_the_test_split_changes_no_weight_no_sample_and_no_choice(finished, drawn, tmp_path):
    same = rerun_with_other(["test"], finished, drawn, tmp_path)
    made = ("weights.safetensors", "choice.json", "deciders.json", "training_set.json")
    made += ("novelty.safetensors", "limits.json")
    made += (*LEARNT_FROM_TRAINING, "kept.json", "curve.json", "val.npy")
    checked = {
        key: equal for key, equal in same.items() if key[1] in made and key[0] != "decode images"
    }
    assert {file for _, file in checked} == set(made)
    assert [key for key, equal in checked.items() if not equal] == []
    assert not any(equal for (_, file), equal in same.items() if file == "test.npy")


def test_the_bank_the_gan_and_the_gate_learn_from_training_rows_only(finished, drawn, tmp_path):
    same = rerun_with_other(["val", "test"], finished, drawn, tmp_path, "--until", "gate")
    assert not same.pop(("decode images", "images.npy"))
    assert [equal for (_, file), equal in same.items() if file in LEARNT_FROM_TRAINING] == [
        True
    ] * 5


def test_held_out_images_are_real_and_enter_no_training_set(finished):
    manifest = read_csv(finished / "manifest.csv")
    held_out = set(manifest["image_id"][manifest["split"] != "train"])
    assert set(read_csv(finished / "predictions.csv")["image_id"]) == held_out
    assert manifest.groupby("lesion_id")["split"].nunique().max() == 1
    sets = [e for name, e in cached(finished).items() if name.startswith("training set")]
    assert len(sets) == 5
    for entry in sets:
        table = read_frame(entry.folder / "training_set.json")
        assert not held_out & {*table["image_id"], *table["parent"]}


def test_the_final_model_is_the_calibrated_mean_under_the_decision_rule(finished):
    entries = cached(finished)
    members = [entries[f"train {name}, resample, seed 0"].folder for name in ("first", "second")]
    mean = np.mean([np.load(folder / "test.npy") for folder in members], axis=0)
    fitted = json.loads((entries["ensemble"].folder / "deciders.json").read_text())["resample"]
    fitted = fitted["calibration"]
    expected = (mean / fitted["training_mix"]) ** (1 / fitted["temperature"]) * fitted["prior"]
    table = read_csv(finished / "predictions.csv").query("split == 'test'")
    given = table.filter(like="p_")
    assert given.to_numpy() == pytest.approx(expected / expected.sum(1, keepdims=True), abs=1e-5)
    decided = given.columns[(expected / fitted["prior"]).argmax(1)]
    assert ("p_" + table["predicted"]).tolist() == decided.tolist()


def test_nothing_in_a_run_needs_pickle(finished):
    files = [path for path in (finished / "cache").rglob("*") if path.is_file()]
    plain = {".json", ".csv", ".txt", ".html", ".svg", ".png", ".md", ".parquet"}
    assert {path.suffix for path in files} - plain == {".npy", ".safetensors"}
    for path in files:
        if path.suffix == ".npy":
            assert np.load(path, allow_pickle=False).size
        elif path.suffix == ".safetensors":
            with safe_open(path, "pt") as file:
                assert "drawn_mole" in file.metadata()["description"] or "novelty" in path.name


def test_missing_weights_stop_the_run_before_anything_trains(drawn, tmp_path):
    missing = f"train.per_backbone.second.weights={tmp_path / 'none.safetensors'}"
    outcome = lesionforge(
        "--data", drawn, "--config", TINY_CONFIG, "--out", tmp_path / "run", "--set", missing
    )
    assert (outcome.status, outcome.trained) == (2, set())
    assert "Could not load the weights" in outcome.err


def test_settings_that_prove_mistaken_are_not_saved(run):
    assert "resnet50" in lesionforge("--out", run, "--set", "train.backbones=resnt50").err
    assert "Nothing to do" in lesionforge("--out", run).out


def test_a_model_whose_loss_is_nan_is_neither_cached_nor_averaged(run):
    broken = "train.per_backbone.first={optimizer='sgd', rate=1e30}"
    outcome = lesionforge("--out", run, "--set", broken, "--set", "seeds=1")
    assert (outcome.status, "became NaN" in outcome.err) == (2, True)
    done = set(cached(run))
    assert "train second, resample, seed 1" in done
    assert not done & {"train first, resample, seed 1", "ensemble"}
