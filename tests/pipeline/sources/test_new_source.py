"""A source is one entry in the table and one module, as docs/architecture.md says."""

import subprocess
import sys

from tests.support import copy_of_the_code, read_csv

ENTRY = """
    ImageSource("blend", "blended", "gan_share", "dim", "dimmed", gated=True),
)
SOURCE_NAMES ="""
MODULE = """
from lesionforge.pipeline.engine.tasks import Operation
from lesionforge.pipeline.plan.supply import Supply

BLEND = Operation("sources.blend:blend", "gan", 1, ("images.npy", "table.json"))

def supply(fold, name):
    task = fold.task("blend", BLEND, fold.real_training, {})
    return Supply(task["images.npy"], task["table.json"])

def blend(job, train_path, real_path):
    from lesionforge.data.pixels.store import open_pool, write_pool
    from lesionforge.pipeline.engine.frames import read_frame, write_frame

    table = read_frame(train_path).sort_values("label", ignore_index=True)
    real = open_pool(real_path)[table["row"]]
    images = real // 2 + real[::-1] // 2
    digests = write_pool(job.out / "images.npy", images.__getitem__, len(images), images.shape[1])
    table = table[["label"]].assign(image_id=digests, digest=digests, row=table.index)
    write_frame(table.assign(parent="", generator="blender"), job.out / "table.json")

def look_settings(config):
    return {}

def imitate(real, settings):
    return real.pixels() // 2
"""
COMMANDS = """
import sys, pandas
from lesionforge.pipeline.cli import main

run, out = sys.argv[1:]
assert main(["--out", run, "--set", "compare.arms=gan,blend", "--until", "gate"]) == 0
sample = pandas.read_csv(f"{run}/blend/tables/gate_samples.csv")["image_id"][0]
with open("kept.csv", "w") as file:
    file.write(f"generator,scope,name,decision\\nblender,sample,{sample},keep\\n")
assert main(["review", run, "--apply", "kept.csv"]) == main(["--out", run]) == 0
assert main(["export", run, out, "--images", "--arm", "blend"]) == 0
"""


def test_a_new_source_reaches_the_gate_the_report_and_the_export(run, tmp_path):
    code = copy_of_the_code(tmp_path / "code")
    table = code / "data/balancing/sources.py"
    table.write_text(table.read_text().replace("\n)\nSOURCE_NAMES =", ENTRY))
    (code / "pipeline/sources/blend.py").write_text(MODULE)
    subprocess.run([sys.executable, "-c", COMMANDS, run, tmp_path / "out"], cwd=code, check=True)

    assert "blender" in (run / "blend/review.html").read_text()
    assert "blender" not in (run / "review.html").read_text()
    assert set(read_csv(run / "tables/gate.csv")["source"]) == {"gan", "blend"}
    assert "dim" in set(read_csv(run / "tables/shortcuts.csv")["way"])
    assert "adding blended images" in (run / "report.html").read_text().lower()
    assert set(read_csv(tmp_path / "out/images.csv")["source"]) == {"real", "blend"}
