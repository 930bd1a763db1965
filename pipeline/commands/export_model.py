"""`lesionforge export`: a folder that predicts without the run or a network."""

import shutil
import timeit
from collections.abc import Sequence
from pathlib import Path

from lesionforge.pipeline.commands.output_folders import new_folder, safe_names
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.storage import file_digest, write_json
from lesionforge.pipeline.models.files import (
    CARD,
    DESCRIPTION,
    FORMAT_VERSION,
    NOVELTY,
    RUNTIME,
    ModelFiles,
    open_export,
    sealed,
)


def export_model(
    files: ModelFiles,
    out: AnyPath,
    onnx: bool = False,
    extras: Sequence[Path] = (),
    runtime: bool = False,
) -> str:
    """Returns what was written. `extras` are copied beside the card.

    With `runtime`, or if it has one already, the model gets a graph that predicts without torch.
    """
    folder = as_path(out)
    safe = safe_names(member.name for member in files.members)
    files.refuse_inside_data(folder)
    names: dict[Path, str] = {}
    for member in files.members:
        for file in member.files:
            kind = f"member_{safe[member.name]}" if file == member.weights else "backbone"
            names.setdefault(file, f"{len(names) + 1}_{kind}.safetensors")
    members = [member.to_json(names.__getitem__) for member in files.members]
    sources = {path.name: path for path in sorted(files.folder.glob("seen_*.npy"))}
    sources[NOVELTY] = files.folder / NOVELTY
    sources |= {name: file for file, name in names.items()}
    if files.has_runtime:
        sources[RUNTIME] = files.folder / RUNTIME
    lines = []
    with new_folder(folder) as target:
        for name, source in (sources | {f.name: f for f in [files.folder / CARD, *extras]}).items():
            shutil.copyfile(source, target / name)
        if runtime and not files.has_runtime:
            from lesionforge.pipeline.commands.export_onnx import add_runtime  # this needs torch

            lines += add_runtime(files, target / RUNTIME)
        stored = [name for name in dict.fromkeys([*sources, RUNTIME]) if (target / name).exists()]
        description = files.description | {"format": FORMAT_VERSION, "mistakes": files.mistakes}
        description |= {"members": members, "digests": {n: file_digest(target / n) for n in stored}}
        write_json(target / DESCRIPTION, sealed(description))
        if onnx:
            from lesionforge.pipeline.commands.export_onnx import add_onnx

            lines += add_onnx(files, target / "onnx")
        megabytes = sum((target / name).stat().st_size for name in stored) / 1e6
    wrote = f"Wrote the model ({megabytes:,.0f} MB) and its card, {CARD}, to {folder}."
    return "\n".join([wrote, *lines, _latency(open_export(folder))])


def _latency(files: ModelFiles) -> str:
    from lesionforge.data.pixels.selection import Selection
    from lesionforge.data.sources.drawn import draw_lesion
    from lesionforge.pipeline.models.findings import Findings
    from lesionforge.pipeline.models.model import Model

    model = Model(files, device="cpu")
    photo = Selection.of(draw_lesion("drawn_mole", 0, size=model.image_size)[None])
    _, *seconds = timeit.repeat(
        lambda: Findings.of(model, photo), number=1, repeat=4
    )  # the first loads
    return f"Once loaded, it takes {1000 * min(seconds):,.0f} ms for a photo on this processor."
