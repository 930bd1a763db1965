import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pandas as pd
import pytest
import requests

import lesionforge
from lesionforge.pipeline.web.guards import MAX_REQUEST_BYTES
from tests.browser import chromium
from tests.support import ROOT


@pytest.fixture(scope="module")
def address(finished):
    command = [sys.executable, ROOT / "run_pipeline.py", "serve", finished, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://(127\.0\.0\.1:\d+)/", server.stdout.readline())[1]
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait(20) == 0


@pytest.fixture(scope="module")
def photos(drawn):
    return sorted((drawn / "images").iterdir())[::10][:8]


def post(address, files, **options):
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        return session.post(f"http://{address}/predict", files=files, timeout=60, **options)


def test_eight_clients_at_once_each_get_the_rows_of_predict(address, finished, photos):
    def ask(photo):
        return post(address, [("files", (photo.name, photo.read_bytes()))]).json()[0]

    with ThreadPoolExecutor(8) as clients:
        rows = pd.DataFrame(clients.map(ask, photos))
    expected = lesionforge.load(finished).predict(photos)
    pd.testing.assert_frame_equal(rows, expected, check_dtype=False, atol=1e-5)


def test_broken_uploads_and_other_sites_are_refused(address, photos):
    good = ("files", ("a.jpg", photos[0].read_bytes()))
    broken = post(address, [good, ("files", ("b.jpg", b"no picture"))])
    assert (broken.status_code, "b.jpg: empty, or not a JPEG" in broken.text) == (422, True)
    assert post(address, [("other", ("a.jpg", b"x"))]).status_code == 400
    assert post(address, [good] * 65).status_code == 400
    assert (
        post(
            address, None, data=b"x", headers={"Content-Type": "multipart/form-data; boundary=b"}
        ).status_code
        == 400
    )
    assert post(address, [good], headers={"Host": "other.invalid"}).status_code == 400
    assert post(address, [good], headers={"Origin": "http://other.invalid"}).status_code == 403


def test_an_oversized_request_is_refused_before_its_body_is_sent(address):
    connection = HTTPConnection(address, timeout=10)
    connection.request("POST", "/predict", headers={"Content-Length": str(MAX_REQUEST_BYTES + 1)})
    assert connection.getresponse().status == 413


def test_the_page_answers_on_a_phone_and_loads_nothing_from_elsewhere(address, finished, photos):
    files = [
        {"name": "<b>one.jpg", "mimeType": "image/jpeg", "buffer": photos[0].read_bytes()},
        {"name": "two.jpg", "mimeType": "image/jpeg", "buffer": b"no picture"},
    ]
    with chromium() as browser:
        page, loaded = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("request", lambda request: loaded.append(request.url))
        page.goto(f"http://{address}/")
        page.set_input_files("#files", files)
        page.wait_for_selector("article:nth-child(2) .warning")
        first, second = page.locator("article").all_inner_texts()
        assert page.locator("article img").evaluate("image => image.naturalWidth") == 64
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert "not a medical device" in page.inner_text("body")
    predicted = lesionforge.load(finished).predict(photos[0])["predicted"][0]
    assert (first.startswith("<b>one.jpg"), f"Answer: {predicted}" in first) == (True, True)
    assert "No answer" in second
    assert all(url.startswith((f"http://{address}/", "data:")) for url in loaded)
