import io

import numpy as np
import pytest
from PIL import Image

from lesionforge.data.pixels import formats
from lesionforge.data.pixels.formats import UnreadableImageError
from lesionforge.data.pixels.images import decode, encode
from lesionforge.data.pixels.store import build_store, open_pool
from lesionforge.data.sources.drawn import draw_lesion

PICTURE = draw_lesion("drawn_ragged", 1, size=64)
GREY = np.asarray(Image.fromarray(PICTURE).convert("L"))


def saved(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return io.BytesIO(file.getvalue())


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize(
    ("mode", "image_format"),
    [
        *[("RGB", name) for name in ("JPEG", "PNG", "BMP", "TIFF", "WEBP")],
        *[("P", "PNG"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF")],
    ],
)
def test_every_mode_and_format_looks_like_the_picture(mode, image_format):
    image = Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert difference(decode(saved(image, image_format), 64), PICTURE) < 3


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
@pytest.mark.parametrize("pixels", [GREY, GREY.astype(np.uint16) * 257])
def test_grey_is_scaled_and_not_clipped(pixels, image_format):
    decoded = decode(saved(Image.fromarray(pixels), image_format), 64)
    assert np.array_equal(decoded, np.stack([GREY] * 3, axis=-1))


def test_transparent_parts_are_white():
    assert (decode(saved(Image.new("RGBA", (8, 8), (9, 9, 9, 0)), "PNG"), 8) == 255).all()


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    lying = saved(Image.fromarray(np.rot90(PICTURE)), "JPEG", exif=exif, quality=95)
    assert difference(decode(lying, 64), PICTURE) < 3


def test_reduced_decoding_matches_a_full_resize():
    large = Image.fromarray(PICTURE).resize((1800, 1200), Image.Resampling.BICUBIC)
    assert difference(decode(saved(large, "JPEG", quality=95), 64), PICTURE) < 2


def test_too_many_pixels_are_refused(monkeypatch):
    monkeypatch.setattr(formats, "MAX_PIXELS", 1000)
    with pytest.raises(UnreadableImageError, match="megapixels"):
        decode(io.BytesIO(encode(PICTURE)), 32)


def test_the_store_lists_bad_files_and_keeps_the_rest_in_order(tmp_path):
    jpeg = encode(PICTURE, "JPEG", quality=95)
    files = {
        "half": jpeg[: len(jpeg) // 2],
        "empty": b"",
        "good": encode(PICTURE),
        "page": b"<html>",
    }
    table = build_store(tmp_path / "store.npy", list(files), files.get, 64, threads=2)
    assert (table["problem"] != "").tolist() == [True, True, False, True]
    assert "truncated" in table["problem"][0]
    assert np.array_equal(open_pool(tmp_path / "store.npy")[2], PICTURE)
