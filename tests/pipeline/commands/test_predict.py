import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lesionforge import UserError, load
from lesionforge.pipeline.commands import predict
from lesionforge.pipeline.engine import storage
from tests.support import lesionforge, read_csv


def test_image_files_get_the_pipelines_own_probabilities(finished, drawn, tmp_path):
    assert lesionforge("predict", finished, drawn, "--csv", tmp_path / "new.csv").status == 0
    known = (
        read_csv(finished / "predictions.csv")
        .drop(columns=["split", "label"])
        .set_index("image_id")
    )
    new = read_csv(tmp_path / "new.csv").set_index("image_id").loc[known.index]
    assert list(new) == [*known, "flag", "malignancy", "above_threshold", "note"]
    assert new["malignancy"].equals(new["p_drawn_ragged"])
    new = new[list(known)]
    assert new.pop("predicted").equals(known.pop("predicted"))
    assert new.to_numpy() == pytest.approx(known.to_numpy(), abs=1e-5)


def test_an_unreadable_file_is_listed_and_does_not_stop_the_rest(finished, drawn, tmp_path):
    (tmp_path / "broken.jpg").write_text("<html>")
    files = tmp_path / "broken.jpg", drawn / "images/drawn_0003.jpg"
    outcome = lesionforge("predict", finished, *files, "--csv", tmp_path / "new.csv")
    assert "broken.jpg: empty, or not a JPEG" in outcome.err
    assert read_csv(tmp_path / "new.csv")["image_id"].tolist() == ["drawn_0003"]


def test_only_earlier_predictions_are_overwritten(finished, drawn, tmp_path):
    labels = shutil.copy(drawn / "labels.csv", tmp_path)
    image = drawn / "images/drawn_0003.jpg"
    assert lesionforge("predict", finished, image, "--csv", labels).status == 2
    assert "lesion_id" in read_csv(labels)
    for _ in range(2):
        assert lesionforge("predict", finished, image, "--csv", tmp_path / "new.csv").status == 0


def test_the_last_finished_model_outlasts_a_change_of_settings(run, drawn, tmp_path):
    image = drawn / "images/drawn_0003.jpg"
    lesionforge("predict", run, image, "--csv", tmp_path / "before.csv")
    lesionforge("--out", run, "--set", "image_size=24", "--until", "split")
    assert (
        "last finished model"
        in lesionforge("predict", run, image, "--csv", tmp_path / "after.csv").err
    )
    assert (tmp_path / "after.csv").read_text() == (tmp_path / "before.csv").read_text()
    shutil.rmtree(run / "cache")
    assert (
        "no finished model"
        in lesionforge("predict", run, image, "--csv", tmp_path / "none.csv").err
    )


def test_grad_cam_pictures_stand_beside_their_images(finished, drawn, tmp_path):
    image = shutil.copy(drawn / "images/drawn_0003.jpg", tmp_path / "=a:b.jpg")
    command = "predict", finished, image, "--csv", tmp_path / "new.csv", "--gradcam"
    assert lesionforge(*command, tmp_path / "maps").status == 0
    picture = np.asarray(Image.open(tmp_path / "maps/_a_b.png"))
    original = Image.open(image).resize((32, 32), Image.Resampling.HAMMING)
    assert picture.shape == (32, 64, 3)
    assert np.array_equal(picture[:, :32], original)
    assert "already holds files" in lesionforge(*command, tmp_path / "maps").err


def test_many_files_are_predicted_in_pieces_that_change_nothing(
    finished, drawn, tmp_path, monkeypatch
):
    folder = shutil.copytree(drawn / "images", tmp_path / "photos")
    for number in (3, *range(40, 60)):
        (folder / f"drawn_{number:04}.jpg").write_text("broken")
    lesionforge("predict", finished, folder, "--csv", tmp_path / "whole.csv")
    monkeypatch.setattr(predict, "_FILES_AT_ONCE", 20)
    maps = "--gradcam", tmp_path / "maps"
    outcome = lesionforge("predict", finished, folder, "--csv", tmp_path / "pieces.csv", *maps)
    whole, pieces = (read_csv(tmp_path / name) for name in ("whole.csv", "pieces.csv"))
    pd.testing.assert_frame_equal(whole, pieces, atol=1e-5)
    assert "drawn_0059.jpg: empty" in outcome.err
    assert sorted(path.stem for path in (tmp_path / "maps").iterdir()) == list(whole["image_id"])


def test_predicting_does_not_look_through_the_training_data(finished, drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "list_files", lambda folder: pytest.fail(f"listed {folder}"))
    outcome = lesionforge("predict", finished, drawn, "--csv", tmp_path / "new.csv")
    assert (outcome.status, outcome.err) == (0, "")


@pytest.mark.parametrize(
    "edit",
    [
        lambda header, row: [f"{header},note", f"{row},biopsy booked"],
        lambda header, row: [f"{header},p_value", f"{row},0.05"],
        lambda header, row: [header, f"{row},under no header"],
        lambda header, row: [header, row.replace(",drawn_", ",surely drawn_", 1)],
        lambda header, row: [header, row, "checked on Monday"],
    ],
)
def test_what_a_person_added_to_predictions_is_kept(finished, drawn, tmp_path, edit):
    file = tmp_path / "new.csv"
    command = "predict", finished, drawn / "images/drawn_0003.jpg", "--csv", file
    for _ in range(2):
        lesionforge(*command)
    assert list(tmp_path.iterdir()) == [file]
    plain = file.read_text()
    file.write_text(edited := "\n".join(edit(*plain.splitlines())))
    assert "new.edited-1.csv" in lesionforge(*command).err
    assert [file.read_text(), (tmp_path / "new.edited-1.csv").read_text()] == [plain, edited]


def test_the_device_can_be_chosen(finished, drawn, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    for command in (
        ["predict", finished, drawn, "--csv", tmp_path / "new.csv"],
        ["evaluate", finished, "--data", drawn, "--out", tmp_path / "report"],
    ):
        outcome = lesionforge(*command, "--device", "cuda")
        assert (outcome.status, "cuda" in outcome.err.lower()) == (2, True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert len(load(finished, device="cpu").predict(drawn)) == 85
    with pytest.raises(UserError, match="auto, cpu, cuda, mps"):
        load(finished, device="gpu")
