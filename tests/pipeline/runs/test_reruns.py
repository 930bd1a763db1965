import json
import os
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import timm
from filelock import FileLock
from PIL import Image
from safetensors.torch import save_file

from lesionforge.data.sources.drawn import draw_lesion
from lesionforge.pipeline.settings.stage_names import STAGES
from lesionforge.pipeline.stages import arms
from tests.support import ROOT, TINY_CONFIG, cached, lesionforge

AFTER_TRAINING = {"ensemble", "mistakes", "model", "report"}


def test_running_again_does_no_work_and_imports_nothing_heavy(run):
    code = (
        "import sys; from pipeline.cli import main; main(sys.argv[1:]);"
        "print('heavy:', {'torch', 'pandas', 'numpy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, "--out", run]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "Nothing to do" in output
    assert "heavy: set()" in output


def test_adding_a_backbone_trains_it_alone(run):
    third = "train.per_backbone.third={model='test_convnext', weights='random'}"
    outcome = lesionforge(
        "--out", run, "--set", third, "--set", "train.backbones=first,second,third"
    )
    assert set(outcome.started) == {"train third, resample, seed 0", *AFTER_TRAINING}


def test_a_gan_setting_leaves_the_other_arms_alone_and_says_why(run):
    outcome = lesionforge("--out", run, "--set", "gan.seed=1")
    assert outcome.started["train GAN"] == "gan.seed changed from 0 to 1"
    assert outcome.started["draw samples"] == "input 'generator' changed"
    assert all("gan" in name.lower() for name in outcome.trained)
    assert lesionforge("--out", run, "--set", "gan.seed=0").started == {}


def test_a_member_that_compare_trained_is_not_trained_again(run):
    same = "frozen_steps=0, steps=4, checks=1, views=1"
    outcome = lesionforge(
        *("--out", run, "--set", f"train.per_backbone.first={{{same}}}"),
        *("--set", "train.arms=none,bank", "--set", "train.backbones=first"),
    )
    assert set(outcome.started) == AFTER_TRAINING


def test_a_choice_that_turns_out_to_be_cached_is_planned_with(run, monkeypatch):
    entry = cached(run)["choose arm"]
    on_resample = [e.folder for n, e in cached(run, ["train"]).items() if n.startswith("train ")]
    choice = json.loads((entry.folder / "choice.json").read_text()) | {"arm": "bank"}
    monkeypatch.setattr(arms, "choose_arm", lambda *_: ("bank", pd.DataFrame(choice["evidence"])))
    shutil.rmtree(entry.folder)
    assert lesionforge("--out", run).trained == {
        f"train {n}, bank, seed 0" for n in ("first", "second")
    }
    assert "resample" not in lesionforge("--out", run, "--set", "gan.seed=1", "--dry-run").out

    # The samples are kept again, with the same result. Nothing remembers the last choice.
    for folder in [cached(run)["keep samples"].folder, *on_resample]:
        shutil.rmtree(folder)
    (run / "cache/last.json").unlink()
    assert set(lesionforge("--out", run).started) <= {"keep samples", "review page"}


def test_the_thread_count_is_a_setting_and_the_worker_count_is_not(run):
    assert lesionforge("--out", run, "--set", "compute.workers=3").started == {}
    planned = lesionforge("--out", run, "--set", "compute.threads=2", "--dry-run").out
    assert "train first, resample, seed 0: threads changed from 1 to 2" in planned


def test_a_weights_file_counts_by_its_content(run, tmp_path):
    def trained(file):
        return lesionforge(
            "--out", run, "--set", f"train.per_backbone.first.weights={file}"
        ).trained

    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "a.safetensors")
    assert trained(tmp_path / "a.safetensors") == {"train first, resample, seed 0"}
    moved = (tmp_path / "a.safetensors").rename(tmp_path / "b.safetensors")
    assert trained(moved) == set()
    save_file(timm.create_model("test_resnet").state_dict(), moved)
    assert trained(moved) == {"train first, resample, seed 0"}


def test_until_stops_and_the_saved_settings_continue(drawn, finished, tmp_path):
    out = tmp_path / "run"
    first = lesionforge(
        "--data", drawn, "--config", finished / "config.toml", "--out", out, "--until", "gate"
    )
    assert first.trained == {"train GAN"}
    assert (out / "review.html").exists()
    assert not (out / "report.html").exists()
    assert "needs the stage train" in lesionforge("--out", out, "--only", "ensemble").err
    assert "train GAN" not in lesionforge("--out", out).started
    assert (out / "predictions.csv").read_text() == (finished / "predictions.csv").read_text()


def test_only_reruns_one_stage(run):
    outcome = lesionforge("--out", run, "--only", "bank")
    assert outcome.started == {"bank": "asked for with --only"}
    assert lesionforge("status", run).out.split() == [
        w for stage in STAGES for w in (stage, "done")
    ]


def test_only_leaves_the_member_that_an_earlier_stage_trained(run):
    same = "model='test_resnet', weights='random', frozen_steps=0, steps=4, checks=1, views=1"
    arguments = "--out", run, "--set", f"train.per_backbone.first={{{same}}}"
    assert "train first, resample, seed 0" not in lesionforge(*arguments).started
    started = lesionforge("--out", run, "--only", "train").started
    assert [name for name in started if name.startswith("train ")] == [
        "train second, resample, seed 0"
    ]


def test_a_dry_run_writes_nothing(run, drawn, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in run.rglob("*")}
    outcome = lesionforge("--out", run, "--set", "decision=most_probable", "--dry-run")
    assert "ensemble: decision changed from balanced to most_probable" in outcome.out
    assert before == {path: path.stat().st_mtime_ns for path in run.rglob("*")}
    assert "not run yet" in lesionforge("--data", drawn, "--out", tmp_path / "new", "--dry-run").out
    assert not (tmp_path / "new").exists()


def test_moved_or_unplugged_data_reruns_nothing(run, drawn, tmp_path):
    moved = shutil.copytree(drawn, tmp_path / "moved")
    assert "Nothing to do" in lesionforge("--out", run, "--data", moved).out
    shutil.rmtree(moved)
    assert set(lesionforge("--out", run, "--only", "ensemble").started) == AFTER_TRAINING - {
        "report"
    }
    assert "give its new path" in lesionforge("--out", run, "--only", "ingest").err


def test_edits_that_keep_size_and_time_are_noticed(run, drawn, tmp_path):
    data = shutil.copytree(drawn, tmp_path / "data")

    def ingest():
        return set(lesionforge("--out", run, "--data", data, "--until", "split").started)

    assert ingest() == set()
    table, stamp = data / "labels.csv", (data / "labels.csv").stat()
    table.write_text(table.read_text().replace("0000,drawn_mole", "0000,drawn_red ", 1))
    os.utime(table, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert ingest() == {"read labels", "screen images", "split", "near duplicates"}
    assert "drawn_0000.jpg,drawn_red" in (run / "manifest.csv").read_text()
    assert not (run / "report.html").exists()
    Image.fromarray(draw_lesion("drawn_red", 999)).save(data / "images" / "drawn_0001.jpg")
    assert {"decode images", "split"} <= ingest()


def test_a_damaged_entry_is_rebuilt(run):
    file = cached(run)["train first, resample, seed 0"].folder / "test.npy"
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    outcome = lesionforge("--out", run)
    assert (
        outcome.started["train first, resample, seed 0"]
        == "its cached result is missing or damaged"
    )


def test_a_result_that_someone_edited_is_set_aside(run, finished):
    (run / "predictions.csv").write_text("my notes")
    lesionforge("--out", run)
    assert (run / "predictions.edited-1.csv").read_text() == "my notes"
    assert (run / "predictions.csv").read_text() == (finished / "predictions.csv").read_text()


def test_a_second_run_in_one_folder_is_refused(run):
    with FileLock(run / ".lock"):
        outcome = lesionforge("--out", run)
    assert (outcome.status, "Another lesionforge" in outcome.err) == (2, True)


def test_folders_that_are_not_ours_are_left_alone(run, drawn, tmp_path):
    (tmp_path / "thesis.docx").touch()
    (run / "lesionforge.json").write_text('{"format": 99}')
    for out, message in [
        (tmp_path, "not a lesionforge run"),
        (drawn / "run", "inside the data"),
        (run, "newer"),
    ]:
        outcome = lesionforge("--data", drawn, "--config", TINY_CONFIG, "--out", out)
        assert (outcome.status, message in outcome.err) == (2, True)
    assert not (drawn / "run").exists()


def test_the_command_to_continue_can_be_pasted(drawn, tmp_path):
    out = tmp_path / "my $run's folder"
    said = lesionforge("--data", drawn, "--config", TINY_CONFIG, "--out", out, "--until", "ingest")
    assert shlex.split(said.out.partition("Continue with: ")[2]) == [
        "lesionforge",
        "--out",
        str(out),
    ]
