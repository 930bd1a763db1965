"""Drawn pictures with detail at every scale, as skin has, and the changes that copies undergo."""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from lesionforge.data.pixels.images import decode, encode

BICUBIC = Image.Resampling.BICUBIC


def photo(seed, size=(240, 180)):
    rng = np.random.default_rng(seed)
    grey = np.zeros(size[::-1])
    for cell, strength in {40: 16, 16: 12, 7: 9, 3: 5}.items():
        noise = rng.normal(0, strength, (size[1] // cell, size[0] // cell)).astype(np.float32)
        grey += np.asarray(Image.fromarray(noise).resize(size, BICUBIC))
    skin = np.array([185, 140, 120]) + grey[..., None]
    return Image.fromarray(skin.clip(0, 255).astype(np.uint8))


def cropped(image):
    width, height = image.size
    return image.crop((width // 6, height // 12, width * 11 // 12, height * 5 // 6))


def recoloured(image):
    red, green, blue = ImageEnhance.Contrast(image).enhance(0.7).split()
    return Image.merge("RGB", (blue, green, red))


def edited(image):
    return recoloured(cropped(ImageOps.mirror(image).rotate(25, BICUBIC)))


def stored(images, size=128):
    files = (encode(np.asarray(image), "JPEG", quality=88) for image in images)
    return np.stack([decode(io.BytesIO(file), size) for file in files])
