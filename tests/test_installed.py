import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, read_csv


def test_the_wheel_runs_the_demo_beside_a_users_own_data_and_pipeline(tmp_path):
    clutter = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    source, site, work = (
        shutil.copytree(ROOT, tmp_path / "source", ignore=clutter),
        tmp_path / "site",
        tmp_path / "work",
    )
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source]
    subprocess.run(pip, check=True)
    (work / "data").mkdir(parents=True)
    for name in ("pipeline.py", "data/__init__.py"):
        (work / name).write_text("raise SystemExit('imported the wrong module')")

    # The demo as it is, but for fewer steps.
    shorter = [
        "gan.total_kimg=0.5",
        "compare.seeds=0",
        "compare.recipe.steps=5",
        "train.recipe.steps=60",
    ]
    command = [site / "bin" / "lesionforge", *(f"--set={setting}" for setting in shorter)]
    environment = os.environ | {"PYTHONPATH": str(site)}
    result = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    run = Path(work, "runs", "demo")
    assert "images are drawn" in result.stdout
    assert "images are drawn" in (run / "report.html").read_text()
    assert len(list(run.glob("gan_samples/*.png"))) == 3
    predictions = read_csv(run / "predictions.csv")
    assert (predictions["label"] == predictions["predicted"]).groupby(
        predictions["label"]
    ).mean().mean() > 0.6
