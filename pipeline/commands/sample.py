"""`lesionforge sample`: generated images that passed the gate and the review, as files."""

import math
from dataclasses import replace
from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.diagnoses import find_classes
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.images import Pixels, encode
from lesionforge.data.pixels.store import open_pool
from lesionforge.pipeline.commands.output_folders import new_folder, require_free, safe_names
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.engine.renaming import Renamer
from lesionforge.pipeline.engine.tasks import Output, with_needs
from lesionforge.pipeline.plan.fold_plan import FoldPlan
from lesionforge.pipeline.plan.gate_plan import GatePlan
from lesionforge.pipeline.report.contact_sheet import write_contact_sheet
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.runs.side_work import done_beside, require_done

_MOST_DRAWN = 50_000
_SPARE = 1.25  # the share that passes varies from draw to draw


def sample(
    run_folder: AnyPath,
    out: AnyPath,
    source: str | None = None,
    label: str | None = None,
    count: int | None = None,
) -> list[str]:
    """`count` images of each class; without it, all that the run kept. Returns what was written."""
    run = Run.open(as_path(run_folder))
    run.config.refuse_inside_data(as_path(out))
    require_free(as_path(out))
    if count is not None and not 0 < count <= _MOST_DRAWN:
        raise UserError(f"The count must lie between 1 and {_MOST_DRAWN:,}.")
    gate = _gate_of(run, source)
    require_done(run, gate.kept)
    verdicts = read_frame(run.cache.path(gate.kept["verdicts.json"])).set_index("label")
    classes = list(verdicts.index)
    verdicts = verdicts.loc[find_classes([label], classes, "--class") if label else classes]
    if not verdicts["kept"].any():
        reasons = " ".join(f"{name}: {why}" for name, why in verdicts["reason"].items())
        raise UserError(
            f"The gate and the review kept no such sample. {reasons}\n"
            f"To overrule that, see: lesionforge review {run.folder.quoted}"
        )

    kept, pool = gate.kept["kept.json"], gate.supply.images
    fewest = verdicts["kept"][verdicts["kept"] > 0].min()
    if count and count > fewest and not gate.source.is_imported:
        kept, pool = _with_more_samples(run, gate, _SPARE * count / fewest)
    with done_beside(run, [kept.task]), new_folder(as_path(out)) as folder:
        table = read_frame(run.cache.path(kept))
        table = (
            table[table["label"].isin(verdicts.index)].groupby("label").head(count or len(table))
        )
        _write(folder, table, open_pool(run.cache.path(pool)))
    written = table["label"].value_counts().reindex(verdicts.index, fill_value=0)
    return [
        f"Wrote {len(table):,} images, samples.csv and contact_sheet.png to {out}.",
        *(
            f"Only {n:,} of {name} passed the gate and the review."
            for name, n in written.items()
            if n < (count or 1)
        ),
    ]


def _gate_of(run: Run, source: str | None) -> GatePlan:
    gates = run.plan().first_fold.gates
    if not gates:
        raise UserError("No arm of this run uses generated images, so there is nothing to sample.")
    if source and source not in gates:
        raise UserError(f"This run's generated images are {examples(gates, 10)}, not '{source}'.")
    return gates[source or next(iter(gates))]


def _with_more_samples(run: Run, gate: GatePlan, factor: float) -> tuple[Output, Output]:
    """The table of those kept, and their pool. The earlier samples stay, with their decisions."""
    config = gate.fold.config
    samples = max(config.gate.samples, min(_MOST_DRAWN, math.ceil(config.gate.samples * factor)))
    config = config.model_copy(update={"gate": config.gate.model_copy(update={"samples": samples})})
    larger = FoldPlan(replace(gate.fold, config=config), gate.decisions).gates[gate.source.name]
    unchanged = {task.name for task in with_needs(gate.supply.images.task.needs)}
    renamed = Renamer(f"{samples:,} samples", unchanged).output
    return renamed(larger.kept["kept.json"]), renamed(larger.supply.images)


def _write(folder: Path, table: pd.DataFrame, pool: Pixels) -> None:
    folders = table["label"].map(safe_names(table["label"]))
    table = table.assign(path=folders + "/" + table["image_id"] + ".png")
    for path, row in zip(table["path"], table["row"], strict=True):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(encode(pool[row], compress_level=1))
    write_for_users(table[["path", "label", "image_id"]], folder / "samples.csv")
    write_contact_sheet(folder / "contact_sheet.png", table, pool)
