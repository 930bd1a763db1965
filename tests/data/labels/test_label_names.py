import pandas as pd
import pytest

from lesionforge.data.errors import UserError
from lesionforge.data.labels.label_names import tidy_labels
from lesionforge.data.settings import LabelSettings

LABELS = pd.Series(["mel", "bcc", "nv"])


@pytest.mark.parametrize(
    ("rename", "classes"),
    [
        ({"bcc": "Mel"}, ["mel", "mel", "nv"]),
        ({"mel": "Skin cancer", "BCC": " skin  Cancer"}, ["Skin cancer", "Skin cancer", "nv"]),
        ({"mel": "Mel"}, ["Mel", "bcc", "nv"]),
        ({"mel": "MEL", "bcc": "mel"}, ["MEL", "MEL", "nv"]),
        ({"mel": "nv", "nv": "mel"}, ["nv", "bcc", "mel"]),
    ],
)
def test_new_names_that_are_spelt_alike_are_one_class(rename, classes):
    assert tidy_labels(LABELS, LabelSettings(rename=rename)).tolist() == classes


def test_an_empty_name_is_refused():
    with pytest.raises(UserError, match=r"labels\.drop"):
        tidy_labels(LABELS, LabelSettings(rename={"bcc": " "}))
