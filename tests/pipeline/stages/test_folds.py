import shutil

import numpy as np
import pytest

from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.runs.run import Run
from tests.support import cached, lesionforge, read_csv


@pytest.fixture(scope="module")
def folded(finished, tmp_path_factory):
    run = shutil.copytree(finished, tmp_path_factory.mktemp("folds") / "run")
    settings = "--set", "split.folds=2", "--set", "compare.arms=gan", "--set", "seeds=[0, 1]"
    assert lesionforge("--out", run, *settings).status == 0
    return run


def test_a_fold_learns_nothing_from_its_validation_or_the_test(folded, finished):
    manifest, opened = read_csv(folded / "manifest.csv"), Run.open(folded)
    assert manifest.groupby("group")["fold"].nunique().max() == 1
    assert (manifest["fold"] == 0).equals(read_csv(finished / "manifest.csv")["split"] == "test")
    for number, fold in opened.plan().folds.items():
        allowed = set(manifest["image_id"][~manifest["fold"].isin([0, number])])
        bank, gan = fold.supplies["bank"].table.task, fold.supplies["gan"].history["sheets"].task
        for task in (bank, gan, fold.gates["gan"].judged):
            assert set(read_frame(opened.cache.path(task.inputs["train"]))["image_id"]) == allowed
        table = read_frame(opened.cache.path(fold.training_set("gan")["training_set.json"]))
        assert {*table["image_id"], *table["parent"]} & set(manifest["image_id"]) == allowed
    assert sorted(read_csv(folded / "predictions.csv")["image_id"]) == sorted(manifest["image_id"])


def test_the_spread_is_over_each_repeats_own_held_out_fold(folded):
    manifest, entries, scores = read_csv(folded / "manifest.csv"), cached(folded), []
    for fold in (1, 2):
        labels = manifest["label"][manifest["fold"] == fold]
        for seed in (0, 1):
            output = np.load(
                entries[f"train first, resample, seed {seed}, fold {fold}"].folder / "val.npy"
            )
            scores.append(
                np.mean(
                    [
                        (output.argmax(1) == c)[labels == name].mean()
                        for c, name in enumerate(sorted(set(labels)))
                    ]
                )
            )
    spread = read_csv(folded / "tables/spread.csv").set_index(["split", "model", "measure"])
    row = spread.loc[("val", "first", "balanced_accuracy")]
    assert (row["repeats"], row["mean"], row["sd"]) == pytest.approx(
        (4, np.mean(scores), np.std(scores, ddof=1)), abs=1e-5
    )


def test_each_fold_has_its_own_review(folded, tmp_path):
    run = shutil.copytree(folded, tmp_path / "run")
    assert (run / "folds/2/review.html").exists()
    generator = read_csv(run / "folds/2/tables/gate_samples.csv")["generator"][0]
    (tmp_path / "d.csv").write_text(
        f"generator,scope,name,decision\n{generator},class,drawn_red,reject"
    )
    assert lesionforge("review", run, "--apply", tmp_path / "d.csv").status == 0
    verdicts = [
        read_frame(cached(run)[f"keep samples, fold {n}"].folder / "verdicts.json") for n in (1, 2)
    ]
    assert [set(table["review"]) for table in verdicts] == [{""}, {"", "reject"}]
