"""Layouts in which a first guess is wrong: each gives the right result, or names the choice."""

import json

import pandas as pd
import pytest

from lesionforge.data.errors import UserError
from lesionforge.data.splitting.given import split_names
from tests.data.labels.test_samples import make, read

TWO = ("mel", "nv")


def csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows), ""])


def column(samples, name="label"):
    return samples.table.set_index("path")[name].to_dict()


def in_folders(pattern, uppers, count=8):
    return {
        pattern.format(upper=upper, label=label, n=f"{place}{label}{n}"): (upper, label)
        for place, upper in enumerate(uppers)
        for label in TWO
        for n in range(count)
    }


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        ("{upper}/{label}/{n}.jpg", {"TrainingSet": "train", "holdout_data": "test"}),
        ("{label}/{upper}/{n}.jpg", {"train_imgs": "train", "dev": "val"}),
        ("{label}_{upper}/{n}.jpg", {"train": "train", "Test": "test"}),
        ("all/{upper}/{label}/{n}.jpg", {"fold 1": "", "fold 2": ""}),
        ("{upper}/{label}/{n}.jpg", {"vienna": "", "graz": ""}),
        ("{label}/{upper}/{n}.jpg", {"vienna": "", "graz": ""}),
        ("{upper}/{label}/{n}.jpg", {"2023": "", "2024": ""}),
    ],
)
def test_the_classes_and_the_split_are_found_at_any_level(tmp_path, pattern, parts):
    images = in_folders(pattern, parts)
    samples = read(make(tmp_path, images))
    assert column(samples) == {path: label for path, (_, label) in images.items()}
    assert column(samples, "split") == {path: parts[upper] for path, (upper, _) in images.items()}
    if not any(parts.values()):
        assert any("is not used for classes" in note for note in samples.notes)


def test_two_levels_that_could_each_be_the_classes_are_not_chosen_between(tmp_path):
    images = [
        f"{a}/{b}/{a}{b}{n}.jpg"
        for a in ("north", "south")
        for b in ("itch", "rash")
        for n in range(8)
    ]
    with pytest.raises(UserError, match=r"'itch', 'rash': --set labels\.folder_level=2"):
        read(make(tmp_path, images))
    assert set(read(tmp_path, folder_level=2).table["label"]) == {"itch", "rash"}


def test_subtypes_do_not_displace_the_classes_above_them(tmp_path):
    folders = ["benign/nevus", "benign/lentigo", "malignant/melanoma", "malignant/bcc"]
    samples = read(make(tmp_path, [f"{folder}/{n}.jpg" for folder in folders for n in range(3)]))
    assert set(samples.table["label"]) == {"benign", "malignant"}


def test_one_word_that_all_images_share_is_no_split(tmp_path):
    assert set(
        read(make(tmp_path, in_folders("{upper}/{label}/{n}.jpg", ["my_test"]))).table["split"]
    ) == {""}


def test_a_table_that_matches_no_file_stops_the_folders_or_is_named(tmp_path):
    images = [f"{month}/s{month}{n}.jpg" for month in ("march", "april") for n in range(6)]
    make(tmp_path, images, **{"losses.csv": csv("epoch,loss", [(n, n / 7) for n in range(9)])})
    assert "no column of it names the images: 'losses.csv'" in read(tmp_path).notes[-1]
    make(
        tmp_path,
        [],
        **{"export.csv": csv("photo,verdict", [(f"x{n}.jpg", TWO[n % 2]) for n in range(12)])},
    )
    with pytest.raises(UserError, match=r"'verdict' in export\.csv, though no column"):
        read(tmp_path)
    assert set(read(tmp_path, label_column="folder").table["label"]) == {"march", "april"}


@pytest.mark.parametrize(
    "address", ["/data/upload/3/0a1b2c3d-{}", "/data/local-files/?d=my%20set/{}", "s3://b/{}?v=2"]
)
def test_a_file_name_beats_a_row_number(tmp_path, address):
    rows = [(n + 1, address.format(f"{12 - n}.jpg"), TWO[n % 2]) for n in range(12)]
    make(tmp_path, [f"{n}.jpg" for n in range(1, 13)], **{"t.csv": csv("id,url,label", rows)})
    assert column(read(tmp_path)) == {f"{12 - n}.jpg": TWO[n % 2] for n in range(12)}


@pytest.mark.parametrize("name", ["{}/metadata.jsonl", "{}_labels.jsonl"])
def test_each_parts_table_names_that_parts_files(tmp_path, name):
    expected = {}
    for shift, part in enumerate(["train", "test"]):
        rows = [{"file_name": f"{n}.jpg", "label": TWO[(n + shift) % 2]} for n in range(6)]
        expected |= {f"{part}/{row['file_name']}": row["label"] for row in rows}
        make(tmp_path, [], **{name.format(part): "\n".join(map(json.dumps, rows))})
    assert column(read(make(tmp_path, expected))) == expected


def test_a_row_whose_file_is_missing_does_not_label_its_namesake_elsewhere(tmp_path):
    images = [*(f"a/{n}.jpg" for n in range(5)), "b/5.jpg"]
    samples = read(
        make(
            tmp_path,
            images,
            **{"a/t.csv": csv("file,label", [(f"{n}.jpg", TWO[n % 2]) for n in range(6)])},
        )
    )
    assert dict(samples.excluded)["b/5.jpg"] == "an image without a row"


@pytest.mark.parametrize(
    "tables",
    [
        {"Training.csv": "image,label\na,mel\nb,nv\n", "my-test.csv": "image,label\nc,nv\n"},
        {"t.csv": "image,label,subset\na,mel,Train\nb,nv,train\nc,nv,test set\n"},
        {
            "t.csv": "image,label\na,mel\nb,nv\nc,nv\n",
            "sets/train.txt": "a\nb\n",
            "sets/test.txt": "c\n",
        },
        {
            "t.csv": "image,label\nc,nv\na,mel\nb,nv\n",
            "train_rows.csv": "indexes\n1\n2\n",
            "test_rows.csv": "indexes\n0\n",
        },
    ],
)
def test_a_split_is_kept_wherever_it_is_given(tmp_path, tables):
    samples = read(make(tmp_path, ["a.jpg", "b.jpg", "c.jpg"], **tables))
    assert split_names(samples.table["split"]).tolist() == ["train", "train", "test"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"train.txt": "a\nb\n", "val.txt": "b\nc\n"}, "both list 'b.jpg'"),
        (
            {"train_i.csv": "indexes\n0\n1\n", "test_i.csv": "indexes\n7\n"},
            "do not number each row",
        ),
    ],
)
def test_a_split_that_contradicts_itself_is_refused(tmp_path, tables, message):
    make(
        tmp_path, ["a.jpg", "b.jpg", "c.jpg"], **tables, **{"t.csv": "image,label\na,x\nb,y\nc,y\n"}
    )
    with pytest.raises(UserError, match=message):
        read(tmp_path)


def test_a_column_counts_by_what_it_holds(tmp_path):
    rows = [(f"p{n}", "mel" * (n < 2), TWO[n // 2 % 2], n // 2, "C1" * (n < 1)) for n in range(12)]
    make(
        tmp_path,
        [f"p{n}.jpg" for n in range(12)],
        **{"t.csv": csv("image,diagnosis,Befund,case_num,case_id", rows)},
    )
    with pytest.raises(UserError, match=r"'diagnosis' \(17% filled\) and 'Befund' \(100% filled\)"):
        read(tmp_path)
    assert read(tmp_path, label_column="Befund").table["lesion"].nunique() == 6


def test_lesions_label_their_images_and_the_kind_of_photo_can_be_chosen(tmp_path):
    rows = [
        (f"i{n}", f"L{n // 2}", ("clinical: close-up", "dermoscopic")[n % 2]) for n in range(12)
    ]
    truth = csv("lesion_id,MEL,NV", [(f"L{n}", n % 2, 1 - n % 2) for n in range(6)])
    tables = {"truth.csv": truth, "meta.csv": csv("isic_id,lesion_id,image_type", rows)}
    make(tmp_path, [f"{lesion}/{image}.jpg" for image, lesion, _ in rows], **tables)
    expected = {f"L{n // 2}/i{n}.jpg": ("nv", "mel")[n // 2 % 2] for n in range(12)}
    samples = read(tmp_path)
    assert column(samples) == expected
    assert any("Both clinical and dermoscopic photos" in note for note in samples.notes)
    chosen = read(tmp_path, only={"image_type": ["Dermoscopic"]})
    assert set(chosen.table["image_id"]) == {f"i{n}" for n in range(1, 12, 2)}
    (tmp_path / "meta.csv").unlink()
    assert column(read(tmp_path, tmp_path / "truth.csv")) == expected


def test_two_kinds_of_photo_in_one_row_are_the_users_choice(tmp_path):
    rows = [(TWO[n % 2], f"c{n}.jpg", f"d{n}.jpg") for n in range(6)]
    make(
        tmp_path,
        [name for row in rows for name in row[1:]],
        **{"m.csv": csv("diagnosis,clinic,derm", rows)},
    )
    with pytest.raises(UserError, match=r"labels\.image_column=derm.*=clinic,derm"):
        read(tmp_path)
    assert len(read(tmp_path, image_column="derm").table) == 6
    both = column(read(tmp_path, image_column="clinic,derm"), "lesion")
    assert (len(set(both.values())), both["c3.jpg"]) == (6, both["d3.jpg"])


def test_scin_has_several_photos_and_weighted_labels_for_a_case(tmp_path):
    cases = [
        (f"-{n}7", f"dataset/images/{n}a.png", f"dataset/images/{n}b.png" * (n == 1))
        for n in range(4)
    ]
    weights = [
        "{'Eczema': 0.6, 'Tinea': 0.4}",
        "{'Tinea': 1.0}",
        "{'Eczema': 0.5, 'Tinea': 0.5}",
        "{}",
    ]
    labels = pd.DataFrame(
        {"case_id": [case[0] for case in cases], "weighted_skin_condition_label": weights}
    )
    tables = {
        "scin_cases.csv": csv("case_id,image_1_path,image_2_path", cases),
        "scin_labels.csv": labels.to_csv(index=False),
    }
    samples = read(
        make(tmp_path, [f"images/{name}.png" for name in ("0a", "1a", "1b", "2a", "3a")], **tables)
    )
    assert samples.table[["image_id", "label", "lesion"]].to_numpy().tolist() == [
        ["0a", "Eczema", "-07"],
        ["1a", "Tinea", "-17"],
        ["1b", "Tinea", "-17"],
    ]


def test_ddi_is_benign_or_malignant_by_file(tmp_path):
    rows = [(n, n + 1, f"{n + 1:06}.png", 56, n % 2 == 0, "some-disease") for n in range(8)]
    make(
        tmp_path,
        [row[2] for row in rows],
        **{"m.csv": csv(",DDI_ID,DDI_file,skin_tone,malignant,disease", rows)},
    )
    assert read(tmp_path).table["label"].tolist() == ["malignant", "benign"] * 4


def test_ph2s_two_tables_agree(tmp_path):
    names, classes = (
        [f"IMD{n:03}" for n in range(12)],
        ["Common Nevus", "Atypical Nevus", "Melanoma"],
    )
    text = "|| Name || Histological Diagnosis || Clinical Diagnosis || Dots | Veil || Colors ||\n"
    text += "".join(
        f"|| {name} || {'Lentigo' * (n == 2)} || {n % 3} || 0 | A || 3  4 ||\n"
        for n, name in enumerate(names)
    )
    rows = [
        [name, "Lentigo" * (n == 2), *("X" * (n % 3 == k) for k in range(3)), "X", "X" * (n % 2)]
        for n, name in enumerate(names)
    ]
    book = pd.DataFrame(
        rows, columns=["Image Name", "Histological Diagnosis", *classes, "White", "Red"]
    )
    images = [f"images/{name}/{name}_Dermoscopic_Image/{name}.bmp" for name in names]
    make(
        tmp_path,
        images,
        **{"PH2_dataset.txt": text + "\nLegend for Clinical Diagnosis:\n0 - Common Nevus;\n"},
    )
    book.to_excel(tmp_path / "PH2_dataset.xlsx", index=False, startrow=3)
    samples = read(tmp_path)
    assert (samples.table["label"].tolist(), samples.excluded) == (
        [name.lower() for name in classes] * 4,
        [],
    )


@pytest.mark.parametrize(
    ("pattern", "role"),
    [
        ("{label}/PAT_{case}_{n}_9.png", "patient"),
        ("{label}/subject-{case}/{n}.png", "patient"),
        ("{label}/photo{case}_jpg.rf.{n:032x}.jpg", "lesion"),
        ("{label}/{label}_{case}_aug{n}.jpg", "lesion"),
        ("{label}/A{case} ({n}).jpg", "lesion"),
        ("{label}/visit{case}/{n}.jpg", "lesion"),
    ],
)
def test_ids_in_names_group_the_images(tmp_path, pattern, role):
    cases = {pattern.format(label=TWO[n // 3 % 2], case=n // 3, n=n): n // 3 for n in range(36)}
    ids = column(read(make(tmp_path, cases)), role)
    assert len({(ids[path], case) for path, case in cases.items()}) == len(set(ids.values())) == 12
    assert set(column(read(tmp_path, ignore_names=True), role).values()) == {""}


@pytest.mark.parametrize(
    "pattern", ["{label}/IMG_{n}.jpg", "{label}/{day}_{n}.jpg", "{label}/{label}1_{n}.jpg"]
)
def test_counters_dates_and_class_names_are_no_ids(tmp_path, pattern):
    images = [pattern.format(label=TWO[n % 2], n=n, day=20240101 + n // 3) for n in range(36)]
    assert set(read(make(tmp_path, images)).table["lesion"]) == {""}


@pytest.mark.parametrize(
    "labels", [("iyi huylu", "kötü huylu"), ("невус", "меланома"), ("母斑", "é")]
)
def test_utf_8_is_never_read_as_something_else(tmp_path, labels):
    table = csv("image,label", [(f"p{n}", labels[n % 2]) for n in range(24)])
    assert set(
        read(make(tmp_path, [f"p{n}.jpg" for n in range(24)], t=table)).table["label"]
    ) == set(labels)


@pytest.mark.parametrize(
    ("label", "encoding"), [("меланома", "cp1251"), ("łagodne", "cp1250"), ("黑色素瘤", "gbk")]
)
def test_another_encoding_is_refused_and_not_garbled(tmp_path, label, encoding):
    make(
        tmp_path, ["a.jpg", "b.jpg"], **{"t.csv": f"image,label\na,{label}\nb,x\n".encode(encoding)}
    )
    with pytest.raises(UserError, match="Save it as CSV UTF-8"):
        read(tmp_path)


def test_only_rs_bare_na_is_a_missing_label(tmp_path):
    make(
        tmp_path, ["a.jpg", "b.jpg", "c.jpg"], t='"image","label"\n"a",NA\n"b","NA"\n"c","x,NA,y"\n'
    )
    assert column(read(tmp_path)) == {"b.jpg": "NA", "c.jpg": "x,NA,y"}


def test_a_jpeg_is_used_and_its_dicom_twin_listed(tmp_path):
    images = [
        f"{top}/{name}.{end}" for name in "ab" for top, end in [("jpeg", "jpg"), ("raw", "dcm")]
    ]
    samples = read(make(tmp_path, images, t="image,label\na,x\nb,y\n"))
    assert (list(column(samples)), list(dict(samples.excluded))) == (images[::2], images[1::2])
