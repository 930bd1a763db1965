"""Keeping data sets apart: one must not take over the run or the tables of another."""

import itertools
import re
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.tasks import ImagesIn, Task
from lesionforge.pipeline.plan.data_plan import DECODE_IMAGES
from lesionforge.pipeline.runs.run_folder import RunFolder
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.settings.layers import Table

_TABLE_OPTIONS = {"labels_file": "--labels", "split_file": "--split-file"}


def default_folder(data: str) -> RunFolder:
    """The run of this data in `runs/`, else the first of `NAME`, `NAME-2`... that is free."""
    runs, name = Path("runs").resolve(), Path(data).stem if data else "demo"
    numbered = re.compile(rf"{re.escape(name)}(-\d+)?")
    for path in sorted(runs.glob("*/")):
        folder = RunFolder(path.resolve())
        if numbered.fullmatch(path.name) and folder.config_file.exists() and _is_of(folder, data):
            return folder
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    folders = (RunFolder((runs / name).resolve()) for name in names)
    return next(folder for folder in folders if not folder.config_file.exists())


def refuse_unmeant_demo(folder: RunFolder, is_named: bool, given: Table) -> None:
    """For a command without data, which may be the second try at a start that had some."""
    if is_named and folder.config_file.exists():
        return
    advice = "Give --data with all other options, or --preset demo for the demo."
    if is_named and folder.lacks_its_data:
        raise UserError(f"The first start in {folder.path} failed, and saved no settings. {advice}")
    if options := [option for key, option in _TABLE_OPTIONS.items() if given.get(key)]:
        raise UserError(f"{options[0]} needs the images that it is for. {advice}")


def refuse_tables_of_other_data(folder: RunFolder, config: Config, given: Table) -> None:
    """Files named 1.jpg, 2.jpg and so on would get another data set's labels without a sign."""
    inherited = [key for key in _TABLE_OPTIONS if getattr(config, key) and key not in given]
    earlier = (folder.saved_settings() or {}).get("data", "")
    if inherited and not _same_images(folder, earlier, config.data):
        key = inherited[0]
        raise UserError(
            f"This run uses {getattr(config, key)} for the images in {earlier}, and those in "
            f"{config.data} differ. Give {_TABLE_OPTIONS[key]} again, or --set {key}='' for none, "
            "or another --out."
        )


def _is_of(folder: RunFolder, data: str) -> bool:
    earlier = (folder.saved_settings() or {}).get("data", "")
    has_moved = not Path(earlier).exists() and _same_images(folder, earlier, data)
    return earlier == data or has_moved


def _same_images(folder: RunFolder, earlier: str, now: str) -> bool:
    """The cache remembers the content of data that is no longer where it was."""
    if earlier == now:
        return True
    paths = [Config(data=data).data_path or folder.drawn for data in (earlier, now)]
    cache = Cache(folder.cache)
    keys = {cache.key(Task("images", DECODE_IMAGES, {"data": ImagesIn(path)})) for path in paths}
    return len(keys) == 1
