import inspect
import json
from pathlib import Path

import pytest

from lesionforge.pipeline.engine.jobs import Call, Job
from lesionforge.pipeline.engine.tasks import Operation, Task, with_needs
from lesionforge.pipeline.plan.audit_plan import audit_task
from lesionforge.pipeline.plan.data_plan import READ_LABELS
from lesionforge.pipeline.plan.student_plan import StudentPlan
from lesionforge.pipeline.plan.sweep_plan import TEST, Draw, trials
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.resolve import PRESETS
from lesionforge.pipeline.settings.stage_names import STAGES
from tests.pipeline.plan import versions
from tests.support import copy_of_the_code


def test_every_task_of_every_preset_fits_its_function(tmp_path):
    paths = dict.fromkeys(["data", "labels_file", "split_file"], str(tmp_path / "input"))
    used, outside = set(), [f"outside.other={{data='{tmp_path}', labels_file='labels.csv'}}"]
    outside += ["metadata.columns=age", "start={seen='a', images='b', generator='c'}"]
    outside.append(f"synthetic.theirs='{tmp_path}'")
    for preset in PRESETS.glob("*.toml"):
        plan = Run.configure(tmp_path / "run", preset.stem, None, outside, paths).plan()
        trial, *_ = trials(plan, plan.config, Draw(5, 0, 35, [0]), False, tmp_path)
        beside = [StudentPlan(plan).model, trial.outputs[TEST][0].task, audit_task(plan)]
        for task in with_needs([*plan.tasks, *beside]):
            arguments = task.arguments(lambda _: Path())
            assert len(arguments) == sum(map(len, (task.inputs, task.settings, task.captions)))
            inspect.signature(task.operation.load()).bind("job", **arguments)
            assert task.stage in STAGES
            used.add(task.operation.function)
    assert used == set(versions.operations())


def test_an_undeclared_output_cannot_be_planned():
    with pytest.raises(KeyError, match="declares no output"):
        Task("read labels", READ_LABELS, {})["sample.json"]


def test_a_declared_output_must_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(Operation, "load", lambda _: lambda job: (job.out / "images.json").touch())
    with pytest.raises(RuntimeError, match=r"did not write samples\.parquet, findings\.json"):
        Call(READ_LABELS, Job(tmp_path, 1, "cpu"), {}, ())()


def test_each_version_stands_for_the_code_that_was_recorded():
    recorded = json.loads(versions.RECORD.read_text())
    assert versions.current() == recorded, "Run: python -m tests.pipeline.plan.versions"


@pytest.mark.parametrize(
    ("file", "old", "new", "reached"),
    [
        ("gan/losses.py", "* 10", "* 11", ["stages.gan:train"]),
        ("gan/gate.py", "_HALVINGS = 20", "_HALVINGS = 21", ["stages.gate:judge_samples"]),
        ("pipeline/pages/review.css", "{", "{ color: red;", ["stages.review:write_page"]),
        ("gan/losses.py", "Both networks' gradients", "The gradients", []),
    ],
)
def test_a_change_is_traced_to_the_operations_that_reach_it(tmp_path, file, old, new, reached):
    path = copy_of_the_code(tmp_path) / file
    before, text = versions.current(tmp_path), path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
    assert versions.changed_under_one_version(before, versions.current(tmp_path)) == reached
