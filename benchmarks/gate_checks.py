"""What the gate catches: planted copies, and real validation images filed under a wrong class."""

import cv2
import numpy as np

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.gan.gate import COPY, run_gate
from lesionforge.gan.judge import RealImages
from lesionforge.nets.batches import load_resized
from lesionforge.nets.device import Compute
from lesionforge.pipeline.settings.config import Config

PLANTED = 200


def report_gate(config: Config, train: RealImages, val: RealImages, classes: list[str]) -> None:
    rng = np.random.default_rng(1)
    kinds: dict[str, dict[str, float]] = {
        "plain": {},
        "shifted by up to 15%": {"shift": 0.15},
        "zoomed by up to 30%": {"zoom": 0.3},
        "turned by any angle": {"degrees": 180},
        "shifted, zoomed and turned": {"shift": 0.15, "zoom": 0.3, "degrees": 180},
    }
    # Each kind has its own originals, so that no copy is found through an easier one.
    rows = np.array_split(rng.permutation(len(train.labels))[: PLANTED * len(kinds)], len(kinds))
    sets = []
    for planted, change in zip(map(train.take, rows), kinds.values(), strict=True):
        moved = [_moved(image, rng, **change) for image in planted.images.pixels()]
        sets.append((np.stack(moved), planted.labels))
    wrong = (val.labels + rng.integers(1, len(classes), len(val.labels))) % len(classes)
    sets += [(val.images.pixels(), labels) for labels in (val.labels, wrong)]
    problems = _problems(sets, config, train, classes)
    of_copies, of_unseen = problems[:-2], problems[-2:]
    for name, found in zip(kinds, of_copies, strict=True):
        print(f"Called copies, of {len(found)} {name}: {(found == COPY).mean():.1%}")
    for name, found in zip(["their own class", "a wrong class"], of_unseen, strict=True):
        by_class = [(found[val.labels == label] == "").mean() for label in np.unique(val.labels)]
        print(
            f"Validation images that pass under {name}: {(found == '').mean():.1%}; "
            f"mean over the classes {np.mean(by_class):.1%}"
        )


def _problems(
    sets: list[tuple[Pixels, np.ndarray]], config: Config, train: RealImages, classes: list[str]
) -> list[np.ndarray]:
    shrunk = [load_resized(Selection.of(images), config.gan.size) for images, _ in sets]
    images = Selection.of(np.concatenate([part.permute(0, 2, 3, 1).numpy() for part in shrunk]))
    labels = np.concatenate([labels for _, labels in sets])
    scores, _ = run_gate(images, labels, train, classes, config.gate, Compute(), threads=2)
    return np.split(scores["problem"].to_numpy(), np.cumsum(list(map(len, shrunk)))[:-1])


def _moved(
    image: Pixels, rng: np.random.Generator, shift: float = 0, zoom: float = 0, degrees: float = 0
) -> Pixels:
    side = len(image)
    angle, scale = rng.uniform(-degrees, degrees), 1 + rng.uniform(-zoom, zoom)
    matrix = np.array(cv2.getRotationMatrix2D((side / 2, side / 2), angle, scale), float)
    matrix[:, 2] += rng.uniform(-shift, shift, 2) * side
    return np.asarray(cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REFLECT))
