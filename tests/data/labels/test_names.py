import pandas as pd
import pytest

from lesionforge.data.errors import UserError
from lesionforge.data.labels.diagnoses import malignant_classes, narrowed
from lesionforge.data.labels.label_map import map_labels
from lesionforge.data.labels.licences import licence_of
from lesionforge.data.labels.subgroups import levels, subgroup_columns
from lesionforge.data.settings import LabelSettings

HAM = ["akiec", "bcc", "bkl", "df", "mel", "nv", "vasc"]
MALIGNANT = ["akiec", "bcc", "mel"]


@pytest.mark.parametrize(
    ("classes", "named", "expected"),
    [
        (HAM, [], MALIGNANT),
        (HAM, ["MEL"], ["mel"]),
        (["Melanoma", "nevus", "seborrheic_keratosis"], [], ["Melanoma"]),
        (["Benign", "Indeterminate", "Malignant"], [], ["Malignant"]),
        (["Benign", "Other", "Malignant"], [], []),
        (["bcc", "mel"], [], []),
    ],
)
def test_malignant_classes_are_named_or_all_known(classes, named, expected):
    assert malignant_classes(classes, named) == expected


def test_two_class_tasks_come_from_the_usual_names():
    labels = pd.Series(["mel", "nv", "bcc", "df"])
    merged = narrowed(labels, LabelSettings(as_malignancy=True))
    assert merged.tolist() == ["malignant", "benign"] * 2
    assert narrowed(labels, LabelSettings(keep=["Melanoma", "nevus"])).dropna().tolist() == [
        "mel",
        "nv",
    ]
    with pytest.raises(UserError, match="not known which"):
        narrowed(pd.Series(["mel", "other"]), LabelSettings(as_malignancy=True))


def test_benign_and_malignant_need_no_map():
    names = map_labels(["Benign", "Malignant"], HAM, MALIGNANT, {})
    assert [name for name in HAM if names.classes[name] == "Malignant"] == MALIGNANT
    assert set(names.classes.values()) == set(names.labels.values()) == {"Benign", "Malignant"}


def test_labels_can_share_a_class_and_classes_can_lack_a_label():
    names = map_labels(
        ["in situ", "invasive", "Nevus"], HAM, [], {"In situ": ["mel"], "invasive": ["mel"]}
    )
    assert names.labels == dict.fromkeys(["in situ", "invasive"], "in situ or invasive") | {
        "Nevus": "Nevus"
    }
    assert names.classes == {name: name for name in HAM} | {
        "mel": "in situ or invasive",
        "nv": "Nevus",
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "no class for 'scc'"),
        ({"sc": ["bcc"]}, "names 'sc'"),
        ({"scc": ["cancer"]}, "names 'cancer'"),
        ({"scc": ["bcc", "mel"]}, "gives 'mel' to labels that differ"),
        ({"scc": ["nv"], "mel": ["bcc", "df"]}, "the name of another"),
    ],
)
def test_a_map_that_is_unclear_is_refused(given, message):
    with pytest.raises(UserError, match=message):
        map_labels(["mel", "scc"], HAM, MALIGNANT, given)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("Age", ["39,5", "40.0", "", "85"], ["under 40", "40 to 59", "not given", "80 and over"]),
        ("sex", ["Male", "male", "unknown"], ["male", "male", "not given"]),
        (
            "mm",
            range(1, 22),
            ["up to 6"] * 6 + [f"up to {n}" for n in (11, 16, 21) for _ in range(5)],
        ),
    ],
)
def test_subgroups_are_bands_or_values(name, values, expected):
    assert levels(pd.Series(values, name=name, dtype=str)).tolist() == expected


def test_usual_columns_are_found_and_a_wrong_name_is_refused():
    assert subgroup_columns(["Clinic", "notes", "Sex"], ["clinic"]) == ["Sex", "Clinic"]
    with pytest.raises(UserError, match=r"'klinik'.*'Clinic'"):
        subgroup_columns(["Clinic"], ["klinik"])


def test_the_licence_is_read_from_the_data_or_left_open():
    assert "CC BY-NC 4.0" in licence_of(pd.DataFrame({"image_id": ["ISIC_0030000"]}))
    assert "CC-0" in licence_of(pd.DataFrame({"image_id": ["a"], "copyright_license": ["CC-0"]}))
    assert licence_of(pd.DataFrame({"image_id": ["a"]})) == ""
