"""Copies, added data and missing ids, through the whole command."""

import json
import shutil

import pandas as pd
import pytest

from tests.data.splitting.photos import edited, photo
from tests.support import TINY_CONFIG, lesionforge, read_csv

PARTS = ["train"] * 16 + ["val"] * 4 + ["test"] * 4


class Clinic:
    """A data folder that grows, and its run."""

    def __init__(self, folder):
        self.data, self.run, self.rows = folder / "data", folder / "run", []
        self.data.mkdir()

    def add(self, name, image, label, **columns):
        image.save(self.data / f"{name}.jpg", quality=90)
        self.rows.append({"image_id": name, "label": label, **columns})
        pd.DataFrame(self.rows).to_csv(self.data / "labels.csv", index=False)

    def start(self, *settings, size=128, until="split"):
        settings = (f"image_size={size}", "compare.arms=[]", *settings)
        options = [part for setting in settings for part in ("--set", setting)]
        arguments = "--data", self.data, "--config", TINY_CONFIG, "--out", self.run
        self.outcome = lesionforge(*arguments, *options, "--until", until)
        assert self.outcome.status == 0, self.outcome.err
        return read_csv(self.run / "manifest.csv").set_index("image_id")


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


@pytest.mark.parametrize("by", ["group", "image"])
def test_copies_join_one_group_and_stay_on_one_side(clinic, by):
    for n in range(16):
        clinic.add(f"a{n:02}", photo(n), "ab"[n % 2])
        clinic.add(f"b{n:02}", edited(photo(n)), "ab"[n % 2])
    manifest = clinic.start(f"split.by={by}")
    places = manifest[["group", "split"]].to_numpy().tolist()
    assert places[:16] == places[16:]
    assert manifest["group"].nunique() == 16
    assert "join 32 groups into 16" in clinic.outcome.out
    assert read_csv(clinic.run / "near_duplicates.csv")["confirmed"].tolist() == [True] * 16


@pytest.fixture
def leaking(clinic):
    """A given split with copies across it."""
    for n, part in enumerate(PARTS):
        clinic.add(f"p{n}", photo(n), "ab"[n % 2], split=part, lesion_id=f"L{n}")
    clinic.add("of_test", edited(photo(20)), "a", split="train", lesion_id="L0")
    clinic.add("of_val", edited(photo(16)), "a", split="train", lesion_id="X1")
    clinic.add("identical", photo(21), "b", split="val", lesion_id="X2")
    return clinic


def test_a_manifest_that_lacks_the_copies_gives_another_run_the_same_split(leaking, tmp_path):
    first, again = leaking.start(), tmp_path / "again"
    options = "--config", leaking.run / "config.toml", "--out", again, "--until", "split"
    assert lesionforge(*options, "--split-file", leaking.run / "manifest.csv").status == 0
    second = read_csv(again / "manifest.csv").set_index("image_id")
    assert second["split"].to_dict() == first["split"].to_dict()
    assert len(read_csv(again / "excluded.csv")) == 4

    second.drop("p1").to_csv(short := tmp_path / "short.csv")
    assert "no split for 'p1'" in lesionforge(*options, "--split-file", short).err


def test_a_given_split_loses_the_lower_copy_and_the_card_says_so(leaking, tmp_path):
    manifest = leaking.start(until="report")
    assert manifest["split"].to_dict() == {f"p{n}": PARTS[n] for n in range(1, 24)}
    assert dict(read_csv(leaking.run / "excluded.csv").to_numpy()) == {
        "of_test.jpg": "a copy of a test image: p20",
        "p0.jpg": "of one patient or lesion with a test image",
        "of_val.jpg": "a copy of a validation image: p16",
        "identical.jpg": "a copy of a test image: p21",
    }
    flow = read_csv(leaking.run / "tables/flow.csv").set_index("name")["images"]
    assert (flow["images and rows"], flow["a copy of a test image"]) == (27, 2)
    assert lesionforge("export", leaking.run, tmp_path / "model").status == 0
    card = (tmp_path / "model/README.md").read_text()
    assert "Images left out for that: 4." in card
    assert "a lesion id but no patient id: 23." in card


def test_folds_keep_copies_between_given_training_and_validation(leaking):
    manifest = leaking.start("split.folds=2")
    assert manifest["fold"]["of_val"] == manifest["fold"]["p16"]
    assert len(manifest) == 24


def test_ids_that_contradict_a_given_split_are_still_refused(leaking):
    leaking.add("later", photo(99), "a", split="test", lesion_id="L2")
    with pytest.raises(AssertionError, match="L2: later in test, p2 in train"):
        leaking.start()


@pytest.mark.parametrize("folds", [0, 3])
def test_added_data_moves_nothing_even_after_other_settings_and_a_clean(clinic, folds):
    def start(seed):
        manifest = clinic.start(f"split.folds={folds}", f"split.seed={seed}", size=32)
        return manifest.filter(["split", "fold"])

    for n in range(40):
        clinic.add(f"p{n}", photo(n), "ab"[n % 2])
    before = start(seed=0)
    assert not start(seed=1).equals(before)
    assert lesionforge("clean", clinic.run).status == 0
    for first in (40, 52):
        for n in range(first, first + 12):
            clinic.add(f"new{n}", photo(n), "ca"[n % 4 == 0])
        after = start(seed=0)
        pd.testing.assert_frame_equal(after.loc[before.index], before)
        assert f"{first} images stay where" in clinic.outcome.out
        before = after
    start(seed=0)
    assert "Nothing to do" in clinic.outcome.out


@pytest.mark.parametrize(
    ("ids", "warned"),
    [
        (["N/A"] * 24, "No patient or lesion ids"),
        ([f"p{n}" for n in range(24)], "No patient or lesion ids"),
        (["A", "A", "B"] + [""] * 21, "21 of 24 images have no"),
        ([f"A{n}" for n in range(24)], None),
    ],
)
def test_ids_that_group_nothing_leave_the_warning(clinic, ids, warned):
    for n, patient in enumerate(ids):
        clinic.add(f"p{n}", photo(n), "ab"[n % 2], patient_id=patient)
    clinic.start(size=32)
    assert ("optimistic" in clinic.outcome.out) == bool(warned)
    assert (warned or "") in clinic.outcome.out


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A finished run that is to show no photo, its export, and an outside set."""
    clinic, outside = (Clinic(tmp_path_factory.mktemp(name)) for name in ("home", "outside"))
    for n, part in enumerate(PARTS):
        clinic.add(f"record{n}", photo(n), "ab"[n % 2], split=part, patient_id=f"MRN{4410000 + n}")
    clinic.add("record_copy", edited(photo(20)), "a", split="train", patient_id="")
    clinic.add("record_unplaced", photo(30), "a", split="train", patient_id="")
    clinic.add("record_unplaced_too", photo(31), "a", split="train", patient_id="")
    (clinic.data / "record_without_row.jpg").touch()
    clinic.start("report.mistakes=0", until="report")
    assert lesionforge("export", clinic.run, clinic.run.parent / "export").status == 0
    for n in range(50, 58):
        outside.add(f"record{n}", photo(n), "ab"[n % 2], patient_id=f"X{n}")
    outside.add("record_edited", edited(photo(1)), "b", patient_id="X1")
    outside.add("record_later", photo(60), "a", patient_id="MRN4410002")
    outside.add("record_of_test", edited(photo(22)), "a", patient_id="MRN4410022")
    return clinic.run, outside.data


def assert_nobody_is_shown(folder):
    for name in ("report.html", "metrics.json"):
        text = (folder / name).read_text()
        assert [mark for mark in ("record_", "record5", "MRN", "image/jpeg") if mark in text] == []


def test_a_run_without_mistakes_names_no_file_and_its_card_has_the_leaks(private):
    run, _ = private
    assert_nobody_is_shown(run)
    card = (run.parent / "export/README.md").read_text()
    assert "3 of 27 images have no patient or lesion id" in card.partition("## Leaks")[2]


def test_an_export_holds_only_hashes_of_what_it_has_seen(private):
    files = list((private[0].parent / "export").iterdir())
    assert not any(b"MRN" in file.read_bytes() for file in files)
    sizes = {file.name: file.stat().st_size for file in files if file.suffix == ".npy"}
    assert set(sizes) == {"seen_ids.npy", "seen_pictures.npy", "seen_groups.npy"}
    assert max(sizes.values()) == 128 + 22 * 32


@pytest.mark.parametrize(
    ("model", "left_out"),
    [("run", {"record_edited.jpg", "record_later.jpg"}), ("export", {"record_later.jpg"})],
)
def test_evaluate_leaves_out_what_it_can_and_shows_nobody(private, tmp_path, model, left_out):
    run, outside = private
    outcome = lesionforge("evaluate", run.parent / model, "--data", outside, "--out", tmp_path)
    assert set(read_csv(tmp_path / "excluded.csv")["path"]) == left_out
    assert "Checked for overlap" in outcome.out
    warnings = json.loads((tmp_path / "metrics.json").read_text())["warnings"]
    assert any("cannot be found" in warning for warning in warnings) == (model == "export")
    assert_nobody_is_shown(tmp_path)


def test_evaluate_shows_mistakes_when_asked(private, tmp_path):
    run, outside = private
    lesionforge("evaluate", run, "--data", outside, "--out", tmp_path, "--set", "report.mistakes=2")
    assert (tmp_path / "report.html").read_text().count("image/jpeg") == 2


def test_the_last_model_finds_copies_after_the_runs_data_has_changed(private, tmp_path):
    run, outside = shutil.copytree(private[0], tmp_path / "run"), private[1]
    data = shutil.copytree(private[0].parent / "data", tmp_path / "data")
    (data / "record0.jpg").unlink()
    assert lesionforge("--out", run, "--data", data, "--until", "ingest").status == 0
    outcome = lesionforge("evaluate", run, "--data", outside, "--out", tmp_path / "report")
    assert "record_edited.jpg" in set(read_csv(tmp_path / "report/excluded.csv")["path"])
    assert "no longer stores 1 of" in outcome.out
