import pytest
import torch

from lesionforge.ensemble.augment import augment, mix_up
from lesionforge.ensemble.settings import AugmentSettings
from tests.support import lesions

IMAGES = torch.from_numpy(lesions({"drawn_ragged": 200})[0].clip(1)).permute(0, 3, 1, 2) / 255
STILL = {"rotate_degrees": 0, "flip": False, "zoom": 0, "shift": 0, "brightness": 0, "tint": 0}


def augmented(**settings):
    torch.manual_seed(0)
    return augment(IMAGES.clone(), AugmentSettings(**STILL | settings))


def test_with_everything_off_images_are_unchanged():
    torch.testing.assert_close(augmented(), IMAGES)


@pytest.mark.parametrize(
    ("setting", "measure", "least", "most"),
    [
        ({"saturation": 0.4}, lambda x: x.std(1).mean((1, 2)), 0.6, 1.4),
        ({"gamma": 0.5}, lambda x: x.log().mean((1, 2, 3)), 1 / 1.5, 1.5),
    ],
)
def test_a_change_of_colour_fills_its_range(setting, measure, least, most):
    ratios = measure(augmented(**setting)) / measure(IMAGES)
    assert (ratios.min(), ratios.max()) == pytest.approx((least, most), abs=0.03)


def test_sharpness_both_blurs_and_sharpens():
    before, after = (x.diff(n=2).abs().mean((1, 2, 3)) for x in (IMAGES, augmented(sharpness=1)))
    assert (after / before).min() < 0.4
    assert (after / before).max() > 1.6


def test_stretching_changes_a_lesions_shape():
    def width_over_height(images):
        dark = (images[:, 0] < images[:, 0, :1, :1] * 0.85).float()
        return dark.amax(1).sum(1) / dark.amax(2).sum(1)

    ratios = width_over_height(augmented(stretch=0.2)) / width_over_height(IMAGES)
    assert ratios.nanquantile(0.1) < 0.9 < 1.1 < ratios.nanquantile(0.9)


def test_a_ring_darkens_the_corners_of_its_share_and_leaves_the_middle():
    kept = augmented(dark_ring=0.25) / IMAGES
    assert (kept[:, 0, 0, 0] < 0.6).float().mean() == pytest.approx(0.25, abs=0.07)
    assert kept[:, :, 12:20, 12:20].min() > 0.98


def test_mixup_blends_targets_as_it_blends_pixels():
    torch.manual_seed(0)
    labels = torch.arange(200) % 2
    images, targets = mix_up(labels.float().view(-1, 1, 1, 1), labels, classes=2, share=0.5)
    torch.testing.assert_close(targets, torch.stack([1 - images.flatten(), images.flatten()], 1))
    assert (targets.amax(1) < 1).float().mean() == pytest.approx(0.5, abs=0.1)
