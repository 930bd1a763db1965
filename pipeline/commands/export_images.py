"""An arm's balanced training set as class folders."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from lesionforge.data.balancing.sources import Arm, sources_of
from lesionforge.data.balancing.training_sets import materialise
from lesionforge.data.errors import UserError
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.images import encode
from lesionforge.data.pixels.store import open_pool
from lesionforge.pipeline.commands.output_folders import new_folder, safe_names
from lesionforge.pipeline.commands.paths import (
    AnyPath,
    as_path,
)
from lesionforge.pipeline.engine.console import progress_bar
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.machine import cores


def export_images(
    run_folder: AnyPath, out: AnyPath, arm: Arm | None = None, fold_number: int | None = None
) -> str:
    """Without `arm`, the one that `compare` chose, else the model's. Returns what was written."""
    run, folder = Run.open(as_path(run_folder)), as_path(out)
    run.config.refuse_inside_data(folder)
    plan = run.plan()
    if not (fold := plan.folds.get(fold_number or plan.first_fold.number)):
        raise UserError(f"This run has no fold {fold_number}.")
    compared, training = run.config.compared_arms, plan.training
    if not (arm := arm or (training.chosen_arm if compared else training.final_arm)):
        raise UserError("No arm has been chosen yet. Name one with --arm, or run --until compare.")
    # Real images alone need no stage that the run may have skipped.
    if sources_of(arm) and arm not in [*compared, *run.config.train.arms]:
        raise UserError(f"This run has no arm {arm}. Add it to compare.arms, and run again.")
    entry = run.ensure(fold.training_set(arm))
    table = materialise(read_frame(entry.folder / "training_set.json"), run.config.balance)
    pools = {
        source: open_pool(run.cache.path(fold.pool(source))) for source in set(table["source"])
    }
    size = pools["real"].shape[1]

    copy = table.groupby(["source", "image_id"]).cumcount()
    stems = table["image_id"].map(safe_names(table["image_id"]))
    stems += copy.map(lambda number: f"+{number}" if number else "")
    table["path"] = table["label"].map(safe_names(table["label"])) + "/" + stems + ".png"
    table["parent"] = table["parent"].mask(table["source"] == "real", table["image_id"])

    with new_folder(folder) as unfinished:

        def write(item: tuple[tuple[str, int], list[str]]) -> None:
            (source, row), paths = item
            image = Image.fromarray(pools[source][row]).resize(
                (size, size), Image.Resampling.BICUBIC
            )
            content = encode(np.asarray(image), compress_level=1)
            for path in paths:
                (unfinished / path).parent.mkdir(parents=True, exist_ok=True)
                (unfinished / path).write_bytes(content)

        images = list(table.groupby(["source", "row"])["path"].agg(list).items())
        with progress_bar("writing", len(images)) as bar, ThreadPoolExecutor(cores()) as pool:
            for _ in pool.map(write, images):
                bar.update()
        write_for_users(table[["path", "label", "source", "parent"]], unfinished / "images.csv")
    sources = ", ".join(f"{n:,} {source}" for source, n in table["source"].value_counts().items())
    return f"Wrote the arm {arm} to {folder}: {sources}."
