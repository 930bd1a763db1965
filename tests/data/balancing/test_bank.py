import builtins

import numpy as np
import pytest

from lesionforge.data.balancing.bank import CHUNK, load_imgaug, transform
from lesionforge.data.errors import UserError
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.settings import BankSettings
from tests.support import lesions

IMAGES, _ = lesions({"drawn_ragged": 140}, size=96)
NOTHING = {
    "flip_horizontal": 0,
    "flip_vertical": 0,
    "shift": (0, 0),
    "rotate_degrees": (0, 0),
    "scale": (1, 1),
    "multiply": (1, 1),
    "contrast": (1, 1),
    "blur_sigma": (0, 0),
}
CAMERA = [name for name in BankSettings.optional if name != "least_images"]


def bank(**settings):
    return transform(Selection.of(IMAGES), BankSettings(**settings))


def test_the_pool_depends_on_the_seed_and_not_on_how_it_is_shared_out():
    later = transform(Selection.of(IMAGES[CHUNK:]), BankSettings(), first_row=CHUNK)
    assert np.array_equal(later, bank()[CHUNK:])
    assert not np.array_equal(bank(), bank(seed=1))


def test_with_every_transform_off_images_are_unchanged():
    assert np.array_equal(bank(**NOTHING), IMAGES)


@pytest.mark.parametrize("name", NOTHING)
def test_each_transform_acts_alone(name):
    changed = bank(**{key: value for key, value in NOTHING.items() if key != name}) != IMAGES
    assert changed.any(axis=(1, 2, 3)).mean() > 0.25


@pytest.mark.parametrize("name", CAMERA)
def test_each_change_of_camera_acts_alone_on_about_its_share(name):
    share = (bank(**NOTHING, **{name: 0.5}) != IMAGES).any(axis=(1, 2, 3)).mean()
    assert share > 0.9 if name in ("white_balance", "gamma", "saturation") else 0.35 < share < 0.65


def test_a_bank_with_every_change_repeats_and_leaves_the_real_images_alone():
    everything, before = dict.fromkeys(CAMERA, 0.5), IMAGES.copy()
    later = transform(Selection.of(IMAGES[CHUNK:]), BankSettings(**everything), first_row=CHUNK)
    assert np.array_equal(later, bank(**everything)[CHUNK:])
    assert np.array_equal(before, IMAGES)


def test_a_ring_darkens_the_corners_and_leaves_the_lesion():
    ringed = bank(**NOTHING, dark_ring=1)
    assert np.array_equal(ringed[:, 32:64, 32:64], IMAGES[:, 32:64, 32:64])
    assert ringed[:, 0, 0].mean() < IMAGES[:, 0, 0].mean() / 4


def test_only_the_black_border_leaves_black_corners():
    shrunk = NOTHING | {"scale": (0.5, 0.5)}
    assert bank(**shrunk, border="black")[:, 0, 0].max() == 0
    assert bank(**shrunk)[:, 0, 0].min() > 0


def test_a_server_without_libgl_is_told_the_command(monkeypatch):
    real_import = builtins.__import__

    def without_libgl(name, *arguments):
        if name.startswith("imgaug"):
            raise ImportError("libGL.so.1: cannot open shared object file")
        return real_import(name, *arguments)

    monkeypatch.setattr(builtins, "__import__", without_libgl)
    with pytest.raises(
        UserError, match="pip install --force-reinstall --no-deps opencv-python-head"
    ):
        load_imgaug()
