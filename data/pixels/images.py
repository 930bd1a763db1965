"""The one decoder: an image file to an upright, square RGB array."""

import hashlib
import io
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

Pixels = NDArray[np.uint8]
"""One image as (side, side, 3), or several as (count, side, side, 3)."""

MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")


class UnreadableImageError(Exception):
    """The message is the reason, fit for `excluded.csv`."""


def decode(file: BinaryIO, size: int) -> Pixels:
    """Resize the whole frame to `size` x `size`; a crop could cut off the lesion."""
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UnreadableImageError(f"larger than {MAX_PIXELS // 10**6} megapixels")
            image.draft("RGB", (size, size))  # JPEGs decode at 1/2, 1/4 or 1/8 size
            image.decodermaxblock = 2**26  # in one call, so that threads seldom wait for each other
            ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(_as_rgb(image).resize((size, size), Image.Resampling.HAMMING))
    except UnidentifiedImageError:
        raise UnreadableImageError("empty, or not a JPEG, PNG, BMP, TIFF or WebP image") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableImageError(f"damaged image: {error}") from None


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits to white
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "F":
        raise UnreadableImageError("floating-point pixels have no fixed range; save 8 or 16 bits")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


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
