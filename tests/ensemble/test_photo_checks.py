import io

import numpy as np
import pandas as pd
import pytest
import torch
from skimage import data as samples

from lesionforge.data.pixels import spoiling
from lesionforge.data.pixels.images import decode, encode
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.spoiling import SPOILERS
from lesionforge.ensemble.flags import FLAGS, REFUSALS
from lesionforge.ensemble.inspection import Inspector
from lesionforge.ensemble.novelty import Novelty
from lesionforge.ensemble.photo_limits import PhotoLimits
from lesionforge.ensemble.photo_measures import measure_photos
from lesionforge.nets.device import Compute
from lesionforge.nets.settings import Backbone
from tests.support import lesions

LOOKS = ("drawn_mole", "drawn_ragged", "drawn_red")
TRAINING, _ = lesions(dict.fromkeys(LOOKS, 60), size=96)
NEW, _ = lesions(dict.fromkeys(LOOKS, 30), size=96, first_seed=100)


def measures(images):
    return measure_photos(torch.from_numpy(np.stack(images))) | {
        "likeness": torch.ones(len(images))
    }


def faults(images, training=TRAINING):
    places = PhotoLimits.fit(measures(training)).faults(measures(images))
    return [FLAGS[place] for place in places]


def with_pores(image):
    """Drawn skin is smoother than real skin."""
    pores = np.random.default_rng(0).normal(1, 0.03, (len(image) // 2,) * 2)
    return spoiling.lit(image, np.kron(pores, np.ones((2, 2)))[..., None])


def test_the_measures_of_a_known_picture():
    picture = np.full((32, 32, 3), (200, 150, 100), np.uint8)
    picture[:, 16:] = 0
    found = {name: float(value[0]) for name, value in measures([picture]).items()}
    assert found["light"] == pytest.approx(152 / 255)
    assert found["contrast"] == pytest.approx(75 / 152)
    assert found["colour"] == pytest.approx(52 / 152)
    assert found["blue_to_green"] == pytest.approx(102 / 152, abs=1e-4)
    assert (found["lit_rim"], found["unclipped"]) == (0.5, 1)


@pytest.mark.parametrize("side", [16, 31, 100, 257, 1024])
def test_every_size_has_finite_measures_also_in_black_and_white(side):
    found = measures([np.full((side, side, 3), level, np.uint8) for level in (0, 255)])
    assert all(values.isfinite().all() for values in found.values())
    assert found["unclipped"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("spoil", "flag"),
    [
        (lambda image: spoiling.lit(image, 0.6), "too dark"),
        (SPOILERS["exposure x0.3"], "unusable: too dark"),
        (np.zeros_like, "unusable: too dark"),
        (lambda image: spoiling.lit(image, 3), "unusable: too bright"),
        (lambda image: np.full_like(image, 255), "unusable: too bright"),
        (lambda image: spoiling.blurred(image, 0.04), "unusable: blurred"),
        (SPOILERS["grey"], "unusable: grey"),
        (SPOILERS["flat"], "unusable: flat"),
        (SPOILERS["dark ring"], "dark ring"),
        (lambda image: spoiling.lit(image, (1, 0.9, 0.7)), "colour cast"),
        (lambda image: spoiling.lit(image, (1, 0.95, 1.3)), "colour cast"),
    ],
)
def test_a_fault_is_named_by_its_cause(spoil, flag):
    assert pd.Series(faults(list(map(spoil, NEW)))).value_counts()[flag] >= 0.8 * len(NEW)


@pytest.mark.parametrize(
    ("blur", "quality", "flag"),
    [(0.004, 100, "blurred"), (0.02, 95, "unusable: blurred"), (0.08, 75, "unusable: blurred")],
)
def test_compression_does_not_hide_a_blur(blur, quality, flag):
    sharp = [with_pores(image) for image in lesions({"drawn_ragged": 20}, size=224)[0]]
    files = (encode(spoiling.blurred(image, blur), "JPEG", quality=quality) for image in sharp)
    assert set(faults([decode(io.BytesIO(file), 224) for file in files], sharp)) == {flag}


def test_good_photos_are_not_refused_even_after_three_training_images():
    assert faults(NEW).count("") >= 0.95 * len(NEW)
    assert not set(faults(NEW, TRAINING[:3])) & set(REFUSALS)


@pytest.mark.parametrize("name", ["grey", "exposure x0.3", "blurred", "dark ring", "warm light"])
def test_what_the_training_images_share_is_no_fault(name):
    training, new = (list(map(SPOILERS[name], images)) for images in (TRAINING, NEW))
    found = faults(new, training)
    assert found.count("") >= 0.9 * len(new)
    assert not set(found) & set(REFUSALS)


def test_a_stray_training_image_does_not_switch_a_check_off():
    assert faults([NEW[0] * 0], [*TRAINING, TRAINING[0] * 0]) == ["unusable: too dark"]


def test_a_model_of_grey_photos_flags_a_coloured_one():
    assert set(faults(NEW, list(map(spoiling.grey, TRAINING)))) == {"colour cast"}


def test_real_skin_of_other_clinics_is_answered_and_other_subjects_are_not(real_data):
    def photos(files):
        return Selection.of(np.stack([decode(io.BytesIO(f.read_bytes()), 224) for f in files]))

    split = pd.read_csv(real_data / "ham10000_benchmark_split.csv").query("split == 'train'")
    files = {file.stem: file for file in real_data.glob("ham10000/*/*.jpg")}
    training = photos(files[name] for name in split["image_id"][::50])
    novelty = Novelty.fit(Backbone(model="mobilenetv3"), training, training, Compute())
    inspector = Inspector(novelty, Inspector(novelty).fit_limits(training))

    tune = pd.read_csv(real_data / "milk10k/tune/labels.csv")
    darkest = tune["image_id"][tune["skin_tone_class"] <= 2]
    _, found = inspector(photos(real_data / f"milk10k/tune/images/{n}.jpg" for n in darkest))
    assert np.isin(found, REFUSALS).sum() <= 1
    others = [samples.astronaut(), samples.coffee(), samples.stereo_motorcycle()[0]]
    others = [decode(io.BytesIO(encode(picture)), 224) for picture in others]
    assert set(inspector(Selection.of(np.stack(others)))[1]) == {"unusable: not skin"}
