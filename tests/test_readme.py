"""The README's commands, as typed, on an installed wheel. Only their training is shortened."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.support import PACKAGES, ROOT, TINY_CONFIG, copy_of_the_code, read_csv

BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
COMMANDS = [shlex.split(line, comments=True) for block in BLOCKS for line in block.splitlines()]
SHORTER_DEMO = ["gan.total_kimg=0.5", "compare.seeds=0", "compare.recipe.steps=5"]
SHORTER_DEMO += ["train.recipe.steps=60"]


def install_wheel(folder):
    source, site = copy_of_the_code(folder / "source"), folder / "site"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, "."]
    subprocess.run(pip, cwd=source, check=True)
    return site


def modules_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*.py")}


def shortened(arguments):
    if not arguments:
        return [f"--set={setting}" for setting in SHORTER_DEMO]
    return [*arguments, "--config", TINY_CONFIG] if "--data" in arguments else arguments


def test_the_commands_run_beside_a_users_own_data_and_pipeline(tmp_path, drawn):
    site, work = install_wheel(tmp_path), tmp_path / "work"
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "lesionforge"}
    assert modules_in(site / "lesionforge") == modules_in(ROOT / "lesionforge") | {
        f"{package}/{module}" for package in PACKAGES for module in modules_in(ROOT / package)
    }
    (work / "data").mkdir(parents=True)
    for name in ("pipeline.py", "gan.py", "data/__init__.py"):
        (work / name).write_text("raise SystemExit('imported the wrong module')")
    # A folder named ham10000 stands in for the download, which has a test of its own.
    for name, target in {"ham10000": drawn, "images": drawn, "new": drawn / "images"}.items():
        (work / name).symlink_to(target)

    outputs, environment = [], os.environ | {"PYTHONPATH": str(site)}
    for _, *arguments in (words for words in COMMANDS if words[0] == "lesionforge"):
        command = [site / "bin/lesionforge", *shortened(arguments)]
        result = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert "leaked" not in result.stderr  # as libraries say of an unclean exit
        outputs.append(result.stdout)

    demo = work / "runs/demo"
    assert sum("images are drawn" in output for output in outputs) == 1
    assert "images are drawn" in (demo / "report.html").read_text()
    assert len(list(demo.glob("gan_samples/*.png"))) == 3
    table = read_csv(demo / "predictions.csv")
    assert (table["label"] == table["predicted"]).groupby(table["label"]).mean().mean() > 0.6
    assert len(list(work.glob("runs/*/report.html"))) == 3
    assert "report: asked for with --only" in "".join(outputs)
    assert len(read_csv(work / "new.csv")) == 85
    assert (work / "model/model.json").exists()


@pytest.mark.parametrize("words", [words for words in COMMANDS if words[0] == "make"], ids=str)
def test_the_make_targets_exist(words):
    """Not run: one is this suite, and the other is the demo above."""
    assert ".venv/bin/python" in subprocess.check_output([*words, "--dry-run"], cwd=ROOT, text=True)
