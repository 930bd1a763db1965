"""`lesionforge export`: a folder that predicts without the run or a network."""

import importlib.util
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from data import images
from data.drawn import DEMO_COUNTS, draw_lesion
from data.errors import UserError
from ensemble.onnx_model import write_onnx
from nets.device import Compute
from pipeline.model import Model
from pipeline.model_files import CARD, DESCRIPTION, NOVELTY, SEEN_IDS, SEEN_PICTURES
from pipeline.output_folders import new_folder, safe_names
from pipeline.predict import predict_files
from pipeline.rendering import render
from pipeline.storage import file_digest, write_json

ONNX_TOLERANCE = 0.01


def export_model(model: Model, folder: Path, onnx: bool) -> str:
    """Returns what was written."""
    if onnx and not all(map(importlib.util.find_spec, ("onnxscript", "onnxruntime"))):
        raise UserError("--onnx needs two more libraries: pip install onnxscript onnxruntime")
    files, safe = model.files, safe_names(model.backbones)
    files.refuse_inside_data(folder)
    names: dict[Path, str] = {}
    for member in files.members:
        for file in member.files:
            kind = f"member_{safe[member.name]}" if file == member.weights else "backbone"
            names.setdefault(file, f"{len(names) + 1}_{kind}.safetensors")
    members = [member.to_json(names.__getitem__) for member in files.members]
    sources = {name: files.folder / name for name in (NOVELTY, SEEN_IDS, SEEN_PICTURES)}
    sources |= {name: file for file, name in names.items()}
    lines = [f"Wrote the model and its card, {CARD}, to {folder}."]
    with new_folder(folder) as target:
        for name, source in {**sources, CARD: files.folder / CARD}.items():
            shutil.copyfile(source, target / name)
        digests = {name: file_digest(source) for name, source in sources.items()}
        write_json(
            target / DESCRIPTION, files.description | {"members": members, "digests": digests}
        )
        if onnx:
            lines += _add_onnx(Model(files, Compute()), target / "onnx")
    return "\n".join(lines)


def _add_onnx(model: Model, folder: Path) -> list[str]:
    folder.mkdir()
    beyond = [f"the classical classifier {m.name}" for m in model.files.members if m.bodies]
    beyond += [f"the step {step}" for member in model.files.members for step in member.preprocess]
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
        table, _ = predict_files(model, paths)
    theirs = onnxruntime.InferenceSession(onnx).run(None, {"pixels": np.stack(pixels)})[0]
    ours = table[[f"p_{name}" for name in model.decider.classes]].to_numpy()
    return float(np.abs(ours - theirs).max()), len(paths)
