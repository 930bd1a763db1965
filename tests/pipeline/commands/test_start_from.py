import shutil

import torch
from safetensors.torch import load_file

from tests.pipeline.commands.test_adapt import clinic
from tests.support import TINY_CONFIG, cached, lesionforge, read_csv

LOOKS = {look: look for look in ("drawn_mole", "drawn_ragged", "drawn_scaly")}


def test_a_run_keeps_the_heads_the_generator_and_the_memory_of_its_start(finished, drawn, tmp_path):
    data, run = clinic(tmp_path / "data", LOOKS, 15), tmp_path / "run"
    old = read_csv(finished / "manifest.csv").query("split != 'test' and label == 'drawn_mole'")
    for number, path in enumerate(old["path"][:12]):
        shutil.copy(drawn / path, data / f"drawn_mole/renamed{number}.jpg")
    start = "--data", data, "--config", TINY_CONFIG, "--start-from", finished, "--out", run
    still = [
        "train.recipe.rate=1e-12",
        "train.recipe.frozen_steps=0",
        "gan.rate=1e-12",
        "compare.arms=gan",
    ]
    outcome = lesionforge(*start, *(f"--set={setting}" for setting in still))
    assert (outcome.status, outcome.err) == (0, "")
    assert set(
        read_csv(run / "manifest.csv").query("image_id.str.startswith('renamed')")["split"]
    ) == {"train"}

    for task, file, key in [
        ("train first, resample, seed 0", "weights", "head.weight"),
        ("train GAN", "generator", "embedding.weight"),
    ]:
        before, after = (
            load_file(cached(each)[task].folder / f"{file}.safetensors")[key]
            for each in (finished, run)
        )
        assert torch.allclose(after, torch.stack([before[0], before[1], before.mean(0)]), atol=1e-6)

    assert lesionforge("export", run, tmp_path / "model").status == 0
    assert (
        lesionforge(
            "evaluate",
            tmp_path / "model",
            "--data",
            drawn,
            "--set=labels.drop=drawn_red",
            "--out",
            tmp_path / "r",
        ).status
        == 0
    )
    tested = read_csv(finished / "manifest.csv").query("split == 'test' and label != 'drawn_red'")[
        "image_id"
    ]
    assert set(read_csv(tmp_path / "r/predictions.csv")["image_id"]) == set(tested)


def test_a_split_whose_held_out_images_the_start_has_seen_is_refused(finished, drawn, tmp_path):
    assert lesionforge("export", finished, tmp_path / "model").status == 0
    start = "--data", drawn, "--config", TINY_CONFIG, "--start-from", tmp_path / "model"
    outcome = lesionforge(
        *start, "--split-file", finished / "manifest.csv", "--out", tmp_path / "run"
    )
    assert (outcome.status, "need images that are new to it" in outcome.err) == (2, True)
