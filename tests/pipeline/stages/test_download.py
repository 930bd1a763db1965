"""`--data ham10000`, against a server on loopback that holds drawn images."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from lesionforge.data.sources import download
from tests.support import TINY_CONFIG, lesionforge, read_csv


@pytest.fixture
def server(drawn, tmp_path, monkeypatch):
    archive = Path(shutil.make_archive(tmp_path / "images", "zip", drawn / "images"))
    files = {"table.csv": (drawn / "labels.csv").read_bytes(), "images.zip": archive.read_bytes()}
    state = SimpleNamespace(asked=[], spoil=lambda content: content)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(name := self.path[1:])
            self.send_response(200)
            self.send_header("Content-Length", str(len(files[name])))
            self.end_headers()
            self.wfile.write(state.spoil(files[name]) if name == "images.zip" else files[name])

    remote = [
        download.RemoteFile(name, name, len(content), hashlib.md5(content).hexdigest())
        for name, content in files.items()
    ]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(download, "FILES", remote)
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        monkeypatch.setattr(download, "SERVER", f"http://127.0.0.1:{http.server_port}/")
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield state
        http.shutdown()


def start(*arguments):
    return lesionforge(
        "--data", "ham10000", "--config", TINY_CONFIG, "--until", "split", *arguments
    )


def test_the_files_are_fetched_once_with_licence_and_progress(server):
    assert (start("--dry-run").status, server.asked) == (0, [])
    outcome = start()
    assert "CC BY-NC 4.0" in outcome.out
    assert "100%" in outcome.err
    assert len(read_csv("runs/ham10000/manifest.csv")) == 85
    assert 'data = "ham10000"' in Path("runs/ham10000/config.toml").read_text()
    assert start("--out", "second").status == 0
    shutil.rmtree("cache")
    assert "Nothing to do" in start().out
    assert server.asked == ["table.csv", "images.zip"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda content: content[:999], "Connection broken"), (bytes.swapcase, "checksum is wrong")],
)
def test_a_spoilt_file_is_not_kept_and_only_it_is_fetched_again(server, spoil, message):
    whole, server.spoil = server.spoil, spoil
    outcome = start()
    assert (outcome.status, message in outcome.err) == (2, True)
    assert [p.name for p in Path("cache").rglob("[!.]*") if p.is_file()] == ["table.csv"]
    server.spoil = whole
    assert start().status == 0
    assert server.asked == ["table.csv", "images.zip", "images.zip"]


def test_a_folder_of_that_name_is_used_as_it_is(server, drawn):
    shutil.copytree(drawn, "ham10000")
    assert (start().status, server.asked) == (0, [])
