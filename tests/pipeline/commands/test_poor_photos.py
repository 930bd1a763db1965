"""A poor photo gets a reason: from predict, evaluate, a run's outside set and ONNX alike."""

import io
import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics

from lesionforge import load
from lesionforge.data.pixels.images import decode
from lesionforge.data.pixels.spoiling import SPOILERS
from lesionforge.data.sources.drawn import draw_lesion
from tests.support import lesionforge, read_csv

SPOILT = {"mole0": "exposure x0.3", "mole1": "grey", "ragged0": "grey", "ragged1": "dark ring"}
REFUSED = {"mole0": "unusable: too dark", "mole1": "unusable: grey", "ragged0": "unusable: grey"}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for look in ("mole", "ragged"):
        (folder / f"drawn_{look}").mkdir()
        for number in range(6):
            name, picture = f"{look}{number}", draw_lesion(f"drawn_{look}", 700 + number, size=48)
            picture = SPOILERS[SPOILT[name]](picture) if name in SPOILT else picture
            Image.fromarray(picture).save(folder / f"drawn_{look}/{name}.png")
    return folder


def test_an_unusable_photo_has_its_reason_and_nothing_else(finished, photos, tmp_path):
    command = "predict", finished, photos, "--csv", tmp_path / "new.csv"
    outcome = lesionforge(*command, "--gradcam", tmp_path / "maps")
    table = read_csv(tmp_path / "new.csv").set_index("image_id")
    flags, answered = table.pop("flag"), table.drop(index=list(REFUSED))
    assert flags[list(REFUSED)].to_dict() == REFUSED
    assert table.loc[list(REFUSED)].isna().all(axis=None)
    assert flags["ragged1"] == "dark ring"
    assert answered.drop(columns="note").notna().all(axis=None)
    assert {path.stem for path in (tmp_path / "maps").iterdir()} == set(answered.index)
    assert "Refused, unusable: grey: 2." in outcome.out
    assert lesionforge(*command).err == ""  # its own empty cells are no person's edit


def test_one_unusable_photo_alone_is_no_error(finished, photos, tmp_path):
    (row,) = load(finished).predict(photos / "drawn_mole/mole0.png", tmp_path / "maps").itertuples()
    assert row.flag == "unusable: too dark"
    assert pd.isna(row.predicted)
    assert row.above_threshold is pd.NA


def test_without_the_setting_every_photo_is_answered_as_before(run, finished, photos, tmp_path):
    outcome = lesionforge("--out", run, "--set", "check_photos=false")
    assert set(outcome.started) == {"model", "report"}
    plain, checked = load(run).predict(photos), load(finished).predict(photos)
    assert plain.notna().all(axis=None)
    assert set(plain["flag"]) <= {"", "members disagree", "unlike the training images"}
    answered = checked.drop(columns="flag").dropna().astype({"above_threshold": bool})
    pd.testing.assert_frame_equal(plain.loc[answered.index, answered.columns], answered)
    assert lesionforge("export", run, tmp_path / "model", "--onnx").status == 0
    session = onnxruntime.InferenceSession(tmp_path / "model/onnx/model.onnx")
    assert [output.name for output in session.get_outputs()] == ["probabilities", "predicted"]


def test_evaluate_and_an_outside_set_count_refusals_and_drop_none(run, photos, tmp_path):
    outcome = lesionforge("evaluate", run, "--data", photos, "--out", tmp_path / "report")
    assert "It refuses 3 images as unusable (grey: 2, too dark: 1)" in " ".join(outcome.out.split())
    table = read_csv(tmp_path / "report/predictions.csv")
    assert set(table["image_id"][table["predicted"].isna()]) == set(REFUSED)
    reported = json.loads((tmp_path / "report/metrics.json").read_text())
    assert (reported["refused"], reported["tables"]["final"][-1]["cases"]) == (3, 12)
    refusals = read_csv(tmp_path / "report/tables/refusals.csv")
    assert refusals[["images", "refused"]].to_numpy().tolist() == [[6, 2], [6, 1]]
    recall = metrics.recall_score(
        table["label"], table["predicted"].fillna(""), labels=refusals["label"], average=None
    )
    assert refusals["recall"].tolist() == pytest.approx(recall, abs=1e-5)
    assert "Refused photos" in (tmp_path / "report/report.html").read_text()

    outcome = lesionforge("--out", run, "--outside", f"poor={photos}")
    assert "It refuses 3 images" in " ".join(outcome.out.split())
    pd.testing.assert_frame_equal(read_csv(run / "outside/poor/predictions.csv"), table, atol=1e-5)
    outside = read_csv(run / "tables/outside_refusals.csv").drop(columns="set")
    pd.testing.assert_frame_equal(outside, refusals)


def test_onnx_gives_the_flags_the_refusals_and_the_malignancy_of_predict(
    finished, photos, drawn, tmp_path
):
    printed = lesionforge("export", finished, tmp_path / "model", "--onnx").out
    assert "the same flag for 74 of 74" in printed
    files = sorted([*photos.glob("*/*.png"), *drawn.glob("images/*")])
    table = load(tmp_path / "model").predict(files)
    session = onnxruntime.InferenceSession(tmp_path / "model/onnx/model.onnx")
    about = json.loads(session.get_modelmeta().custom_metadata_map["lesionforge"])
    pixels = np.stack([decode(io.BytesIO(file.read_bytes()), 32) for file in files])
    probabilities, predicted, flag, malignancy, call = session.run(None, {"pixels": pixels})

    assert [about["flags"][place] for place in flag] == table["flag"].tolist()
    named = [[*about["model_classes"], ""][place] for place in predicted]
    assert named == table["predicted"].fillna("").tolist()
    np.testing.assert_allclose(probabilities, table.filter(like="p_"), atol=1e-5)
    np.testing.assert_allclose(malignancy, table["malignancy"], atol=1e-5)
    clear = ~np.isclose(malignancy, about["threshold"], atol=1e-5)  # one image set the threshold
    ours = table["above_threshold"].astype("Int64").fillna(-1)
    assert call[clear].tolist() == ours[clear].tolist()
