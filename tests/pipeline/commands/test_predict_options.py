import numpy as np
import pandas as pd
import pytest
from PIL import Image

import lesionforge as interface
from lesionforge.ensemble.calibration import Calibration
from lesionforge.ensemble.decision import Decider
from lesionforge.pipeline.commands.isic_format import as_submission
from tests.pipeline.stages.test_outside import draw
from tests.support import lesionforge, read_csv


@pytest.fixture(scope="module")
def model(finished):
    return interface.load(finished)


@pytest.fixture
def photos(tmp_path):
    return sorted(draw(tmp_path / "photos", {"a": "drawn_ragged"}).rglob("*.png"))[:4]


def test_pictures_in_memory_give_their_files_answers(model, photos):
    expected = model.predict(photos).drop(columns="image_id")
    arrays = np.stack([Image.open(photo) for photo in photos])
    for given in (arrays, [photos[0], Image.open(photos[1]), arrays[2], photos[3].read_bytes()]):
        pd.testing.assert_frame_equal(model.predict(given).drop(columns="image_id"), expected)
    assert len(model.predict(arrays[0])) == 1
    with pytest.raises(interface.UserError, match="must be uint8"):
        model.predict(arrays[0] / 255)


def test_without_a_file_the_answer_is_printed_and_two_rules_are_explained(finished, model, drawn):
    table, printed = model.predict(drawn), lesionforge("predict", finished, drawn).out
    assert f"{table['image_id'][0]}: {table['predicted'][0]}" in printed
    differ = table["above_threshold"].fillna(False) & (table["predicted"] != "drawn_ragged")
    assert differ.any()
    assert (table["note"].fillna("") != "").tolist() == differ.tolist()
    assert printed.count("the class is benign, but") == differ.sum()


def test_a_lesion_gets_one_answer_from_its_usable_photos(finished, model, photos, tmp_path):
    Image.new("RGB", (48, 48)).save(photos[1])
    ids = ["L1", "L1", "l1", "unknown"]
    table = pd.DataFrame({"Image": [photo.name for photo in photos], "Lesion ID": ids})
    table.to_csv(tmp_path / "t.csv", index=False)
    options = "--table", tmp_path / "t.csv", "--by", "lesion_id", "--csv", tmp_path / "out.csv"
    for _ in range(2):
        assert lesionforge("predict", finished, *photos, *options).err == ""
    answers, singly = read_csv(tmp_path / "out.csv"), model.predict(photos)["p_drawn_red"]
    assert answers[["lesion_id", "photos"]].to_numpy().tolist() == [["L1", 2], ["unknown", 1]]
    assert singly[[0, 2]].min() - 1e-6 < answers["p_drawn_red"][0] < singly[[0, 2]].max() + 1e-6
    table[1:].to_csv(tmp_path / "t.csv", index=False)
    assert "has no row for" in lesionforge("predict", finished, *photos, *options).err


def test_a_submissions_largest_number_is_the_named_class(finished, photos):
    classes, prior = ["akiec", "bcc", "bkl", "df", "mel", "nv", "vasc"], [0.05] * 5 + [0.7, 0.05]
    decider = Decider(classes, Calibration(prior, prior), "balanced")
    answers = decider.table(np.array([[0.02] * 4 + [0.3, 0.6, 0.02]])).assign(image_id="ISIC_1")
    submission = as_submission(answers, decider).set_index("image")
    assert ",".join(submission) == "MEL,NV,BCC,AKIEC,BKL,DF,VASC"
    assert (submission.idxmax(axis=1).item(), submission.sum(axis=None)) == (
        "MEL",
        pytest.approx(1),
    )
    assert lesionforge("predict", finished, *photos, "--format", "isic").out.startswith(
        "isic_id,target\na0,"
    )
