"""How far an ONNX model's answers are from those of `predict`, from image file to probability."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from lesionforge.data.pixels.images import Pixels, decode
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.sources.drawn import DEMO_COUNTS, draw_lesion
from lesionforge.pipeline.commands.predict import predict
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.runs.run import Run

_STORED_IMAGES, _DRAWN_IMAGES = 64, 16
_AT_ONCE = 4  # the graph runs all views of a batch together


@dataclass(frozen=True)
class Agreement:
    gap: float
    """The largest difference in any probability."""
    images: int
    same_class: int
    drawn: bool


def agreement(model: Model, onnx: Path) -> Agreement:
    import onnxruntime

    stored = _stored_images(model)
    with tempfile.TemporaryDirectory() as scratch:
        paths, pixels = [], []
        for number, picture in enumerate(stored or _drawn_images()):
            paths.append(Path(scratch, f"{number}.png"))
            Image.fromarray(picture).save(paths[-1], compress_level=0)
            with paths[-1].open("rb") as file:
                pixels.append(decode(file, model.image_size))
        table, _ = predict(model, paths)
    session = onnxruntime.InferenceSession(onnx)
    batches = np.split(np.stack(pixels), range(_AT_ONCE, len(pixels), _AT_ONCE))
    answers = [session.run(None, {"pixels": batch}) for batch in batches]
    probabilities, predicted = map(np.concatenate, zip(*answers, strict=True))
    classes = np.array(model.decider.classes)
    return Agreement(
        gap=float(
            np.abs(table[[f"p_{name}" for name in classes]].to_numpy() - probabilities).max()
        ),
        images=len(paths),
        same_class=int((table["predicted"] == classes[predicted]).sum()),
        drawn=not stored or model.files.description["drawn"],
    )


def _stored_images(model: Model) -> list[Pixels]:
    """From all through the run in which the model lies. An export has none."""
    if model.files.config is None:
        return []
    run = Run.open(model.files.folder.parents[1])
    run.cache.trust_sources()
    task = run.plan().data.store
    if not (store := run.cache.entry(task) or run.cache.last_entry(task)):
        return []
    readable = read_frame(store.folder / "decoded.json").query("problem == ''")["row"].to_numpy()
    spread = np.linspace(0, len(readable) - 1, min(_STORED_IMAGES, len(readable)), dtype=int)
    return list(open_pool(store.folder / "images.npy")[readable[spread]])


def _drawn_images() -> list[Pixels]:
    """As large and as oblong as HAM10000's photographs."""
    looks = list(DEMO_COUNTS)
    squares = (draw_lesion(looks[n % len(looks)], n, size=450) for n in range(_DRAWN_IMAGES))
    return [np.asarray(Image.fromarray(square).resize((600, 450))) for square in squares]
