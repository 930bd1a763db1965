import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lesionforge.data.errors import UserError
from lesionforge.data.settings import SplitSettings
from lesionforge.data.splitting.given import read_split_file
from lesionforge.data.splitting.groups import screen
from lesionforge.data.splitting.split import assign_folds, assign_splits


def table_of(labels, groups=None):
    ids = [f"image{number}" for number in range(len(labels))]
    return pd.DataFrame({"image_id": ids, "path": ids, "label": labels, "group": groups or ids})


def split(table, given="", **options):
    return assign_splits(table, pd.Series(given, table.index), SplitSettings(**options))


def screened(labels, digests, patients="", lesions=""):
    samples = table_of(labels).drop(columns="group").assign(patient=patients, lesion=lesions)
    decoded = samples[["path"]].assign(row=samples.index, digest=list(digests), problem="")
    return screen(samples, decoded)


def test_every_class_is_split_70_10_20():
    table = table_of(["a"] * 1000 + ["b"] * 50, [str(number // 2) for number in range(1050)])
    counts = pd.crosstab(table["label"], split(table))[["train", "val", "test"]]
    assert counts.loc["a"].tolist() == [700, 100, 200]
    assert (counts.loc["b"] - [35, 5, 10]).abs().max() <= 2


def test_the_seed_decides_the_split():
    table = table_of(["a", "b"] * 50)
    assert split(table, seed=1).equals(split(table, seed=1))
    assert not split(table, seed=1).equals(split(table, seed=2))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("stuvwxyz")), max_size=60))
def test_no_group_lies_on_two_sides_and_every_class_trains(rows):
    rows += [("a", f"alone{number}") for number in range(60)]
    table = table_of(*map(list, zip(*rows, strict=True)))
    table["split"] = split(table)
    assert table.groupby("group")["split"].nunique().max() == 1
    assert set(table["label"][table["split"] == "train"]) == set(table["label"])


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("stuvwxyz"))), st.integers(2, 6)
)
def test_no_group_lies_in_two_folds_and_every_fold_trains_every_class(rows, folds):
    rows += [("a", f"alone{number}") for number in range(60)]
    table = table_of(*map(list, zip(*rows, strict=True)))
    table["fold"] = assign_folds(table, SplitSettings(folds=folds))
    assert table.groupby("group")["fold"].nunique().max() == 1
    assert set(table["fold"][table["group"].str.startswith("alone")]) <= set(range(1, folds + 1))
    for fold in range(1, folds + 1):
        assert set(table["label"][table["fold"] != fold]) == set(table["label"])


def test_validation_is_carved_from_a_given_training_part():
    table = table_of(["a", "b"] * 50)
    result = split(table, ["Train"] * 80 + ["Test"] * 20)
    assert (result[80:] == "test").all()
    assert result[:80].value_counts().to_dict() == {"train": 70, "val": 10}


def test_a_given_split_that_cuts_a_group_is_refused_with_an_example():
    table = table_of(["a", "a", "b", "b"], ["lesion1", "lesion1", "x", "y"])
    with pytest.raises(UserError, match="lesion1: image0 in train, image1 in test"):
        split(table, ["train", "test", "train", "val"])


def test_a_class_without_training_images_is_refused():
    with pytest.raises(UserError, match="No training image has the class 'b'"):
        split(table_of(["a", "a", "b"]), ["train", "val", "test"])


def test_a_split_file_that_contradicts_itself_is_refused(tmp_path):
    (tmp_path / "split.csv").write_text("image_id,split\nimage0,train\nimage0,val")
    with pytest.raises(UserError, match="in two splits"):
        read_split_file(tmp_path / "split.csv", table_of(["a", "b"]))


def test_groups_are_patients_else_lesions_with_identical_pictures_joined():
    usable, _ = screened(
        list("abababab"),
        digests="ABCDEFGF",
        patients=["p", "P", "q", "", "unknown", "unknown", "", ""],
        lesions=["1", "2", "1", "x", "x", "", "", ""],
    )
    assert pd.factorize(usable["group"])[0].tolist() == [0, 0, 1, 2, 2, 3, 4, 3]


def test_one_picture_with_two_labels_is_left_out_twice():
    usable, excluded = screened(list("abab"), digests="AABC")
    assert usable["image_id"].tolist() == ["image2", "image3"]
    assert excluded["reason"].tolist() == ["the same picture has two labels"] * 2


def test_one_class_is_refused():
    with pytest.raises(UserError, match="Only the class 'a'"):
        screened(["a", "a"], digests="AB")
