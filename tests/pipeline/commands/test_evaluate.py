import json
import shutil

import pytest
from PIL import Image
from sklearn import metrics
from tqdm import tqdm

from lesionforge.data.sources.drawn import draw_lesion
from lesionforge.pipeline.engine import console
from tests.support import lesionforge, read_csv


@pytest.fixture
def outside(tmp_path):
    for label, look in {"Benign": "drawn_mole", "Cancer": "drawn_ragged"}.items():
        (tmp_path / "outside" / label).mkdir(parents=True)
        for seed in range(8):
            picture = Image.fromarray(draw_lesion(look, 500 + seed, size=48))
            picture.save(tmp_path / "outside" / label / f"drawn_000{seed}.png")
    return tmp_path / "outside"


def numbers(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_on_the_runs_own_data_only_the_test_split_is_left(finished, drawn, tmp_path):
    outcome = lesionforge("evaluate", finished, "--data", drawn, "--out", tmp_path / "report")
    manifest = read_csv(finished / "manifest.csv")
    seen = manifest["path"][manifest["split"] != "test"]
    assert f"{len(seen)} images overlap" in outcome.out
    assert set(read_csv(tmp_path / "report/excluded.csv")["path"]) == set(seen)
    for name in ("balanced_accuracy", "macro_auc"):
        assert numbers(tmp_path / "report")[name] == pytest.approx(numbers(finished)[name])


def test_three_classes_are_scored_as_two(finished, drawn, outside, tmp_path):
    manifest = read_csv(finished / "manifest.csv").query("split == 'train'")
    Image.open(drawn / manifest["path"].iloc[0]).save(outside / "Benign/renamed.jpg", quality=90)
    command = "evaluate", finished, "--data", outside, "--out", tmp_path / "report"
    assert "no class for 'Cancer'" in lesionforge(*command).err
    assert not (tmp_path / "report").exists()
    assert lesionforge(*command, "--map", "cancer=drawn_ragged").status == 0

    assert read_csv(tmp_path / "report/excluded.csv")["path"].tolist() == ["Benign/renamed.jpg"]
    table, reported = read_csv(tmp_path / "report/predictions.csv"), numbers(tmp_path / "report")
    lesionforge("predict", finished, outside, "--csv", tmp_path / "three.csv")
    three = read_csv(tmp_path / "three.csv").query("image_id != 'renamed'")
    benign = three["p_drawn_mole"] + three["p_drawn_red"]
    assert table["p_Benign"].to_numpy() == pytest.approx(benign.to_numpy(), abs=1e-5)
    pair = table["label"], table["predicted"]
    assert reported["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert reported["threshold"] == numbers(finished)["threshold"]


def test_nothing_is_written_into_the_data_or_over_a_folder(finished, outside, tmp_path):
    shutil.rmtree(outside / "Cancer")
    for out, message in [(outside / "report", "inside the data"), (tmp_path, "already holds")]:
        assert message in lesionforge("evaluate", finished, "--data", outside, "--out", out).err


@pytest.mark.parametrize("command", ["evaluate", "adapt"])
def test_a_terminal_sees_each_long_phase_to_its_end(
    command, finished, drawn, tmp_path, monkeypatch
):
    reached = {}

    class Bar(tqdm):
        def update(self, count):
            super().update(count)
            reached[self.desc] = self.n / self.total

    monkeypatch.setattr(console, "tqdm", lambda **options: Bar(**options | {"disable": False}))
    outcome = lesionforge(command, finished, "--data", drawn, "--out", tmp_path / "out")
    assert outcome.status == 0, outcome.err
    phases = "reading", "looking for copies", "comparing pairs", "predicting", "checking photos"
    assert reached == dict.fromkeys(phases, 1)
