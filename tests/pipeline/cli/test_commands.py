import importlib.metadata
import os
import subprocess
import sys

import pytest

from lesionforge.pipeline.cli import main
from tests.support import ROOT, lesionforge


def python(*arguments, cwd=ROOT):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.check_output(
        [sys.executable, *arguments], cwd=cwd, env=environment, text=True
    )


def test_the_module_runs_and_knows_its_version(tmp_path):
    (tmp_path / "data.py").write_text("raise SystemExit('imported the wrong module')")
    version = importlib.metadata.version("lesionforge")
    assert python("-m", "lesionforge", "--version", cwd=tmp_path) == f"lesionforge {version}\n"


def test_an_unknown_command_lists_the_real_ones(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["predikt", "runs/mine"])
    message = capsys.readouterr().err.splitlines()[-1]
    assert all(name in message for name in ("predikt", "predict", "status", "export", "review"))


def test_run_is_the_command_that_need_not_be_named(finished):
    named = lesionforge("run", "--out", finished, "--dry-run")
    assert named == lesionforge("--out", finished, "--dry-run") == lesionforge("status", finished)
    assert named.out.startswith("ingest   done")


def test_status_imports_no_heavy_library(finished):
    script = (
        "import sys; from lesionforge.pipeline.cli import main; main(['status', sys.argv[1]]);"
        "print(sorted({'torch', 'pandas', 'numpy'} & set(sys.modules)))"
    )
    assert python("-c", script, finished).splitlines()[-1] == "[]"
