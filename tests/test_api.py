import re
import subprocess
import sys

import pytest

import lesionforge
from tests.support import ROOT, read_csv


def test_the_manuals_example_runs_as_a_plain_script(run, drawn, tmp_path):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    for name in ("images", "photos", "other_clinic"):
        (tmp_path / name).symlink_to(drawn)
    (tmp_path / "runs").mkdir()
    run.rename(tmp_path / "runs/mine")
    (tmp_path / "script.py").write_text(f"import sys; sys.path.append({str(ROOT)!r})\n{code}")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    assert read_csv(tmp_path / "runs/mine/tables/ensembles.csv")["members"][0] == 4
    assert (tmp_path / "other_clinic_report/report.html").exists()
    assert len(lesionforge.load(tmp_path / "model").predict(drawn)) == 85


def test_mistakes_raise_and_unreadable_files_warn(finished, drawn, tmp_path):
    with pytest.raises(lesionforge.UserError, match=r"names 'a\.b', but the labels"):
        lesionforge.run(tmp_path / "run", drawn, settings={"labels.rename": {"a.b": "c"}})
    (tmp_path / "empty.jpg").touch()
    with pytest.warns(UserWarning, match="empty.jpg"):
        table = lesionforge.load(finished).predict([tmp_path / "empty.jpg", drawn / "images"])
    assert len(table) == 85
