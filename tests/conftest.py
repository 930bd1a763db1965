import shutil
from pathlib import Path

import pytest
import torch

from lesionforge.data.sources.drawn import draw_data_set
from lesionforge.pipeline.report import canvas
from lesionforge.pipeline.workers import local
from tests.support import COUNTS, TINY_CONFIG, InThisProcess, lesionforge

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _work_in_this_process():
    """Workers take seconds to import torch. Tests that start a subprocess get real ones."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "Processes", InThisProcess)
        yield


@pytest.fixture(autouse=True)
def _same_random_numbers():
    """So that a test does not depend on those that ran before it."""
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _blank_charts(request, monkeypatch):
    """Charts are half of a tiny run's time. Shared runs have them, as do tests marked `charts`."""
    if not request.node.get_closest_marker("charts"):
        monkeypatch.setattr(canvas, "_as_svg", lambda panel: b"<svg/>")


@pytest.fixture(scope="session")
def real_data():
    if not SHARED.is_dir():
        pytest.skip(f"needs the real images and label tables in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn") / "data"
    draw_data_set(folder, COUNTS, size=48)
    return folder


@pytest.fixture(scope="session")
def finished(tmp_path_factory, drawn):
    """A whole tiny run. Do not change it: `run` is a copy."""
    folder = tmp_path_factory.mktemp("finished") / "run"
    assert lesionforge("--data", drawn, "--config", TINY_CONFIG, "--out", folder).status == 0
    return folder


@pytest.fixture
def run(tmp_path, finished):
    return Path(shutil.copytree(finished, tmp_path / "run"))
