"""Inputs that lie among the files which a run overwrites, takes down or cleans away."""

import shutil
from collections.abc import Callable
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.data.writing import replacing
from lesionforge.pipeline.engine.publisher import Publisher
from lesionforge.pipeline.engine.storage import file_digest
from lesionforge.pipeline.runs.run_folder import RunFolder
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.settings.layers import named_paths, value_at, with_value

# The run's own, also while it has not written them yet.
_RESULT_TABLES = ("manifest.csv", "excluded.csv", "near_duplicates.csv", "predictions.csv")
_RESULT_FOLDERS = ("cache", "figures", "gan_samples", "outside", "synthetic", "tables")


def with_inputs_kept(
    config: Config, folder: RunFolder, publisher: Publisher, say: Callable[[str], None]
) -> Config:
    """Settings that name a copy in `inputs/` in place of each such file."""
    settings, saved = config.model_dump(mode="json"), folder.saved_settings()
    for key, path in named_paths(settings):
        if not path.is_relative_to(folder.path) or not path.exists():
            continue
        name = path.relative_to(folder.path).as_posix()
        if not (publisher.owns(name) or name.split("/")[0] in _RESULT_TABLES + _RESULT_FOLDERS):
            continue
        if path.is_dir():
            raise UserError(f"The run overwrites what lies in {path}. Copy it elsewhere first.")
        copy = Path(value_at(saved, key) or "")
        # The same command again: by now the file is a result of the copy, not a new input.
        is_kept = copy.parent.parent == folder.inputs and copy.name == path.name and copy.exists()
        if not (is_kept and publisher.is_unedited(name)):
            copy = folder.inputs / file_digest(path)[:8] / path.name
            with replacing(copy) as unfinished:
                shutil.copyfile(path, unfinished)
        say(f"The run may replace {name}, so it reads this copy: {copy}")
        settings = with_value(settings, key, str(copy))
    return Config.model_validate(settings)
