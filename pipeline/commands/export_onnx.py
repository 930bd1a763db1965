"""The ONNX part of an export."""

import inspect
import re
from pathlib import Path

import numpy as np
import torch

from lesionforge.data.errors import UserError
from lesionforge.data.pixels import colours, dicom, formats, images
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.progress import ignore_done
from lesionforge.data.sources.drawn import DEMO_COUNTS, draw_lesion
from lesionforge.ensemble.onnx_model import output_names, write_onnx, write_runtime
from lesionforge.ensemble.runtime import Runtime
from lesionforge.pipeline.commands.onnx_check import Agreement, agreement
from lesionforge.pipeline.models.files import ModelFiles
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.pages.rendering import render

ONNX_TOLERANCE = 0.01
_RUNTIME_TOLERANCE = 1e-4
FLAG_TOLERANCE = 0.05  # an image on a limit may fall either way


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
    weights = write_onnx(
        members, model.decider, model.inspector, model.image_size, folder / "model.onnx"
    )
    (folder / "decoder.py").write_text(_decoder_source(), "utf-8")
    found = agreement(model, folder / "model.onnx")
    if not found.gap <= ONNX_TOLERANCE:
        raise UserError(
            f"The ONNX model's probabilities are up to {found.gap:.3f} off, so nothing was "
            "written. Export without --onnx."
        )
    if found.other_flag > FLAG_TOLERANCE * (found.images + found.spoilt):
        raise UserError(
            f"The ONNX model flags {found.other_flag} images otherwise than predict, so nothing "
            "was written. Export without --onnx."
        )
    apart, checked = weights.name if weights else "", _in_words(found)
    outputs = output_names(model.decider, model.inspector.limits is not None)
    facts = {"size": model.image_size, "apart": apart, "checked": checked, "outputs": outputs}
    render("onnx.md", folder / "README.md", **facts)
    missing = "Grad-CAM needs" if "flag" in outputs else "The flags and Grad-CAM need"
    lines = [f"onnx/model.onnx computes every member and the calibration. {checked}"]
    if apart:
        lines.append(f"Its weights are in onnx/{apart}. Keep the two files together.")
    return [
        *lines,
        f"ONNX cannot hold the reading of a file into an upright square of {model.image_size} px: "
        f"onnx/decoder.py does that. {missing} lesionforge.",
    ]


def add_runtime(files: ModelFiles, path: Path) -> list[str]:
    """Writes it only if it answers as torch does. Otherwise the model predicts through torch."""
    model, without = (
        Model(files, device="cpu"),
        ["ONNX cannot hold this model, so it starts slowly."],
    )
    if any(member.bodies or member.preprocess for member in files.members):
        return without
    images = Selection.of(
        np.stack([draw_lesion(look, 0, size=model.image_size) for look in DEMO_COUNTS])
    )
    expected = model.look(images)[0]
    try:
        networks = (network for _, network in model.committee.networks())
        write_runtime(networks, model.inspector, model.image_size, path)
    except torch.onnx.OnnxExporterError:
        return without
    if np.allclose(Runtime(path, 1)(images, ignore_done)[0], expected, atol=_RUNTIME_TOLERANCE):
        return []
    path.unlink()
    return without


def _decoder_source() -> str:
    """The decoder's modules as one, so that it runs without lesionforge."""
    source = "\n\n".join(map(inspect.getsource, (formats, colours, dicom, images)))
    return re.sub(r"(?m)^from lesionforge\..*\n", "", source)


def _in_words(found: Agreement) -> str:
    kind = "drawn images" if found.drawn else "of the run's images"
    same = "all" if found.same_class == found.images else found.same_class
    caveat = " No photograph was compared: that takes an export from a run on real images."
    compared = found.images + found.spoilt
    flags = (
        f" With {found.spoilt} spoilt copies added, it gave the same flag for "
        f"{compared - found.other_flag} of {compared}."
    )
    return (
        f"On {found.images} {kind}, its probabilities differed from those of lesionforge predict "
        f"by at most {found.gap:.2g}, and it named the same class for {same} of them."
        + (flags if found.spoilt else "")
        + (caveat if found.drawn else "")
    )
