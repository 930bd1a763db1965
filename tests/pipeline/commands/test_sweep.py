import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import lesionforge as interface
from lesionforge.data.splitting.fewer import fewer_images
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.engine.tasks import with_needs
from lesionforge.pipeline.plan.sweep_plan import TEST, Draw, trials
from lesionforge.pipeline.runs.run import Run
from tests.pipeline.commands.test_distil import top_of
from tests.pipeline.stages.test_outside import draw
from tests.support import lesionforge, read_csv

TRAINING = pd.DataFrame({"label": list("aaaaaabbb"), "group": list("pppqrsttu")})


def test_a_draw_takes_new_lesions_first_and_holds_every_smaller_one():
    for number in range(5):
        small, large = (fewer_images(TRAINING, size, number) for size in (2, 4))
        assert set(small.index) < set(large.index)
        assert large.query("label == 'a'")["group"].tolist() == list("pqrs")
        assert small.query("label == 'b'")["group"].tolist() == list("tu")
    assert len({tuple(fewer_images(TRAINING, 2, number).index) for number in range(5)}) > 1
    assert "".join(fewer_images(TRAINING, 1, 0, "a")["label"]) == "abbb"


@pytest.mark.charts
def test_a_sweep_refits_on_each_draw_alone_and_leaves_the_run_as_it_is(run, tmp_path):
    other = draw(tmp_path / "other", {look: look for look in ("drawn_mole", "drawn_red")})
    assert lesionforge("--out", run, "--outside", f"other={other}").status == 0
    before, options = (
        top_of(run),
        ["--per-class", "8,4", "--draws", 2, "--set", "compare.arms=bank,gan"],
    )
    assert lesionforge("sweep", run, *options, "--out", tmp_path / "sweep").status == 0
    assert top_of(run) == before
    assert "Nothing to do" in lesionforge("--out", run).out
    assert lesionforge("sweep", run, *options, "--out", tmp_path / "again").started == {}

    table = read_csv(tmp_path / "sweep/sweep.csv")
    assert ",".join(table) == "per_class,draw,arm,seed,set,macro_auc,balanced_accuracy"
    assert len(table) == 2 * 2 * 3 * 2
    opened = Run.open(run)
    planned = trials(opened.plan(), opened.config, Draw(4, 1, 12, [1]), False, run / "decisions")
    (output,) = next(trial for trial in planned if trial.arm == "gan").outputs[TEST]
    for task in with_needs([output.task]):
        if "train" in task.inputs and "draw lesions" not in task.name:
            assert (
                read_frame(opened.cache.path(task.inputs["train"]))["label"].value_counts().tolist()
                == [4] * 3
            )
    labels = read_frame(opened.cache.path(opened.plan().data.split["test.json"]))["label"]
    auc = roc_auc_score(labels, np.load(opened.cache.path(output)), multi_class="ovr")
    auc_of = table.set_index(["set", "per_class", "arm", "draw"])["macro_auc"].sort_index()
    assert auc_of[TEST, 4, "gan", 1] == pytest.approx(auc, abs=1e-4)

    changes = read_csv(tmp_path / "sweep/differences.csv").query("measure == 'macro_auc'")
    change = changes.set_index(["set", "per_class", "arm", "control"])["change"]
    expected = (auc_of["other", 8, "gan"] - auc_of["other", 8, "bank"]).mean()
    assert change["other", 8, "gan", "bank"] == pytest.approx(expected, abs=1e-4)


def test_one_class_can_be_starved_on_the_ensembles_backbones(run, tmp_path, capsys):
    settings = {"compare.arms": ["bank"]}
    table = interface.sweep(
        run, [3], tmp_path / "out", "Drawn_Red", 1, ensemble=True, settings=settings
    )
    assert table["arm"].tolist() == ["resample", "bank"]
    assert "3 of drawn_red, draw 0, train second, bank, seed 0" in capsys.readouterr().out
    (drawn,) = run.glob("cache/draw_lesions-*/train.json")
    whole = read_csv(run / "manifest.csv").query("split == 'train'")["label"].value_counts()
    assert read_frame(drawn)["label"].value_counts().to_dict() == whole.to_dict() | {"drawn_red": 3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--per-class", "0"], "at least 1"),
        (["--per-class", "500,900"], "would be the same"),
        (["--per-class", "5", "--class", "mel"], "--class names 'mel'"),
        (["--per-class", "5", "--set", "split.seed=1"], "takes settings of"),
    ],
)
def test_mistakes_are_refused_before_anything_trains(finished, tmp_path, options, message):
    outcome = lesionforge("sweep", finished, *options, "--out", tmp_path / "out")
    assert (outcome.status, message in outcome.err, outcome.started) == (2, True, {})
