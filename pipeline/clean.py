"""`lesionforge clean`: free the cached results of other settings and other data."""

import shutil

from pipeline.model_files import last_model
from pipeline.run import Run


def clean(run: Run, dry_run: bool) -> str:
    """Returns what was freed. Only entries of the cache are touched."""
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
    return names
