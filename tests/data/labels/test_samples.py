import shutil

import numpy as np
import pandas as pd
import pytest

from lesionforge.data.errors import UserError
from lesionforge.data.labels.labelling import find_samples
from lesionforge.data.settings import LabelSettings
from lesionforge.data.sources.files import DataFiles

CLEAN = "image_id,label,patient_id\n007,melanoma,p1\n008,NA,p1\n009,melanoma,p2\n010,nævus,p3\n"
IMAGES = ["photos/007.jpg", "photos/008.JPG", "photos/009.jpeg", "photos/010.png"]
EXPECTED = [
    ["007", "melanoma", "p1"],
    ["008", "NA", "p1"],
    ["009", "melanoma", "p2"],
    ["010", "nævus", "p3"],
]


def make(folder, images, **tables):
    for name, content in (dict.fromkeys(images) | tables).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = name if content is None else content
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read(folder, labels_file=None, **settings):
    with DataFiles(folder) as files:
        return find_samples(files, labels_file, LabelSettings(**settings))


def rows(samples):
    return samples.table[["image_id", "label", "patient"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Clinic export,2026,\n,,\n" + CLEAN.replace("p1\n", "p1\n\n,,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("image_id,label,patient_id", "Image ID, Label ,Patient ID"),
        CLEAN.replace("\n00", "\n").replace("\n010", "\n10"),
        CLEAN.replace("007", "C:\\Data\\PHOTOS\\007.JPG").replace("009", "009.jpeg"),
        CLEAN.replace("009,melanoma", "009,Melanoma ") + "007,melanoma,p1\n",
        CLEAN + CLEAN,
        CLEAN.replace("009,melanoma", "009\0,melanoma.") + "007,melanoma,p1\n",
        pd.DataFrame(
            EXPECTED, columns=["file", "diagnosis", "patient"], index=[10, 9, 8, 7]
        ).to_csv(),
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, table):
    assert rows(read(make(tmp_path, IMAGES, anything=table))) == EXPECTED


def test_a_workbook_reads_like_the_clean_table(tmp_path):
    table = pd.DataFrame(EXPECTED, columns=["image_id", "label", "patient_id"])
    table.to_excel(make(tmp_path, IMAGES) / "clinic.xlsx", index=False, startrow=2)
    assert rows(read(tmp_path)) == EXPECTED


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_reads_like_its_folder(tmp_path, kind):
    folder = make(tmp_path / "data", [*IMAGES, "__MACOSX/photos/._007.jpg"], table=CLEAN)
    archive = shutil.make_archive(tmp_path / "packed", kind, folder)
    assert rows(read(tmp_path / archive)) == EXPECTED


def test_a_part_that_was_unpacked_twice_counts_once(tmp_path):
    make(tmp_path, IMAGES, table=CLEAN)
    shutil.copytree(tmp_path / "photos", tmp_path / "again")
    samples = read(tmp_path)
    assert sorted(rows(samples)) == EXPECTED
    assert samples.excluded == []


def test_class_folders_keep_their_split_and_ignore_clutter(tmp_path):
    images = ["Train/mel/1.jpg", "Train/nv/1.jpg", "Test/nv/ré 2.jpg", "Train/nv/._1.jpg"]
    images += [
        "Train/.ipynb_checkpoints/1.jpg",
        "Train/nv/Thumbs.db",
        "Train/nv/1_segmentation.png",
    ]
    table = read(make(tmp_path / "set", images).parent).table
    assert table[["label", "split"]].to_numpy().tolist() == [
        ["nv", "test"],
        ["mel", "train"],
        ["nv", "train"],
    ]
    assert table["image_id"].is_unique


def test_a_table_of_other_facts_does_not_displace_class_folders(tmp_path):
    folder = make(
        tmp_path, ["mel/a.jpg", "nv/b.jpg"], table="image,age,lesion_id\na,30,x\nb,40,y\n"
    )
    assert read(folder).table[["label", "lesion", "age"]].to_numpy().tolist() == [
        ["mel", "x", "30"],
        ["nv", "y", "40"],
    ]


def test_folders_and_an_unknown_column_are_not_chosen_between_silently(tmp_path):
    make(tmp_path, ["clinic1/a.jpg", "clinic2/b.jpg"], table="image,Befund\na,mel\nb,nv\n")
    with pytest.raises(UserError, match=r"the folder, such as 'clinic1'.*or 'Befund'"):
        read(tmp_path)
    assert read(tmp_path, label_column="Befund").table["label"].tolist() == ["mel", "nv"]
    assert read(tmp_path, label_column="folder").table["label"].tolist() == ["clinic1", "clinic2"]


def test_labels_can_be_chosen_renamed_and_dropped(tmp_path):
    make(tmp_path, IMAGES, table=CLEAN.replace("patient_id", "diagnosis"))
    with pytest.raises(UserError, match=r"'label' and 'diagnosis'.*labels\.label_column"):
        read(tmp_path)
    samples = read(tmp_path, label_column="label", rename={"Melanoma": "bad"}, drop=["NA"])
    assert samples.table["label"].tolist() == ["bad", "bad", "nævus"]


def test_a_few_missing_rows_and_images_are_listed(tmp_path):
    samples = read(make(tmp_path, [*IMAGES, "extra.jpg"], table=CLEAN + "011,NA,p4\n"))
    assert dict(samples.excluded) == {
        "011": "a row without an image",
        "extra.jpg": "an image without a row",
    }


@pytest.mark.parametrize(
    ("images", "table", "message"),
    [
        ([], CLEAN, "No images"),
        (IMAGES[:1], CLEAN, "3 of 4 rows have no image"),
        (IMAGES, "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (IMAGES, "", "No labels"),
        (IMAGES, b"\xd0\xcf\x11\xe0", "old or locked Excel"),
        (IMAGES, CLEAN.replace("label,patient_id", "a,b"), "label column .* was not found"),
        (IMAGES, CLEAN.replace("008,NA", '008,"NA'), "cannot be read as a table"),
        ([*IMAGES, "other/007.jpg"], CLEAN, "could be any of"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, images, table, message):
    with pytest.raises(UserError, match=message):
        read(make(tmp_path, images, **{"labels.csv": table}))


def test_the_two_pixel_tables_number_melanoma_differently(tmp_path):
    pixels = pd.DataFrame(np.zeros((2, 2352), int)).rename(columns="pixel{:04}".format)
    pixels.assign(label=[6, 4]).to_csv(tmp_path / "hmnist.csv", index=False)
    assert read(tmp_path / "hmnist.csv").table["label"].tolist() == ["mel", "nv"]
    arrays = {"images": np.zeros((1, 28, 28, 3), np.uint8), "labels": np.array([[4]])}
    parts = {f"{s}_{k}": v for s in ("train", "val", "test") for k, v in arrays.items()}
    np.savez(tmp_path / "derma.npz", **parts | {"val_labels": np.array([[6]])})
    table = read(tmp_path / "derma.npz").table.set_index("split")
    assert table["label"].to_dict() == {"train": "mel", "val": "vasc", "test": "mel"}
