import pandas as pd
import pytest

from lesionforge.data.settings import SplitSettings
from lesionforge.data.splitting.places import PLACE, earlier_places, place_groups


def table_of(labels, first=0):
    ids = [f"image{first + number}" for number in range(len(labels))]
    return pd.DataFrame({"image_id": ids, "digest": ids, "label": labels, "group": ids})


def placed(table, before=None, given="", **options):
    if before is None:
        before = pd.DataFrame(columns=["image_id", "digest", *PLACE])
    earlier, given = earlier_places(table, before), pd.Series(given, table.index)
    places, notes = place_groups(table, given, SplitSettings(**options), earlier)
    return table.assign(**places), notes


OLD = table_of(["a"] * 200 + ["b"] * 50)


@pytest.mark.parametrize("folds", [0, 4])
@pytest.mark.parametrize("label", ["a", "new class"])
def test_added_images_move_no_group_and_get_their_shares(folds, label):
    before, _ = placed(OLD, folds=folds)
    grown = pd.concat([table_of([label] * 40, first=1000), OLD], ignore_index=True)
    after, notes = placed(grown, before, folds=folds)
    pd.testing.assert_frame_equal(after[40:].reset_index(drop=True), before)
    assert notes == ["250 images stay where the earlier split had them; 40 are new."]
    sizes = after[:40].groupby(PLACE).size().tolist()
    assert sizes == ([8] * 5 if folds else [8, 28, 4])


def test_a_new_photo_of_a_known_group_joins_it():
    before, _ = placed(OLD)
    in_test = before[before["split"] == "test"]["group"][:5].tolist()
    grown = pd.concat([OLD, table_of(["a"] * 5, 1000).assign(group=in_test)], ignore_index=True)
    assert set(placed(grown, before)[0]["split"][250:]) == {"test"}


@pytest.mark.parametrize("column", ["image_id", "digest"])
def test_a_renamed_or_resized_image_keeps_its_place(column):
    before, _ = placed(OLD)
    changed = OLD.assign(**{column: OLD[column] + "x", "group": OLD["group"].str[::-1]})
    assert placed(changed, before)[0]["split"].equals(before["split"])


def test_groups_that_prove_to_be_one_go_to_training():
    before, _ = placed(OLD)
    pair = [before.index[before["split"] == part][0] for part in ("train", "test")]
    after, notes = placed(OLD.assign(group=OLD["group"].mask(OLD.index.isin(pair), "one")), before)
    assert after["split"].compare(before["split"]).to_numpy().tolist() == [["train", "test"]]
    assert notes == ["Moved to keep a group whole, or a class in training: 1."]


def test_a_class_known_only_from_the_test_gets_a_training_group():
    before, _ = placed(OLD)
    row = before.index[before["split"] == "test"][0]
    after, _ = placed(OLD.assign(label=OLD["label"].mask(OLD.index == row, "c")), before)
    assert after["split"].compare(before["split"]).index.tolist() == [row]
    assert after["split"][row] == "train"


def test_wholly_new_groups_or_an_emptied_part_are_dealt_afresh():
    before, _ = placed(OLD)
    by_patient = OLD.assign(group=(OLD.index // 3).astype(str))
    for table in (by_patient, OLD[before["split"] != "val"]):
        after, notes = placed(table, before)
        assert after.equals(placed(table)[0])
        assert "afresh" in notes[0]


def test_a_given_part_wins_and_the_carved_one_stays():
    given = ["test" if row % 5 == 0 else "train" for row in range(280)]
    before, _ = placed(OLD, given=given[:250])
    grown = pd.concat([OLD, table_of(["c"] * 30, 1000)], ignore_index=True)
    given[1] = "test"
    after, _ = placed(grown, before, given)
    assert after["split"][:250].compare(before["split"]).index.tolist() == [1]
