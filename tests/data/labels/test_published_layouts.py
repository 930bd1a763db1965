"""Public data sets, laid out as their downloads are."""

import shutil
import zipfile

import pandas as pd
import pytest

from lesionforge.data.labels.labelling import find_samples
from lesionforge.data.settings import LabelSettings
from lesionforge.data.splitting.groups import group_names
from tests.data.labels.test_samples import make, read

HAM = {"nv": 6705, "mel": 1113, "bkl": 1099, "bcc": 514, "akiec": 327, "vasc": 142, "df": 115}


class NamesOnly:
    """Stands in for the images of a published table."""

    def __init__(self, tables, suffixes=(".jpg",)):
        self._tables = {path.name: path for path in tables}
        ids = pd.read_csv(tables[0], header=None, dtype=str).filter([0, 1]).stack()
        self.images = [f"{i}{s}" for i in ids if i.startswith("ISIC_") for s in suffixes]
        self.tables, self.unread = list(self._tables), {}

    def read(self, name):
        return self._tables[name].read_bytes()


def counted(table):
    """Images by class, and groups."""
    groups = group_names(table.assign(digest=table["path"]))
    return table["label"].value_counts().to_dict(), groups.nunique()


def published(*tables):
    return find_samples(NamesOnly(tables), None, LabelSettings()).table


@pytest.mark.parametrize(
    ("name", "counts", "groups"),
    [
        ("HAM10000_metadata_with_dataset", HAM, 7470),
        ("ISBI2016_ISIC_Part3_Training_GroundTruth", {"benign": 727, "malignant": 173}, 900),
        ("ISBI2016_ISIC_Part3_Test_GroundTruth", {"benign": 304, "malignant": 75}, 379),
        (
            "ISIC-2017_Training_Part3_GroundTruth",
            {"nevus": 1372, "melanoma": 374, "seborrheic_keratosis": 254},
            2000,
        ),
        ("ISIC2018_Task3_Training_GroundTruth", HAM, 10015),
        ("ISIC_2020_Training_GroundTruth", {"benign": 32542, "malignant": 584}, 2056),
    ],
)
def test_published_tables(real_data, name, counts, groups):
    assert counted(published(real_data / "label_tables" / f"{name}.csv")) == (counts, groups)


@pytest.fixture
def ham(real_data):
    return pd.read_csv(real_data / "label_tables/HAM10000_metadata_with_dataset.csv", dtype=str)


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n", "index": False},
        {"sep": "\t", "encoding": "utf-16", "quoting": 1, "index": False},
        {"index": True},
    ],
)
def test_ham10000_saved_again_gives_the_same_rows(ham, tmp_path, options):
    ham.to_csv(tmp_path / "clean", index=False)
    ham[::-1].to_csv(tmp_path / "saved", **options)
    files = NamesOnly([tmp_path / "clean", tmp_path / "saved"])
    files.tables = ["saved"]
    clean = published(tmp_path / "clean")
    assert find_samples(files, None, LabelSettings()).table[clean.columns].equals(clean)


def test_ham10000_from_kaggle_has_each_image_once(ham, tmp_path):
    for number, name in enumerate(ham["image_id"]):
        for folder in ("HAM10000_images_part_", "again/ham10000_images_part_"):
            make(tmp_path, [], **{f"{folder}{number % 2 + 1}/{name}.jpg": name})
    make(tmp_path, [], **{"hmnist_8_8_L.csv": "pixel0000,pixel0001,label\n1,2,3\n"})
    ham.to_csv(tmp_path / "HAM10000_metadata.csv", index=False)
    samples = read(tmp_path)
    assert (counted(samples.table), samples.excluded) == ((HAM, 7470), [])


@pytest.mark.parametrize(("table", "sep"), [("HAM10000_metadata", ","), ("metadata.tab", "\t")])
def test_ham10000_from_dataverse_needs_no_unpacking(ham, tmp_path, table, sep):
    (folder := tmp_path / "files").mkdir()
    for part in (1, 2):
        with zipfile.ZipFile(folder / f"HAM10000_images_part_{part}.zip", "w") as archive:
            for name in ham["image_id"][part - 1 :: 2]:
                archive.writestr(f"{name}.jpg", name)
    ham.to_csv(folder / table, sep=sep, index=False)
    bundle = tmp_path / shutil.make_archive(tmp_path / "dataverse_files", "zip", folder)
    assert counted(read(folder).table) == counted(read(bundle).table) == (HAM, 7470)


@pytest.mark.parametrize("labels", [("benign", "malignant"), ("0", "1"), ("0.0", "1.0")])
def test_isic_2016_has_no_header(tmp_path, labels):
    table = "ISIC_0000000,{}\nISIC_0000001,{}\n".format(*labels)
    samples = read(make(tmp_path, ["ISIC_0000000.jpg", "ISIC_0000001.jpg"], table=table))
    assert samples.table["label"].tolist() == ["benign", "malignant"]


def test_isic_2017_masks_are_not_samples(tmp_path):
    images = [f"ISIC_{n}{end}" for n in (1, 2) for end in (".jpg", "_superpixels.png")]
    table = "image_id,melanoma,seborrheic_keratosis\nISIC_1,0.0,0.0\nISIC_2,1.0,0.0\n"
    samples = read(make(tmp_path, images, table=table))
    assert (samples.table["label"].tolist(), samples.excluded) == (["nevus", "melanoma"], [])


def test_isic_2018_takes_its_lesions_from_a_second_table(real_data, ham, tmp_path):
    lesions = ham[["image_id", "lesion_id", "dx_type"]]
    header = ["image", "lesion_id", "diagnosis_confirm_type"]
    lesions.to_csv(tmp_path / "groupings.csv", index=False, header=header)
    truth = real_data / "label_tables/ISIC2018_Task3_Training_GroundTruth.csv"
    assert counted(published(truth, tmp_path / "groupings.csv")) == (HAM, 7470)


def test_isic_2019_gives_each_blank_lesion_a_group(real_data):
    table = published(*sorted((real_data / "label_tables").glob("ISIC_2019*")))
    assert table["label"].nunique() == 8
    groups = group_names(table.assign(digest=table["path"]))
    assert groups[table["lesion"] == ""].nunique() == 2084
    assert groups.nunique() == 2084 + table["lesion"].nunique() - 1


def test_isic_2019_test_weights_are_not_classes(tmp_path):
    table = "image,MEL,NV,UNK,score_weight,validation_weight\na,1.0,0,0,1.0,0\nb,0,1.0,0,1.0,1.0\n"
    samples = read(make(tmp_path, ["a.jpg", "b.jpg"], table=table))
    assert samples.table["label"].tolist() == ["mel", "nv"]


def test_a_sample_submission_labels_nothing(tmp_path):
    tables = {
        "train.csv": "image_name,patient_id,diagnosis,target\na,p,unknown,0\nb,q,melanoma,1\n",
        "sample_submission.csv": "image_name,target\nc,0\n",
    }
    samples = read(make(tmp_path, ["train/a.jpg", "train/b.jpg", "test/c.jpg"], **tables))
    assert counted(samples.table) == ({"benign": 1, "malignant": 1}, 2)
    assert dict(samples.excluded) == {"test/c.jpg": "an image without a row"}


@pytest.mark.parametrize(
    "tables",
    [
        {"kaggle": "isic_id,target,patient_id,iddx_1\na,0,p,x\nb,0,p,x\nc,1,q,y\n"},
        {
            "truth": "isic_id,malignant\na,0.0\nb,0.0\nc,1.0\n",
            "metadata": "isic_id,patient_id,age_approx,tbp_lv_A\na,p,4,.1\nb,p,4,.2\nc,q,9,.3\n",
            "supplement": "isic_id,lesion_id,iddx_1\na,,Benign\nb,,Benign\nc,l,Malignant\n",
        },
    ],
)
def test_isic_2024_is_grouped_by_patient(tmp_path, tables):
    samples = read(make(tmp_path, ["a.jpg", "b.jpg", "c.jpg"], **tables))
    assert counted(samples.table) == ({"benign": 2, "malignant": 1}, 2)


def test_pad_ufes_is_grouped_by_patient(tmp_path):
    table = (
        "patient_id,lesion_id,smoke,drink,diagnostic,itch,img_id,biopsed\n"
        "PAT_1,7,True,False,BCC,False,PAT_1_7_1.png,True\n"
        "PAT_1,8,True,False,NEV,False,PAT_1_8_2.png,False\n"
        "PAT_2,7,,,BCC,True,PAT_2_7_3.png,True\n"
    )
    names = ["PAT_1_7_1", "PAT_1_8_2", "PAT_2_7_3"]
    images = [f"imgs_part_{n}/imgs_part_{n}/{name}.png" for n, name in enumerate(names, 1)]
    assert counted(read(make(tmp_path, images, table=table)).table) == ({"BCC": 2, "NEV": 1}, 2)


def test_an_isic_archive_export_says_which_column_it_took(real_data):
    samples = read(real_data / "isic_archive_acral")
    assert samples.table["label"].value_counts().to_dict() == {"Benign": 167, "Malignant": 55}
    assert "diagnosis_1" in samples.notes[0]
    finer = read(real_data / "isic_archive_acral", label_column="diagnosis_3")
    assert "Nevus" in set(finer.table["label"])
