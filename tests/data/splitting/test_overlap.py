from dataclasses import replace

import pandas as pd
import pytest

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.splitting import overlap
from lesionforge.data.splitting.groups import group_names
from lesionforge.data.splitting.ids import image_id_hashes, lacks_ids
from lesionforge.data.splitting.near_duplicates import picture_hashes
from lesionforge.data.splitting.seen import Seen
from tests.data.splitting.photos import cropped, edited, photo, stored

TRAINED = stored(map(photo, range(4)))
NEW = stored(map(photo, range(10, 14)))


def table_of(prefix, **columns):
    names = [f"{prefix}{row}" for row in range(4)]
    table = pd.DataFrame({"image_id": names, "row": range(4), "digest": names})
    table = table.assign(**{"patient": "", "lesion": ""} | columns)
    return table.assign(group=group_names(table))


def remembered(**columns):
    return Seen.of(table_of("old", **columns), picture_hashes(Selection.of(TRAINED)))


def left_out(found):
    return found.reasons.index[found.reasons != ""].tolist()


def test_a_run_finds_edited_copies_and_an_export_says_that_it_cannot():
    pool = stored([edited(photo(0)), photo(1), photo(20), photo(21)])
    cases, seen = table_of("new", lesion=["a", "b", "a", "c"]), remembered()
    by_run = overlap.find_overlap(cases, pool, seen, overlap.find_originals(seen, TRAINED))
    assert by_run.reasons.tolist() == [overlap.BY_COPY, overlap.BY_PICTURE, overlap.BY_GROUP, ""]
    assert by_run.warnings == ["3 images overlap the training data, and are left out."]
    by_export = overlap.find_overlap(cases, pool, seen, None)
    assert left_out(by_export) == [1]
    assert "cannot be found" in by_export.warnings[1]
    assert ("cropped" in by_run.checked, "cropped" in by_export.checked) == (True, False)


def test_copies_within_the_outside_set_count_as_one_group():
    pool = stored([photo(20), photo(21), cropped(photo(20)), photo(22)])
    found = overlap.find_overlap(table_of("new"), pool, remembered(), None)
    assert found.groups.tolist() == ["new0", "new1", "new0", "new3"]


def test_images_that_a_run_no_longer_stores_are_counted():
    originals = overlap.find_originals(seen := remembered(), TRAINED[:3])
    (warning,) = overlap.find_overlap(table_of("new"), NEW, seen, originals).warnings
    assert "no longer stores 1 of" in warning
    assert overlap.find_originals(seen, NEW) is None


@pytest.mark.parametrize(
    ("trained", "outside", "expected"),
    [
        ({"lesion": "HAM_0000118"}, {"lesion": ["ham_0000118", "HAM_00001180", "x", ""]}, [0]),
        ({"patient": "PAT_46"}, {"patient": ["PAT_4", "PAT_46", "PAT_460", "PAT_46"]}, [1, 3]),
        ({"patient": "88120457"}, {"lesion": ["1", "088120457.0", "3", "4"]}, [1]),
        ({"patient": "unknown"}, {"patient": "unknown"}, []),
        ({"patient": list("abcd"), "lesion": "L1"}, {"lesion": ["L1", "L7", "L9", "L12"]}, []),
    ],
)
def test_other_photos_of_a_seen_patient_or_lesion_are_left_out(trained, outside, expected):
    found = overlap.find_overlap(table_of("new", **outside), NEW, remembered(**trained), None)
    assert left_out(found) == expected


@pytest.mark.parametrize("ids", [["7", "12", "40", "3"], ["P001", "P002", "P003", "P004"]])
def test_numbers_that_any_clinic_has_need_a_known_image_beside_them(ids):
    seen, cases = remembered(patient=[*ids[:2], "x", "y"]), table_of("new", patient=ids)
    unrelated = overlap.find_overlap(cases, NEW, seen, None)
    assert left_out(unrelated) == []
    assert unrelated.warnings[0].startswith("2 images have a patient or lesion number")
    with_known_image = stored(map(photo, [0, 11, 12, 13]))
    assert left_out(overlap.find_overlap(cases, with_known_image, seen, None)) == [0, 1]


def test_an_old_model_says_that_it_knows_no_patients():
    found = overlap.find_overlap(table_of("new"), NEW, replace(remembered(), groups=None), None)
    assert "patient" not in found.checked
    assert "too old to remember" in found.warnings[-1]


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ("isic_0012345", True),
        ("ISIC_0012345_downsampled", True),
        ("mel/ISIC_0012345.jpg", True),
        ("ISIC_0012345_jpg.rf.9f86d081884c", True),
        ("ISIC_00123456", False),
        ("NOISIC_0012345", False),
        ("ISIC_0012345_2", False),
    ],
)
def test_an_id_that_only_contains_another_is_not_the_same(other, same):
    first, second = image_id_hashes(["ISIC_0012345", other])
    assert (first == second) == same


def test_placeholders_and_the_images_own_name_are_no_ids():
    table = table_of("new", patient=["Not recorded", "-1", "new2", "P1"], lesion=["?", "", "", ""])
    assert lacks_ids(table).tolist() == [True, True, True, False]
