import io
import os
import shutil
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from lesionforge.data.errors import UserError
from lesionforge.data.labels import label_names, tables
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.store import build_store
from lesionforge.data.sources import files
from tests.data.labels.test_samples import CLEAN, IMAGES, make, read


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (tables, "MAX_ROWS", "more than 2 rows"),
        (label_names, "MAX_CLASSES", "3 classes.*limit is 2"),
        (files, "MAX_UNPACKED_BYTES", "unpacks to more than"),
        (files, "MAX_FILE_BYTES", "unpacks to more than"),
    ],
)
@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_past_a_limit_nothing_is_decoded(tmp_path, monkeypatch, module, limit, message, kind):
    folder = make(tmp_path / "data", IMAGES, **{"labels.csv": CLEAN})
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", kind, folder)
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(UserError, match=message):
        read(archive)


def test_a_store_that_would_fill_the_disk_is_not_begun(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(UserError, match=r"needs 1\.5 GB .* 1\.0 GB are free"):
        build_store(tmp_path / "store.npy", ["image"] * 10_000, pytest.fail, 224, threads=1)
    assert list(tmp_path.iterdir()) == []


def test_no_member_of_an_archive_reaches_the_file_system(tmp_path, monkeypatch):
    (folder := tmp_path / "data").mkdir()
    monkeypatch.chdir(folder)
    (tmp_path / "private.jpg").write_text("private")
    with zipfile.ZipFile("a.zip", "w") as archive, tarfile.open("b.tar", "w") as tar:
        for name in ["mel/1.jpg", "../out.jpg", f"{tmp_path}/absolute.jpg"]:
            archive.writestr(zipfile.ZipInfo(name), "x")
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
        link = tarfile.TarInfo("mel/link.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.jpg")
        tar.addfile(link)
    before = set(tmp_path.rglob("*"))
    with files.DataFiles(folder) as found:
        contents = {name: found.read(name) for name in found.images}
    assert {"a.zip/mel/1.jpg", "b.tar/mel/1.jpg"} <= set(contents)
    assert b"private" not in contents.values()
    assert set(tmp_path.rglob("*")) == before


def test_a_cut_archive_says_so(tmp_path):
    archive = tmp_path / shutil.make_archive(
        tmp_path / "packed", "zip", make(tmp_path / "d", IMAGES)
    )
    archive.write_bytes(archive.read_bytes()[:-40])
    with pytest.raises(UserError, match="damaged or incomplete"):
        read(archive)


def test_names_that_are_not_utf8_can_be_written(tmp_path):
    name = os.fsdecode(b"n\xe6vus/1.jpg")
    samples = read(make(tmp_path / "data", ["mel/2.jpg"], **{name: "x"}))
    write_for_users(samples.table[["label"]], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["label", "mel", r"n\xe6vus"]
