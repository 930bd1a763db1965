"""`lesionforge clean`: free the cached results of other settings and other data."""

import shutil

from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.runs.finding import last_model
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.layers import named_paths


def clean(run_folder: AnyPath, dry_run: bool = False) -> str:
    """Returns what was freed. Only entries of the cache are touched."""
    run = Run.open(as_path(run_folder))
    with run.folder.claimed():
        needed = _needed(run)
        stale = [folder for folder in run.cache.folders() if folder.name not in needed]
        size = sum(file.stat().st_size for folder in stale for file in folder.rglob("*"))
        for folder in [] if dry_run else stale:
            shutil.rmtree(folder)
    verb = "Would free" if dry_run else "Freed"
    return f"{verb} {size / 1e6:,.1f} MB in {len(stale):,} stale cache entries."


def _needed(run: Run) -> set[str]:
    cache, plan, names = run.cache, run.plan(), set()
    for task in plan.tasks:
        names |= {str(cache.key(task)), cache.work_folder(task).name}
        # Until a task is done again, its last result may prove to be the current one.
        if not cache.entry(task) and (last := cache.last_entry(task)):
            names.add(last.folder.name)
    if model := last_model(run):
        names |= {file.parent.name for member in model.members for file in member.files}
    for _, path in named_paths(run.config.model_dump(mode="json")):
        if path.is_relative_to(cache.folder):  # such as a member that another starts from
            names.update(path.relative_to(cache.folder).parts[:1])
    return names
