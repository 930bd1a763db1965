"""`lesionforge export`: a folder that predicts without the run or a network."""

import importlib.util
import shutil
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.pipeline.commands.output_folders import new_folder, safe_names
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.storage import file_digest, write_json
from lesionforge.pipeline.models.files import (
    CARD,
    DESCRIPTION,
    FORMAT_VERSION,
    NOVELTY,
    ModelFiles,
    sealed,
)


def export_model(files: ModelFiles, out: AnyPath, onnx: bool = False) -> str:
    """Returns what was written."""
    folder = as_path(out)
    if onnx and not all(map(importlib.util.find_spec, ("onnxscript", "onnxruntime"))):
        raise UserError("--onnx needs two more libraries: pip install onnxscript onnxruntime")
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
    lines = [f"Wrote the model and its card, {CARD}, to {folder}."]
    with new_folder(folder) as target:
        for name, source in {**sources, CARD: files.folder / CARD}.items():
            shutil.copyfile(source, target / name)
        digests = {name: file_digest(source) for name, source in sources.items()}
        description = files.description | {"format": FORMAT_VERSION, "mistakes": files.mistakes}
        description |= {"members": members, "digests": digests}
        write_json(target / DESCRIPTION, sealed(description))
        if onnx:
            # Only this part needs torch.
            from lesionforge.pipeline.commands.export_onnx import add_onnx

            lines += add_onnx(files, target / "onnx")
    return "\n".join(lines)
