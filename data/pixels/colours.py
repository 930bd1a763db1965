"""From any depth, mode and colour profile to 8-bit sRGB."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms

_SENSOR_BITS = (8, 10, 12, 14, 16)


def bits_for(brightest: float) -> int:
    """Cameras write 10, 12 or 14 bits into 16, and seldom say so."""
    return next((bits for bits in _SENSOR_BITS if brightest < 2**bits), 16)


def used_bits(image: Image.Image) -> int:
    if not image.mode.startswith("I"):
        return 8
    rows = range(0, image.height, 256)  # in strips, so that a huge picture is not copied
    return bits_for(
        max(np.asarray(image.crop((0, top, image.width, top + 256))).max() for top in rows)
    )


def with_low_bits(image: Image.Image, file: BinaryIO) -> Image.Image:
    """Of 16-bit colour, Pillow keeps the high bytes, which such a camera leaves nearly empty."""
    is_deep = image.mode == "RGB" and any(
        ";16" in str(tile.args) for tile in getattr(image, "tile", ())
    )
    if not is_deep or np.max(image.getextrema()) >= 2 ** (14 - 8):
        return image
    import cv2

    file.seek(0)
    # Pillow turns a TIFF upright while it loads, and leaves the other formats to its caller.
    turning = 0 if image.format == "TIFF" else cv2.IMREAD_IGNORE_ORIENTATION
    deep = cv2.imdecode(
        np.frombuffer(file.read(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR | turning
    )
    if deep is None:
        return image
    return Image.fromarray(
        (deep[..., ::-1].astype(np.uint16) >> (bits_for(float(deep.max())) - 8)).astype(np.uint8)
    )


def as_rgb(image: Image.Image, bits: int, profile: bytes | None) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits to white
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> (bits - 8)).astype(np.uint8))
    if image.mode == "CMYK":
        image = in_srgb(image, profile)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """A phone's Display P3 or a camera's Adobe RGB would otherwise look dull."""
    transform = _to_srgb(profile, image.mode) if profile else None
    return transform.apply(image) if transform else image


@lru_cache(32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """`None` for sRGB itself; and for a profile that is damaged or for grey, as viewers do."""
    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" not in ImageCms.getProfileDescription(source):
            # Without its cache of one pixel, threads can share a transform.
            flags = ImageCms.Flags.NOCACHE
            return ImageCms.buildTransform(
                source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags
            )
    return None
