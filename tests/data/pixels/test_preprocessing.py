import numpy as np
import pytest
from PIL import Image, ImageDraw

from lesionforge.data.balancing.bank import transform
from lesionforge.data.errors import UserError
from lesionforge.data.pixels.preprocessing import preprocess
from lesionforge.data.pixels.segmentation import lesion_mask
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.settings import BankSettings

ROWS, COLUMNS = np.mgrid[:128, :128]
LESION = np.hypot((ROWS - 58) / 24, (COLUMNS - 70) / 34) < 1
CLEAN = np.where(LESION[..., None], (120, 80, 60), (220, 180, 165)).astype(np.uint8)


def test_the_contour_finds_the_lesion_past_hair_and_dark_corners():
    picture = Image.fromarray(CLEAN * (np.hypot(ROWS - 64, COLUMNS - 64) < 80)[..., None])
    for start in range(0, 128, 25):
        ImageDraw.Draw(picture).line([(start, 0), (128 - start, 128)], "black")
    found = lesion_mask(np.asarray(picture))
    assert 2 * (found & LESION).sum() / (found.sum() + LESION.sum()) > 0.85


def test_a_picture_without_a_lesion_stays_whole():
    plain = np.full((32, 32, 3), 200, np.uint8)
    assert np.array_equal(preprocess(plain, ["segment"]), plain)


def test_each_step_does_its_own_job():
    speckled = CLEAN.copy()
    speckled[::9, ::9] = 255
    assert (preprocess(speckled, ["denoise"]) != CLEAN).mean() < 0.01
    faint = (np.random.default_rng(0).integers(120, 135, (128, 128, 1)).repeat(3, 2)).astype(
        np.uint8
    )
    assert preprocess(faint, ["clahe"]).std() > 1.5 * faint.std()
    masked = preprocess(CLEAN, ["segment"])
    assert (masked[0, 0].tolist(), masked[58, 70].tolist()) == ([0, 0, 0], [120, 80, 60])


def test_any_imgaug_transform_joins_the_bank_by_name():
    def through(**extra):
        return transform(Selection.of(CLEAN[None]), BankSettings(extra=extra))[0]

    assert np.array_equal(through(Invert={"p": 1}), 255 - through())
    with pytest.raises(UserError, match=r"bank\.extra\.Crop"):
        through(Crop={"share": [0, 1]})
