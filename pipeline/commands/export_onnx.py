"""The ONNX part of an export."""

import shutil
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.data.pixels import images
from lesionforge.ensemble.onnx_model import write_onnx
from lesionforge.pipeline.commands.onnx_check import Agreement, agreement
from lesionforge.pipeline.models.files import ModelFiles
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.pages.rendering import render

ONNX_TOLERANCE = 0.01


def add_onnx(files: ModelFiles, folder: Path) -> list[str]:
    model = Model(files, device="cpu")
    folder.mkdir()
    beyond = [f"the classical classifier {m.name}" for m in files.members if m.bodies]
    beyond += [f"the step {step}" for member in files.members for step in member.preprocess]
    if beyond:
        raise UserError(
            f"ONNX cannot hold {', '.join(dict.fromkeys(beyond))}. Export without --onnx."
        )
    networks = enumerate(model.committee.networks(), 1)
    members = {f"{number} ({member.name})": network for number, (member, network) in networks}
    weights = write_onnx(members, model.decider, model.image_size, folder / "model.onnx")
    shutil.copyfile(images.__file__, folder / "decoder.py")
    found = agreement(model, folder / "model.onnx")
    if not found.gap <= ONNX_TOLERANCE:
        raise UserError(
            f"The ONNX model's probabilities are up to {found.gap:.3f} off, so nothing was "
            "written. Export without --onnx."
        )
    apart, checked = weights.name if weights else "", _in_words(found)
    render("onnx.md", folder / "README.md", size=model.image_size, apart=apart, checked=checked)
    lines = [f"onnx/model.onnx computes every member and the calibration. {checked}"]
    if apart:
        lines.append(f"Its weights are in onnx/{apart}. Keep the two files together.")
    return [
        *lines,
        f"ONNX cannot hold the reading of a file into an upright square of {model.image_size} px: "
        "onnx/decoder.py does that. The flags and Grad-CAM need lesionforge.",
    ]


def _in_words(found: Agreement) -> str:
    kind = "drawn images" if found.drawn else "of the run's images"
    same = "all" if found.same_class == found.images else found.same_class
    caveat = " No photograph was compared: that takes an export from a run on real images."
    return (
        f"On {found.images} {kind}, its probabilities differed from those of lesionforge predict "
        f"by at most {found.gap:.2g}, and it named the same class for {same} of them."
        + (caveat if found.drawn else "")
    )
