import io

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from lesionforge.data.pixels.images import decode, encode
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.splitting.near_duplicates import near_pairs, picture_hashes
from tests.support import lesions

IMAGES, _ = lesions({"drawn_mole": 150, "drawn_ragged": 150}, size=64)


def pairs_in(images):
    pairs = near_pairs(picture_hashes(Selection.of(np.stack(images))))
    return set(zip(pairs["first"], pairs["second"], strict=True))


@pytest.mark.parametrize(
    "alter",
    [
        lambda image: image,
        lambda image: image.resize((90, 70)),
        lambda image: ImageEnhance.Brightness(image).enhance(0.8),
        *[lambda image, way=way: image.transpose(way) for way in Image.Transpose],
    ],
)
def test_altered_copies_are_paired_and_nothing_else_is(alter):
    files = [encode(np.asarray(alter(Image.fromarray(i))), "JPEG", quality=90) for i in IMAGES[:5]]
    copies = [decode(io.BytesIO(file), 64) for file in files]
    assert pairs_in([*IMAGES, *copies]) == {(number, 300 + number) for number in range(5)}


def test_many_copies_of_one_picture_do_not_give_every_pair():
    pairs = pairs_in([IMAGES[0]] * 2000)
    assert {number for pair in pairs for number in pair} == set(range(2000))
    assert len(pairs) < 2000**2 / 8
