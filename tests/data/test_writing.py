import json
import os
from pathlib import Path

import pandas as pd
import pytest

from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.writing import replacing, write_atomically
from lesionforge.pipeline.engine.jobs import Job


@pytest.fixture
def refusals(monkeypatch):
    """Each item makes one replacement fail, as on Windows while the file is being read."""
    left, replace = [], Path.replace

    def refusing(source, target):
        if left:
            raise left.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    return left


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path, refusals):
    refusals += [PermissionError()] * 3
    write_atomically(tmp_path / "notes.json", "new")
    assert (tmp_path / "notes.json").read_text() == "new"


def test_a_file_that_stays_held_is_an_error_and_stays_whole(tmp_path, refusals):
    (file := tmp_path / "notes.json").write_text("old")
    refusals += [PermissionError()] * 1000
    with pytest.raises(PermissionError), replacing(file, patience_seconds=0.05) as unfinished:
        unfinished.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_progress_that_cannot_be_shown_does_not_stop_the_work(tmp_path, refusals):
    refusals += [PermissionError()] * 1000
    Job(tmp_path, 1, "cpu").progress(1, 3)
    refusals.clear()
    Job(tmp_path, 1, "cpu").progress(2, 3)
    assert json.loads((tmp_path / "progress.json").read_text())["done"] == 2


def test_a_table_that_breaks_off_leaves_the_earlier_one(tmp_path, monkeypatch):
    def fill_the_disk(table, path, **_):
        path.write_text("half")
        raise OSError("No space left on device")

    (file := tmp_path / "new.csv").write_text("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_for_users(pd.DataFrame({"a": [1]}), file)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_replacing_keeps_a_link_and_who_may_read(tmp_path):
    (file := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(file)
    write_atomically(link, "new")
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
