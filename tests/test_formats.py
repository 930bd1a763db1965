"""What released versions stored must open in this one.

Each archive in `formats/` holds a tiny run on drawn images with a review decision, its export, the
images, and what the model said of them. Add one for each new format, and never change an old one.
"""

import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from lesionforge.data.sources.drawn import draw_lesion
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.models import files as model_files
from lesionforge.pipeline.review.decisions import stored
from lesionforge.pipeline.runs import run_folder
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.resolve import flatten
from tests.support import lesionforge, read_csv

ARCHIVES = sorted((Path(__file__).parent / "formats").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def released(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return tmp_path


def test_todays_formats_have_an_archive():
    name = f"run{run_folder.FORMAT_VERSION}-export{model_files.FORMAT_VERSION}.tar.xz"
    assert name in [archive.name for archive in ARCHIVES]


@pytest.mark.parametrize("model", ["run", "export"])
def test_a_stored_model_predicts_as_it_did(released, model):
    new = released / "new.csv"
    assert lesionforge("predict", released / model, released / "data", "--csv", new).status == 0
    then = read_csv(released / "predicted.csv")
    columns = ["image_id", *then.filter(like="p_")]
    pd.testing.assert_frame_equal(read_csv(new)[columns], then[columns], atol=1e-4)


def test_a_stored_run_keeps_its_settings_and_decisions(released):
    run = Run.open(released / "run")
    saved = dict(flatten(tomllib.loads((released / "run/config.toml").read_text())))
    assert saved.items() <= dict(flatten(run.config.model_dump(mode="json"))).items()
    (file,) = run.folder.decisions.glob("*.csv")
    decisions = stored(run.folder.decisions, file.stem)
    assert decisions[["name", "decision"]].to_numpy().tolist() == [["drawn_red", "keep"]]


def test_continuing_a_stored_run_trains_nothing_and_keeps_its_review(released):
    run = released / "run"
    before = read_csv(run / "predictions.csv"), read_csv(run / "tables/gate_samples.csv")
    outcome = lesionforge("--out", run, "--data", released / "data")
    assert (outcome.status, outcome.trained) == (0, set())
    assert not {"draw samples", "judge samples"} & set(outcome.started)
    pd.testing.assert_frame_equal(read_csv(run / "predictions.csv"), before[0], atol=1e-4)
    pd.testing.assert_frame_equal(read_csv(run / "tables/gate_samples.csv"), before[1])
    states = [line.split(maxsplit=1)[1] for line in lesionforge("status", run).out.splitlines()]
    assert set(states) == {"done"}
    assert read_json(run / "lesionforge.json") == {"format": run_folder.FORMAT_VERSION}


@pytest.mark.parametrize("model", ["run", "export"])
def test_a_stored_model_leaves_out_what_it_has_seen(released, model):
    data, report = released / "data", released / "report"
    assert lesionforge("evaluate", released / model, "--data", data, "--out", report).status == 0
    test = read_csv(released / "run/manifest.csv").query("split == 'test'")
    assert set(read_csv(report / "predictions.csv")["image_id"]) == set(test["image_id"])


def test_data_added_to_a_stored_run_moves_nothing(released):
    data, run = released / "data", released / "run"
    before = read_csv(run / "manifest.csv").set_index("image_id")["split"]
    table = read_csv(data / "labels.csv")
    for number in range(12):
        table.loc[len(table)] = f"added{number}", "drawn_scaly", f"added lesion {number}"
        Image.fromarray(draw_lesion("drawn_scaly", number)).save(data / f"added{number}.png")
    table.to_csv(data / "labels.csv", index=False)
    assert lesionforge("--out", run, "--data", data, "--until", "split").status == 0
    after = read_csv(run / "manifest.csv").set_index("image_id")["split"]
    assert (len(after), after[before.index].tolist()) == (len(before) + 12, before.tolist())


def test_a_stored_run_exports_in_todays_format(released):
    assert lesionforge("export", released / "run", released / "again").status == 0
    files = model_files.open_export(released / "again")
    assert files.description["format"] == model_files.FORMAT_VERSION
