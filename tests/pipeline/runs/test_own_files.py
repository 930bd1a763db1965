"""A run loses no input, takes over no other run, and leaves no old result up."""

import shutil
from pathlib import Path

import pytest

from lesionforge.data.sources.drawn import draw_data_set
from lesionforge.pipeline.engine.dispatch import Dispatcher
from tests.support import TINY_CONFIG, cached, lesionforge, read_csv

FINAL_RESULTS = ("report.html", "predictions.csv", "metrics.json", "tables/ensembles.csv")


def until_split(*arguments):
    return lesionforge("--config", TINY_CONFIG, "--until", "split", *arguments)


def classes(run):
    return set(read_csv(Path(run, "manifest.csv"))["label"])


def results_up(run):
    return [name for name in FINAL_RESULTS if (run / name).exists()]


@pytest.fixture
def clinics(tmp_path, monkeypatch):
    """Two data sets with one folder name and the same file names. The first's table lies apart."""
    monkeypatch.chdir(tmp_path)
    draw_data_set(tmp_path / "a/photos", {"drawn_mole": 12, "drawn_red": 12}, size=48)
    draw_data_set(tmp_path / "b/photos", {"drawn_ragged": 12, "drawn_scaly": 12}, size=48)
    Path("a/photos/labels.csv").rename("a/labels.csv")


@pytest.mark.usefixtures("clinics")
@pytest.mark.parametrize("second", ["--data=b/photos", "--set=data=b/photos"])
def test_data_sets_of_one_name_get_a_run_each(second):
    until_split("--data", "a/photos", "--labels", "a/labels.csv")
    until_split(second)
    assert classes("runs/photos") == {"drawn_mole", "drawn_red"}
    assert classes("runs/photos-2") == {"drawn_ragged", "drawn_scaly"}
    assert "Nothing to do" in until_split("--data", "a/photos").out
    shutil.rmtree("runs/photos")
    assert "Nothing to do" in until_split(second).out


@pytest.mark.usefixtures("clinics")
def test_moved_data_keeps_its_run_and_unplugged_data_does_not_lose_it():
    until_split("--data", "a/photos", "--labels", "a/labels.csv")
    Path("a").rename("moved")
    until_split("--data", "b/photos")
    assert "Nothing to do" in until_split("--data", "moved/photos").out
    assert classes("runs/photos") == {"drawn_mole", "drawn_red"}


@pytest.mark.usefixtures("clinics")
def test_other_images_do_not_inherit_the_label_table():
    until_split("--data", "a/photos", "--labels", "a/labels.csv", "--out", "run")
    assert "Give --labels again" in until_split("--data", "b/photos", "--out", "run").err
    until_split("--data", "b/photos", "--out", "run", "--set", "labels_file=''")
    assert classes("run") == {"drawn_ragged", "drawn_scaly"}


@pytest.mark.usefixtures("clinics")
def test_a_failed_first_start_does_not_turn_into_the_demo():
    assert until_split("--data", "a/photos", "--out", "run").status == 2
    assert "Give --data" in lesionforge("--out", "run", "--until", "split").err
    assert until_split("--data", "a/photos", "--labels", "a/labels.csv", "--out", "run").status == 0


@pytest.mark.usefixtures("clinics")
@pytest.mark.parametrize("out", [[], ["--out", "run"]])
def test_a_label_table_alone_does_not_start_the_demo(out):
    assert "Give --data" in lesionforge("--labels", "a/labels.csv", *out).err


def test_the_runs_manifest_as_labels_keeps_its_dropped_rows(run):
    command = "--out", run, "--until", "split", "--labels", run / "manifest.csv"
    for _ in range(2):
        assert lesionforge(*command, "--set", "labels.drop=drawn_red").status == 0
        assert classes(run) == {"drawn_mole", "drawn_ragged"}
    lesionforge("--out", run, "--until", "split", "--set", "labels.drop=[]")
    assert len(read_csv(run / "manifest.csv")) == 85


def test_the_runs_manifest_as_split_file_keeps_a_persons_changes(run):
    table = read_csv(run / "manifest.csv")
    table["split"] = table["split"].replace({"val": "test", "test": "val"})
    table.to_csv(run / "manifest.csv", index=False)
    lesionforge("--out", run, "--until", "split", "--split-file", run / "manifest.csv")
    lesionforge("--out", run, "--until", "split", "--set", "labels.drop=drawn_red")
    lesionforge("--out", run, "--until", "split", "--set", "labels.drop=[]")
    assert read_csv(run / "manifest.csv")["split"].equals(table["split"])


def test_weights_from_the_runs_cache_outlast_clean(run):
    file = cached(run)["train first, resample, seed 0"].folder / "weights.safetensors"
    content = file.read_bytes()
    lesionforge(
        "--out", run, "--set", f"train.per_backbone.first.weights={file}", "--until=ensemble"
    )
    lesionforge("clean", run)
    assert not file.exists()
    assert [copy.read_bytes() for copy in run.glob("inputs/*/*")] == [content]
    assert lesionforge("--out", run, "--only", "train").status == 0


def test_clean_spares_weights_in_the_cache_that_saved_settings_name(run):
    file = cached(run)["train first, resample, seed 0"].folder / "weights.safetensors"
    lesionforge("--out", run, "--set", "train.backbones=second", "--until=ensemble")
    settings = run / "config.toml"
    settings.write_text(settings.read_text().replace('"random"', f"'{file}'", 1))
    lesionforge("clean", run)
    assert file.exists()


def test_a_persons_own_table_in_the_run_stays_the_one_that_is_read(run, drawn):
    table = shutil.copy(drawn / "labels.csv", run / "mine.csv")
    lesionforge("--out", run, "--labels", table, "--until", "ingest")
    assert not (run / "inputs").exists()


def test_comments_in_the_saved_settings_are_not_lost(run):
    file = run / "config.toml"
    file.write_text(text := f"# As agreed on Monday.\n{file.read_text()}")
    lesionforge("--out", run, "--config", file)
    assert file.read_text() == text
    for seed in (1, 2):
        lesionforge("--out", run, "--config", file, "--set", f"gan.seed={seed}", "--until=split")
    assert [spare.read_text() for spare in run.glob("config.edited-*")] == [text]


def test_a_rerun_that_diverges_leaves_no_old_result(run):
    assert lesionforge("--out", run, "--set", "train.recipe.rate=1e30").status == 2
    assert results_up(run) == []
    assert (run / "manifest.csv").exists()


@pytest.mark.parametrize("keeps_cache", [True, False])
def test_old_results_are_down_before_the_first_task_starts(run, monkeypatch, keeps_cache):
    def interrupt(*_):
        seen.append(results_up(run))
        raise KeyboardInterrupt

    seen = []
    monkeypatch.setattr(Dispatcher, "run", interrupt)
    if not keeps_cache:
        shutil.rmtree(run / "cache")
    assert lesionforge("--out", run, "--set", "seeds=1").status == 130
    assert seen == [results_up(run)] == [[]]


def test_settings_that_are_refused_leave_the_run_as_it_was(run):
    def files():
        results = set(run.glob("[!.]*.*")) - {run / "run.log", run / "progress.html"}
        return {path: path.read_bytes() for path in results}

    before = files()
    changes = "--set", "labels.drop=drawn_red", "--set", "train.per_backbone.first.model=resnte"
    assert lesionforge("--out", run, *changes).status == 2
    assert files() == before


def test_changed_labels_take_old_results_down_also_if_the_rerun_is_refused(run, drawn, tmp_path):
    table = shutil.copytree(drawn, tmp_path / "data") / "labels.csv"
    lesionforge("--out", run, "--data", table.parent)
    table.write_text(table.read_text().replace("drawn_red", "drawn_scaly"))
    assert lesionforge("--out", run, "--set", "train.per_backbone.first.model=resnte").status == 2
    assert results_up(run) == []
    assert "drawn_scaly" in classes(run)
