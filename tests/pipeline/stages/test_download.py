"""`--data ham10000`, against a server on loopback that holds drawn images."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from lesionforge.data.sources import download, fetching
from tests.support import TINY_CONFIG, lesionforge, read_csv


@pytest.fixture
def server(drawn, tmp_path, monkeypatch):
    archive = Path(shutil.make_archive(tmp_path / "images", "zip", drawn / "images"))
    files = {"table.csv": (drawn / "labels.csv").read_bytes(), "images.zip": archive.read_bytes()}
    state = SimpleNamespace(asked=[], starts=[], spoil=bytes, ranges=True, busy=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if state.busy:
                state.busy -= 1
                return self.send_error(503)
            state.asked.append(name := self.path[1:])
            wanted = self.headers["Range"] if state.ranges else None
            first = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted else 0
            content, is_archive = files[name][first:], name == "images.zip"
            state.starts += [first] * is_archive
            self.send_response(206 if wanted else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(state.spoil(content) if is_archive else content)

        def log_message(self, *_):
            pass

    remote = [
        download.RemoteFile(name, name, len(content), hashlib.md5(content).hexdigest())
        for name, content in files.items()
    ]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(download, "FILES", remote)
    monkeypatch.setattr(fetching, "RETRY", fetching.RETRY.new(backoff_factor=0))
    monkeypatch.setattr(fetching, "_CHUNK_BYTES", 1000)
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


def downloaded():
    return sorted(path.name for path in Path("cache/ham10000").glob("[!.]*"))


def test_a_connection_that_keeps_breaking_is_taken_up_where_it_broke(server):
    server.spoil = lambda content: content[:5000]
    assert start().status == 0
    assert len(server.starts) > 10
    assert server.starts == list(range(0, 5000 * len(server.starts), 5000))


def test_a_busy_server_is_asked_again(server):
    server.busy = 3
    assert start().status == 0
    assert server.asked == ["table.csv", "images.zip"]


@pytest.mark.parametrize(("ranges", "starts"), [(True, [5000]), (False, [0])])
def test_the_next_start_goes_on_from_a_download_that_gave_up(server, ranges, starts):
    server.spoil, server.ranges = lambda content: content[:5000], False
    outcome = start()
    assert (outcome.status, "Connection broken" in outcome.err) == (2, True)
    assert downloaded() == ["table.csv"]
    server.spoil, server.ranges, server.starts = bytes, ranges, []
    assert start().status == 0
    assert server.starts == starts


def test_a_spoilt_part_is_fetched_anew(server):
    (part := Path("cache/ham10000/.unfinished/images.zip")).parent.mkdir(parents=True)
    part.write_bytes(b"spoilt")
    assert start().status == 0
    assert server.starts == [6, 0]


def test_a_spoilt_file_is_not_kept_and_only_it_is_fetched_again(server):
    server.spoil = bytes.swapcase
    outcome = start()
    assert (outcome.status, "checksum is wrong" in outcome.err) == (2, True)
    assert downloaded() == ["table.csv"]
    server.spoil = bytes
    assert start().status == 0
    assert server.asked == ["table.csv", "images.zip", "images.zip"]


def test_a_folder_of_that_name_is_used_as_it_is(server, drawn):
    shutil.copytree(drawn, "ham10000")
    assert (start().status, server.asked) == (0, [])
