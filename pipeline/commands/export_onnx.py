"""The ONNX part of an export, and its check against lesionforge itself."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from lesionforge.data.errors import UserError
from lesionforge.data.pixels import images
from lesionforge.data.sources.drawn import DEMO_COUNTS, draw_lesion
from lesionforge.ensemble.onnx_model import write_onnx
from lesionforge.nets.device import Compute
from lesionforge.pipeline.commands.predict import predict
from lesionforge.pipeline.models.files import ModelFiles
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.pages.rendering import render

ONNX_TOLERANCE = 0.01


def add_onnx(files: ModelFiles, folder: Path) -> list[str]:
    model = Model(files, Compute())
    folder.mkdir()
    beyond = [f"the classical classifier {m.name}" for m in files.members if m.bodies]
    beyond += [f"the step {step}" for member in files.members for step in member.preprocess]
    if beyond:
        raise UserError(
            f"ONNX cannot hold {', '.join(dict.fromkeys(beyond))}. Export without --onnx."
        )
    networks = enumerate(model.committee.networks(), 1)
    members = {f"{number} ({member.name})": network for number, (member, network) in networks}
    write_onnx(members, model.decider, model.image_size, folder / "model.onnx")
    shutil.copyfile(images.__file__, folder / "decoder.py")
    gap, count = _largest_gap(model, folder / "model.onnx")
    if not gap <= ONNX_TOLERANCE:
        raise UserError(
            f"The ONNX model's probabilities are up to {gap:.3f} off, so nothing was written. "
            "Export without --onnx."
        )
    render("onnx.md", folder / "README.md", size=model.image_size, gap=gap, count=count)
    return [
        f"onnx/model.onnx holds every member and the calibration. From {count} image files, its "
        f"probabilities are within {gap:.1g} of lesionforge's in float32.",
        f"ONNX cannot hold the reading of a file into an upright square of {model.image_size} px: "
        "onnx/decoder.py does that. The flags and Grad-CAM need lesionforge.",
    ]


def _largest_gap(model: Model, onnx: Path) -> tuple[float, int]:
    """From image file to probability, on drawn photographs: an export has no real ones."""
    import onnxruntime

    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{number}.jpg") for number in range(8)]
        pixels = []
        for number, path in enumerate(paths):
            look = list(DEMO_COUNTS)[number % len(DEMO_COUNTS)]
            Image.fromarray(draw_lesion(look, number, size=450)).resize((600, 450)).save(path)
            with path.open("rb") as file:
                pixels.append(images.decode(file, model.image_size))
        table, _ = predict(model, paths)
    theirs = onnxruntime.InferenceSession(onnx).run(None, {"pixels": np.stack(pixels)})[0]
    ours = table[[f"p_{name}" for name in model.decider.classes]].to_numpy()
    return float(np.abs(ours - theirs).max()), len(paths)
