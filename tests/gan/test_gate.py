"""Bad generators against the gate, with its real judge, on drawn images and on real ones."""

from dataclasses import dataclass
from unittest.mock import patch

import cv2
import numpy as np
import pandas as pd
import pytest

from lesionforge.data.pixels.images import decode
from lesionforge.data.pixels.selection import Selection
from lesionforge.gan.gate import COPY, run_gate
from lesionforge.gan.judge import Judge, RealImages
from lesionforge.gan.selection import kept, picked
from lesionforge.gan.settings import GateSettings
from lesionforge.nets.device import Compute
from tests.support import lesions

PER_CLASS = 60
STRICT = GateSettings(by_texture=True, align_copies=True)


@dataclass
class Case:
    training: np.ndarray
    unseen: np.ndarray

    def __post_init__(self):
        self.labels = np.repeat([0, 1, 2], PER_CLASS)
        self._judge = None

    def gate(self, samples):
        real = RealImages(Selection.of(self.training), self.labels, np.arange(len(self.labels)))
        with patch("lesionforge.gan.gate.Judge", self._same_judge):
            return run_gate(Selection.of(samples), self.labels, real, "abc", STRICT, Compute())

    def _same_judge(self, *arguments):
        """It depends on the real images alone, and takes seconds to make."""
        self._judge = self._judge or Judge(*arguments)
        return self._judge


def noised(images):
    return (
        (images + np.random.default_rng(0).normal(0, 5, images.shape)).clip(0, 255).astype(np.uint8)
    )


@pytest.fixture(scope="module", params=["drawn", "real"])
def case(request):
    if request.param == "drawn":
        counts = dict.fromkeys(["drawn_mole", "drawn_ragged", "drawn_red"], PER_CLASS)
        return Case(lesions(counts, 64)[0], lesions(counts, 64, first_seed=1000)[0])
    folder = request.getfixturevalue("real_data")
    paths = {path.stem: path for path in (folder / "ham10000").rglob("*.jpg")}
    table = pd.read_csv(folder / "ham10000" / "HAM10000_metadata.csv").drop_duplicates("lesion_id")
    table = table.merge(pd.read_csv(folder / "ham10000_benchmark_split.csv")).query(
        "split == 'train'"
    )
    ids = [
        table["image_id"][table["dx"] == dx].sample(2 * PER_CLASS, random_state=0)
        for dx in ("bcc", "mel", "nv")
    ]
    images = []
    for image_id in np.ravel(ids):
        with paths[image_id].open("rb") as file:
            images.append(decode(file, 64))
    return Case(np.stack(images[::2]), np.stack(images[1::2]))


def test_unseen_real_images_pass_as_a_class_and_are_not_called_copies(case):
    scores, verdicts = case.gate(case.unseen)
    assert verdicts["verdict"].tolist() == ["keep"] * 3
    assert (scores["problem"] == COPY).mean() < 0.1
    assert (verdicts["kid"] < verdicts["kid_floor"]).all()


@pytest.mark.parametrize(
    "disguise",
    [np.copy, lambda x: x[:, :, ::-1], lambda x: np.rot90(x, axes=(1, 2)), noised],
    ids=["plain", "flipped", "turned", "noised"],
)
def test_a_generator_that_returns_training_images_is_caught(case, disguise):
    scores, verdicts = case.gate(disguise(case.training))
    assert (scores["problem"] != "").all()
    assert scores["nearest"].tolist() == list(range(3 * PER_CLASS))
    assert verdicts["reason"].str.contains("copies of training images").all()


def test_copies_that_are_shifted_zoomed_and_turned_are_caught(case):
    matrix = cv2.getRotationMatrix2D((29, 35), 37, 1.2)
    moved = [
        cv2.warpAffine(x, matrix, (64, 64), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        for x in case.training
    ]
    scores, _ = case.gate(np.stack(moved))
    found = scores[scores["problem"] == COPY]
    assert (found["nearest"] == found.index).sum() >= 0.9 * len(
        moved
    )  # drawn ones have little detail


def test_a_generator_that_ignores_its_noise_is_caught(case):
    _, verdicts = case.gate(case.unseen[::PER_CLASS].repeat(PER_CLASS, axis=0))
    assert verdicts["reason"].str.contains("too alike").all()


def test_a_generator_that_ignores_the_label_is_caught(case):
    _, verdicts = case.gate(
        case.unseen.reshape(3, PER_CLASS, 64, 64, 3).swapaxes(0, 1).reshape(-1, 64, 64, 3)
    )
    assert verdicts["reason"].str.contains("The judge sees this class").all()


@pytest.mark.parametrize("finish", [np.copy, noised])
def test_flat_pink_is_caught(case, finish):
    shades = np.random.default_rng(0).normal((220, 160, 160), 10, (3 * PER_CLASS, 1, 1, 3))
    scores, verdicts = case.gate(
        finish(np.broadcast_to(shades.clip(0, 255), case.unseen.shape).astype(np.uint8))
    )
    assert (scores["problem"] == "unrealistic").all()
    assert verdicts["verdict"].tolist() == ["reject"] * 3


def test_a_class_of_one_image_is_rejected_with_its_reason():
    images, labels = lesions({"drawn_mole": 30, "drawn_red": 1})
    samples, asked = lesions({"drawn_mole": 8, "drawn_red": 8}, first_seed=100)
    real = RealImages(Selection.of(images), labels, np.arange(31))
    _, verdicts = run_gate(Selection.of(samples), asked, real, ["a", "b"], STRICT, Compute())
    assert "too few" in verdicts["reason"][1]


SAMPLES = pd.DataFrame(
    {
        "image_id": list("stuvw"),
        "label": "a",
        "problem": ["", "", "", "", COPY],
        "class_probability": [0.9, 0.5, 0.8, 0.6, 0.1],
        "spread_rank": [1, 4, 2, 3, 0],
    }
)


@pytest.mark.parametrize(("pick", "names"), [("all", "stuv"), ("hard", "tv"), ("diverse", "su")])
def test_picking_chooses_among_the_samples_that_pass(pick, names):
    assert "".join(SAMPLES["image_id"][picked(SAMPLES, GateSettings(pick=pick))]) == names


@pytest.mark.parametrize(("verdict", "names"), [("keep", "tuvw"), ("reject", "w")])
def test_a_decision_on_a_sample_overrides_the_gate_and_its_class(verdict, names):
    samples = SAMPLES.assign(picked=SAMPLES["problem"] == "")
    chosen = kept(samples, {"a": verdict}, {"s": "reject", "w": "keep"})
    assert "".join(samples["image_id"][chosen]) == names
