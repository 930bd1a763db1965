import shutil

import pandas as pd

from tests.support import cached, lesionforge, read_csv


def entries(run):
    return {path.name for path in (run / "cache").iterdir() if path.is_dir()}


def test_clean_frees_other_settings_and_keeps_decisions(run):
    decisions = run / "decisions" / "generator_of_earlier_settings.csv"
    decisions.write_text("generator,scope,name,decision\n")
    (run / "cache" / "my notes").mkdir()
    lesionforge("--out", run, "--set", "train.recipe.steps=2")
    before = entries(run)
    assert "Would free" in lesionforge("clean", run, "--dry-run").out
    assert entries(run) == before
    assert "Freed" in lesionforge("clean", run).out
    assert entries(run) == {"my notes", *(entry.folder.name for entry in cached(run).values())}
    assert entries(run) < before
    assert decisions.exists()
    assert "Nothing to do" in lesionforge("--out", run).out


def test_clean_keeps_what_an_unfinished_run_may_use_again(run, drawn, tmp_path):
    data = shutil.copytree(drawn, tmp_path / "data")
    lesionforge("--out", run, "--data", data)
    with (data / "labels.csv").open("a") as table:
        table.write("\n")
    assert " 0 stale" in lesionforge("clean", run).out
    assert list(lesionforge("--out", run).started) == ["read labels"]


def test_clean_keeps_the_last_finished_model(run, drawn, tmp_path):
    then = read_csv(run / "predictions.csv").set_index("image_id").filter(like="p_")
    lesionforge("--out", run, "--set", "train.recipe.steps=2", "--until", "train")
    lesionforge("clean", run)
    outcome = lesionforge("predict", run, drawn, "--csv", tmp_path / "new.csv")
    assert "this is the last finished model" in outcome.err
    now = read_csv(tmp_path / "new.csv").set_index("image_id")
    pd.testing.assert_frame_equal(now.loc[then.index, then.columns], then, atol=1e-4)
