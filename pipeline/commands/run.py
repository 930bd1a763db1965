"""`lesionforge run`: start or continue a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.pipeline.commands.paths import (
    AnyPath,
    as_path,
    data_source,
    existing,
    existing_file,
)
from lesionforge.pipeline.commands.start_from import settings_to_start_from
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.layers import as_assignments
from lesionforge.pipeline.settings.stage_names import STAGES
from lesionforge.pipeline.workers.choice import open_workers


def run(
    out: AnyPath | None = None,
    data: AnyPath | None = None,
    labels: AnyPath | None = None,
    split_file: AnyPath | None = None,
    preset: str | None = None,
    config: AnyPath | None = None,
    assignments: Sequence[str] = (),
    until: str | None = None,
    only: str | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    outside: Mapping[str, AnyPath] | None = None,
    synthetic: Mapping[str, AnyPath] | None = None,
    start_from: AnyPath | None = None,
) -> Path:
    """Returns the run's folder. `assignments` are settings, as `KEY=VALUE`."""
    _check_stages(until, only)
    paths = {} if data is None else {"data": str(data_source(data))}
    for key, table in {"labels_file": labels, "split_file": split_file}.items():
        if table is not None:
            paths[key] = str(existing_file(table))
    if outside:
        sets = {name: {"data": str(existing(path))} for name, path in outside.items()}
        assignments = [*as_assignments({"outside": sets}), *assignments]
    if synthetic:
        folders = {name: str(existing(path)) for name, path in synthetic.items()}
        assignments = [*as_assignments({"synthetic": folders}), *assignments]
    if start_from is not None:
        assignments = [*as_assignments(settings_to_start_from(start_from)), *assignments]
    folder = None if out is None else as_path(out)
    file = None if config is None else existing_file(config)
    with open_workers(scheduler) as workers:
        started = Run.configure(folder, preset, file, assignments, paths, workers.defaults)
        if start_from is not None and as_path(start_from).resolve() == started.folder.path:
            raise UserError("A run cannot start from itself. Give another --out.")
        if dry_run:
            for line in started.preview(workers, until, only):
                print(line, flush=True)
        else:
            started.execute(workers, until, only)
    return started.folder.path


def _check_stages(until: str | None, only: str | None) -> None:
    if until and only:
        raise UserError("Give either `until` or `only`.")
    if (stage := until or only) and stage not in STAGES:
        raise UserError(f"There is no stage '{stage}'. Choose one of {', '.join(STAGES)}.")
