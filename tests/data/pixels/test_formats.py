import io
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from lesionforge.data.pixels import images
from lesionforge.data.pixels.formats import UnreadableImageError
from lesionforge.data.pixels.images import decode, encode
from lesionforge.data.pixels.store import build_store
from tests.data.pixels.test_images import GREY, PICTURE, difference, saved
from tests.support import TINY_CONFIG, lesionforge, lesions, read_csv


def dicom(pixels, kind="RGB", patient="P1", as_jpeg=False):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.VLPhotographicImageStorage, uid.generate_uid()
    dataset.PatientID, dataset.PatientName = patient, "Withheld^Name"
    dataset.set_pixel_data(pixels, kind, 8 if pixels.itemsize == 1 else 12)
    if as_jpeg:
        dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
        dataset.PhotometricInterpretation = "YBR_FULL_422"
        dataset.PixelData = encapsulate([encode(pixels, "JPEG", quality=95)])
        dataset["PixelData"].is_undefined_length = True
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return io.BytesIO(file.getvalue())


def heic(pixels):
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file := io.BytesIO(), quality=90)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize(
    "write",
    [
        dicom,
        lambda pixels: dicom(pixels, as_jpeg=True),
        heic,
        lambda pixels: saved(Image.fromarray(pixels), "AVIF", quality=90),
        lambda pixels: saved(Image.fromarray(pixels), "GIF"),
    ],
)
def test_rarer_formats_look_like_the_picture(write):
    assert difference(decode(write(PICTURE), 64), PICTURE) < 3


def test_a_dicom_whose_zero_is_white_is_turned_round():
    assert (
        difference(
            decode(dicom(4095 - GREY.astype(np.uint16) * 16, "MONOCHROME1"), 64)[..., 0], GREY
        )
        <= 1
    )


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("ending", [".png", ".tif"])
@pytest.mark.parametrize("pixels", [GREY, PICTURE], ids=["grey", "colour"])
def test_any_depth_in_sixteen_bits_fills_the_range(pixels, ending, bits):
    deep = pixels.astype(np.uint16) << (bits - 8)
    content = cv2.imencode(ending, deep[..., ::-1] if deep.ndim == 3 else deep)[1]
    assert difference(decode(io.BytesIO(content), 64), np.atleast_3d(pixels)) == 0


def test_a_colour_profile_is_applied_and_srgb_changes_nothing():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # A camera whose red is sRGB's blue, and the other way round.
    other = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    other = other.replace("sRGB".encode("utf-16-be"), "Some".encode("utf-16-be"))
    for profile, expected in [(srgb, PICTURE), (other, PICTURE[..., ::-1]), (b"damaged", PICTURE)]:
        assert (
            difference(
                decode(saved(Image.fromarray(PICTURE), "PNG", icc_profile=profile), 64), expected
            )
            < 0.5
        )


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(image_format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(Image.fromarray(PICTURE), image_format, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file.getvalue()))))
    assert np.array_equal(decode(file, 64), upright)


def test_text_where_exif_wants_a_number_does_no_harm():
    entries = struct.pack(">HHIHH", 0x0112, 3, 1, 3, 0) + struct.pack(
        ">HHI4s", 0x011B, 2, 4, b"300"
    )
    exif = b"Exif\0\0MM\0*" + struct.pack(">IH", 8, 2) + entries + bytes(4)
    file = saved(Image.fromarray(PICTURE), "JPEG", exif=exif, quality=95)
    assert difference(decode(file, 64), PICTURE[::-1, ::-1]) < 3


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_a_huge_picture_is_shrunk_in_strips_to_the_same_result(monkeypatch, mode):
    file = saved(Image.fromarray(PICTURE).resize((1000, 700)).convert(mode), "PNG")
    whole = decode(io.BytesIO(file.getvalue()), 32)
    monkeypatch.setattr(images, "_HUGE_PIXELS", 1000)
    monkeypatch.setattr(images, "_STRIP_PIXELS", 50_000)
    assert 0 < difference(decode(file, 32), whole) < 1


def test_a_raw_file_is_not_taken_for_its_thumbnail(tmp_path):
    table = build_store(tmp_path / "s.npy", ["a.NEF"], lambda _: encode(PICTURE, "TIFF"), 8, 1)
    assert "save it as JPEG" in table["problem"][0]


def test_a_damaged_dicom_is_listed_without_its_header():
    with pytest.raises(UnreadableImageError, match=r"^a DICOM file without a picture[ a-z]*: \w+$"):
        decode(io.BytesIO(dicom(PICTURE).getvalue()[:-999]), 8)


def test_dicom_files_are_grouped_by_patient_and_no_other_field_is_written(tmp_path):
    pictures, numbers = lesions({"drawn_mole": 20, "drawn_red": 20})
    for n, (picture, number) in enumerate(zip(pictures, numbers, strict=True)):
        (folder := tmp_path / "data" / "ab"[number]).mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.dcm").write_bytes(dicom(picture, patient=f"P{n // 2}").getvalue())
    run = tmp_path / "run"
    assert (
        lesionforge(
            "--data", tmp_path / "data", "--config", TINY_CONFIG, "--out", run, "--until", "split"
        ).status
        == 0
    )
    manifest = read_csv(run / "manifest.csv")
    assert manifest["group"].tolist() == [f"P{n // 2}" for n in manifest["image_id"]]
    assert not any(b"Withheld" in file.read_bytes() for file in run.rglob("*.*") if file.is_file())
