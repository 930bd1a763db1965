import io
import json
import shutil
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from lesionforge.data.errors import UserError
from lesionforge.data.pixels.images import decode, encode
from lesionforge.data.sources.files import DataFiles
from tests.data.labels.test_samples import make, read
from tests.support import lesions

PICTURES, NUMBERS = lesions({"drawn_mole": 3, "drawn_red": 3})


def pictures(folder, paths):
    with DataFiles(folder) as files:
        return np.stack([decode(io.BytesIO(files.read(path)), 32) for path in paths])


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("names", [[None] * 6, [f"p{n}.png" for n in range(6)], ["same.png"] * 6])
def test_hugging_faces_parquet_gives_pictures_class_names_groups_and_parts(tmp_path, names, packed):
    (data := tmp_path / "data").mkdir()
    described = {"info": {"features": {"label": {"names": ["nv", "mel"], "_type": "ClassLabel"}}}}
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    for part, rows in {"test": [0, 1], "train": [2, 3, 4, 5]}.items():
        cells = pa.array(
            [{"bytes": encode(PICTURES[row]), "path": names[row]} for row in rows], kind
        )
        table = pa.table(
            {"image": cells, "label": NUMBERS[rows], "lesion_id": [f"L{row}" for row in rows]}
        )
        table = table.replace_schema_metadata({"huggingface": json.dumps(described)})
        pq.write_table(table, data / f"{part}-00000-of-00001.parquet")
    if packed:
        data = tmp_path / shutil.make_archive(tmp_path / "all", "zip", data)
    table = read(data).table.sort_values("lesion")
    assert table["label"].tolist() == ["nv"] * 3 + ["mel"] * 3
    assert table["split"].tolist() == ["test"] * 2 + ["train"] * 4
    assert np.array_equal(pictures(data, table["path"]), PICTURES)


@pytest.fixture
def isic_2024(tmp_path):
    ways = [np.bytes_, np.void, lambda content: np.frombuffer(content, np.uint8)]
    with h5py.File(tmp_path / "train-image.hdf5", "w") as file:
        for n, picture in enumerate(PICTURES[:5]):
            file[f"ISIC_{n}"] = ways[n % 3](encode(picture))
        file["ISIC_5"] = PICTURES[5]
    rows = "".join(f"ISIC_{n},{number},p{n}\n" for n, number in enumerate(NUMBERS))
    return make(tmp_path, [], **{"train-metadata.csv": f"isic_id,target,patient_id\n{rows}"})


def test_hdf5_gives_its_pictures(isic_2024):
    table = read(isic_2024).table
    assert table["label"].tolist() == ["benign"] * 3 + ["malignant"] * 3
    assert np.array_equal(pictures(isic_2024, table["path"]), PICTURES)


def test_hdf5_needs_its_library_only_where_there_are_no_image_files(isic_2024, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(UserError, match="pip install h5py"):
        read(isic_2024)
    samples = read(make(isic_2024, [f"image/ISIC_{n}.jpg" for n in range(6)]))
    assert "read instead: 'train-image.hdf5'" in samples.notes[-1]


@pytest.mark.parametrize("name", ["a.parquet", "a.hdf5"])
def test_a_damaged_container_is_named(tmp_path, name):
    with pytest.raises(UserError, match=f"{name} is damaged"):
        read(make(tmp_path, [name]))


@pytest.mark.parametrize("name", ["{}-outline.png", "{}.bmp", "seg/{}.jpg", "m_{}.tif"])
@pytest.mark.parametrize("white", [255, 1])
def test_masks_are_known_by_their_pixels_and_listed(tmp_path, name, white):
    photos, masks = [], []
    for n, picture in enumerate(PICTURES):
        (folder := tmp_path / ("mel", "nv")[NUMBERS[n]]).joinpath("seg").mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(picture).save(folder / f"p{n}.png")
        mask = np.zeros((64, 64), np.uint8)
        mask[16 : 40 + n, 16:48] = 255 if name.endswith("jpg") else white
        Image.fromarray(mask).save(folder / name.format(f"p{n}"))
        photos.append(f"{folder.name}/p{n}.png")
        masks.append(f"{folder.name}/{name.format(f'p{n}')}")
    samples = read(tmp_path)
    assert (samples.table["path"].tolist(), list(dict(samples.excluded))) == (photos, masks)
