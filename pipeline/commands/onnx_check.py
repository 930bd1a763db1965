"""How far an ONNX model's answers are from those of `predict`, from image file to probability."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lesionforge.data.pixels.images import Pixels, decode
from lesionforge.data.pixels.spoiling import SPOILERS
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.sources.drawn import DEMO_COUNTS, draw_lesion
from lesionforge.ensemble.flags import FLAGS
from lesionforge.pipeline.commands.predict import predict
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.models.model import Model

_STORED_IMAGES, _DRAWN_IMAGES = 64, 16
_AT_ONCE = 4  # the graph runs all views of a batch together


@dataclass(frozen=True)
class Agreement:
    gap: float
    """The largest difference in any probability."""
    images: int
    same_class: int
    drawn: bool
    spoilt: int
    """Copies added to try the checks on the photo, if the model has them."""
    other_flag: int


def agreement(model: Model, onnx: Path) -> Agreement:
    stored = _stored_images(model)
    pictures = stored or _drawn_images()
    spoilt = [spoil(pictures[0]) for spoil in SPOILERS.values()] if model.inspector.limits else []
    with tempfile.TemporaryDirectory() as scratch:
        paths, pixels = [], []
        for number, picture in enumerate([*pictures, *spoilt]):
            paths.append(Path(scratch, f"{number}.png"))
            Image.fromarray(picture).save(paths[-1], compress_level=0)
            with paths[-1].open("rb") as file:
                pixels.append(decode(file, model.image_size))
        table, _ = predict(model, paths)
    answers, classes = _answers(onnx, np.stack(pixels)), model.decider.classes

    ours = table[[f"p_{name}" for name in classes]].to_numpy()
    gaps = np.abs(ours - answers["probabilities"]).max(1)
    if "malignancy" in answers:
        gaps = np.maximum(gaps, np.abs(table["malignancy"].to_numpy() - answers["malignancy"]))
    named = np.array([*classes, ""])[answers["predicted"]]
    both_answered = table["predicted"].notna().to_numpy() & (named != "")
    same_class = table["predicted"].fillna("") == named
    flags = np.array(FLAGS)[answers["flag"]] if "flag" in answers else table["flag"]
    return Agreement(
        gap=float(gaps[both_answered].max(initial=0)),
        images=len(pictures),
        same_class=int(same_class[: len(pictures)].sum()),
        drawn=not stored or model.files.description["drawn"],
        spoilt=len(spoilt),
        other_flag=int((table["flag"] != flags).sum()),
    )


def _answers(onnx: Path, pixels: Pixels) -> dict[str, NDArray[Any]]:
    import onnxruntime

    session = onnxruntime.InferenceSession(onnx)
    batches = np.split(pixels, range(_AT_ONCE, len(pixels), _AT_ONCE))
    answers = [session.run(None, {"pixels": batch}) for batch in batches]
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, map(np.concatenate, zip(*answers, strict=True)), strict=True))


def _stored_images(model: Model) -> list[Pixels]:
    """From all through the run in which the model lies. An export has none."""
    if not (store := model.files.store):
        return []
    readable = read_frame(store.parent / "decoded.json").query("problem == ''")["row"].to_numpy()
    spread = np.linspace(0, len(readable) - 1, min(_STORED_IMAGES, len(readable)), dtype=int)
    return list(open_pool(store)[readable[spread]])


def _drawn_images() -> list[Pixels]:
    """As large and as oblong as HAM10000's photographs."""
    looks = list(DEMO_COUNTS)
    squares = (draw_lesion(looks[n % len(looks)], n, size=450) for n in range(_DRAWN_IMAGES))
    return [np.asarray(Image.fromarray(square).resize((600, 450))) for square in squares]
