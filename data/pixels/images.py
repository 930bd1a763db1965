"""The one decoder: an image file to an upright, square RGB array."""

import hashlib
import io
import struct
import threading
import warnings
from contextlib import nullcontext
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.Image import Transpose

from lesionforge.data.pixels.colours import as_rgb, in_srgb, used_bits, with_low_bits
from lesionforge.data.pixels.dicom import dicom_picture
from lesionforge.data.pixels.formats import UnreadableImageError, require_size

Pixels = NDArray[np.uint8]
"""One image as (side, side, 3), or several as (count, side, side, 3)."""

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we have our own
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "GIF", "JPEG2000", "PPM")
_HUGE_PIXELS, _STRIP_PIXELS = 32_000_000, 2_000_000
_ONE_HUGE_IMAGE = threading.Lock()  # each takes up to half a gigabyte
_UPRIGHT = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}


def decode(file: BinaryIO, size: int) -> Pixels:
    """Resize the whole frame to `size` x `size`; a crop could cut off the lesion."""
    try:
        with open_image(file) as image:
            require_size(*image.size)
            image.draft("RGB", (size, size))  # JPEGs decode at 1/2, 1/4 or 1/8 size
            image.decodermaxblock = 2**26  # type: ignore[attr-defined]  # so threads seldom wait
            with _ONE_HUGE_IMAGE if _is_huge(image) else nullcontext():
                rgb = _in_eight_bits(image, file, size)
                image.load()  # this turns a TIFF upright, and takes its orientation out
                turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
                upright = rgb if turn is None else rgb.transpose(turn)
                small = upright.resize((size, size), Image.Resampling.HAMMING)
                profile = image.info.get("icc_profile") if image.mode != "CMYK" else None
                image.close()
            return np.asarray(in_srgb(small, profile))
    except UnidentifiedImageError:
        raise UnreadableImageError(
            "empty, or not a JPEG, PNG or other image that is read"
        ) from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        TypeError,
        EOFError,
        RuntimeError,
        struct.error,
        Image.DecompressionBombError,
    ) as error:
        raise UnreadableImageError(f"damaged image: {error}") from None


def open_image(file: BinaryIO) -> Image.Image:
    """By its content, whatever its name. Only DICOM's pixels are read yet."""
    start = file.read(132)
    file.seek(0)
    if start[128:] == b"DICM":
        return dicom_picture(file)
    if start[4:8] == b"ftyp" and b"avi" not in start[8:32]:
        from pillow_heif import HeifImageFile

        return HeifImageFile(file)
    return Image.open(file, formats=FORMATS)


def _is_huge(image: Image.Image) -> bool:
    return image.width * image.height > _HUGE_PIXELS


def _in_eight_bits(image: Image.Image, file: BinaryIO, size: int) -> Image.Image:
    """As RGB. A huge picture is shrunk strip by strip, since each step would copy all of it."""
    if image.mode == "F":
        raise UnreadableImageError("floating-point pixels have no fixed range; save 8 or 16 bits")
    image = with_low_bits(image, file)
    bits, profile = used_bits(image), image.info.get("icc_profile")
    if not _is_huge(image):
        return as_rgb(image, bits, profile)
    factor = max(1, min(image.size) // (3 * size))
    rows = factor * max(1, _STRIP_PIXELS // image.width // factor)
    strips = (
        image.crop((0, top, image.width, min(top + rows, image.height)))
        for top in range(0, image.height, rows)
    )
    shrunk = [np.asarray(as_rgb(strip, bits, profile).reduce(factor)) for strip in strips]
    return Image.fromarray(np.vstack(shrunk))


def encode(pixels: Pixels, image_format: str = "PNG", **options: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, **options)
    return buffer.getvalue()


def pixel_digest(pixels: Pixels) -> str:
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()[:24]


def sheet(rows: Pixels) -> Pixels:
    """Lay (rows, columns, side, side, 3) out as one picture."""
    count, columns, side = rows.shape[:3]
    return rows.transpose(0, 2, 1, 3, 4).reshape(count * side, columns * side, 3)
