"""Users' data, through the whole command."""

import json
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image, ImageOps

from lesionforge.data.sources.drawn import draw_lesion
from tests.support import TINY_CONFIG, lesionforge, read_csv


def test_ingest_says_what_it_understood_and_writes_nothing_in_the_data(drawn, tmp_path):
    data = shutil.copytree(drawn, tmp_path / "data")
    (data / "images/drawn_0000.jpg").write_text("<html>")
    (data / "images/phone.HEIC").write_text("ftypheic")
    ImageOps.mirror(Image.open(data / "images/drawn_0001.jpg")).save(data / "images/drawn_0002.jpg")
    before = {path: path.stat().st_mtime_ns for path in [data, *data.rglob("*")]}
    run = tmp_path / "run"
    outcome = lesionforge("--data", data, "--config", TINY_CONFIG, "--out", run, "--until", "split")
    for fact in ["label in labels.csv", "Groups: lesion_id", "drawn_mole 49", "drawn_0000.jpg"]:
        assert fact in outcome.out
    assert set(read_csv(run / "excluded.csv")["path"]) == {
        "images/drawn_0000.jpg",
        "images/phone.HEIC",
    }
    near = read_csv(run / "near_duplicates.csv")
    assert near[["image_id", "other_image_id"]].to_numpy().tolist() == [
        ["drawn_0001", "drawn_0002"]
    ]
    assert (near["group"] != near["other_group"]).all()
    assert before == {path: path.stat().st_mtime_ns for path in [data, *data.rglob("*")]}


def test_predictions_are_not_written_into_the_data(finished, drawn):
    outcome = lesionforge("predict", finished, drawn, "--csv", drawn / "new.csv")
    assert (outcome.status, "inside the data" in outcome.err) == (2, True)


@pytest.mark.charts
def test_fifty_classes_with_odd_names_run_to_a_report(tmp_path):
    names = ["a/b", "_x\x01", "it's", "+1", *(f"class {number}" for number in range(46))]
    (data := tmp_path / "data").mkdir()
    rows = [(f"{n}.png", names[n % 50]) for n in range(300)]
    for number, (file, _) in enumerate(rows):
        Image.fromarray(draw_lesion("drawn_mole", number, size=32)).save(data / file)
    pd.DataFrame(rows, columns=["file", "label"]).to_csv(data / "labels.csv", index=False)
    run = tmp_path / "run"
    assert lesionforge("--data", data, "--config", TINY_CONFIG, "--out", run).status == 0
    assert json.loads((run / "metrics.json").read_text())["classes"] == sorted(names)
    for figure in run.glob("figures/*.svg"):
        ElementTree.parse(figure)
    assert "a/b" in (run / "figures/confusions.svg").read_text()
