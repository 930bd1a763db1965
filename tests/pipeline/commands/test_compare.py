import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import balanced_accuracy_score

import lesionforge as interface
from tests.support import lesionforge, read_csv


def answers(run):
    return read_csv(run / "predictions.csv").query("split == 'test'").set_index("image_id")


@pytest.mark.charts
def test_runs_with_one_split_are_compared_by_their_own_results(finished, run, tmp_path):
    assert lesionforge("--out", run, "--set", "seeds=5").status == 0
    table = (
        interface.compare(finished, run, tmp_path / "out").query("label == ''").set_index("measure")
    )
    first, second = (json.loads((each / "metrics.json").read_text()) for each in (finished, run))
    for measure in ("balanced_accuracy", "macro_auc"):
        row = table.loc[measure]
        assert [row.a, row.b] == pytest.approx([first[measure], second[measure]], abs=1e-5)
        assert row.change == pytest.approx(row.b - row.a, abs=1e-5)
    assert set(table["verdict"]) == {"not tested"}
    assert read_csv(tmp_path / "out/settings.csv").to_numpy().tolist() == [["seeds", "[0]", "[5]"]]


def test_only_images_that_neither_run_has_seen_count(finished, run, tmp_path):
    split = read_csv(run / "manifest.csv")
    moved = split.query("split == 'test'").groupby("label")["group"].first()
    split.loc[split["group"].isin(moved), "split"] = "train"
    split[["image_id", "split"]].to_csv(tmp_path / "split.csv", index=False)
    assert lesionforge("--out", run, "--split-file", tmp_path / "split.csv").status == 0
    outcome = lesionforge("compare", finished, run, "--out", tmp_path / "out")
    shared = answers(finished).loc[answers(run).index]
    assert f"Compared on {len(shared)} test images" in outcome.out
    assert len(shared) < len(answers(finished))
    expected = balanced_accuracy_score(shared["label"], shared["predicted"])
    assert read_csv(tmp_path / "out/compare.csv")["a"][0] == pytest.approx(expected, abs=1e-5)


def test_other_pictures_under_the_same_ids_are_not_compared(finished, run, drawn, tmp_path):
    data = shutil.copytree(drawn, tmp_path / "data")
    for number, path in enumerate(sorted(data.rglob("*.jpg"))):
        Image.fromarray(np.random.default_rng(number).integers(0, 255, (8, 8, 3), np.uint8)).resize(
            (48, 48)
        ).save(path)
    settings = "--set", "compare.arms=[]", "--split-file", finished / "manifest.csv"
    assert lesionforge("--out", run, "--data", data, *settings, "--until", "ensemble").status == 0
    outcome = lesionforge("compare", finished, run, "--out", tmp_path / "out")
    assert (outcome.status, "another picture has the same id" in outcome.err) == (2, True)


def test_runs_with_other_classes_are_refused(finished, run, tmp_path):
    settings = "--set", "compare.arms=[]", "--set", "labels.drop=drawn_red"
    assert lesionforge("--out", run, *settings, "--until", "ensemble").status == 0
    outcome = lesionforge("compare", finished, run, "--out", tmp_path / "out")
    assert "Only one of the runs has the class 'drawn_red'" in outcome.err
