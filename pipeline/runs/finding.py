"""Finding the model that a path stands for."""

import sys
from dataclasses import replace
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.ensemble.stored import StoredMember
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.models.files import DESCRIPTION, ModelFiles, open_export
from lesionforge.pipeline.runs.run import Run


def find_model(path: Path) -> ModelFiles:
    """In a run, or in an exported folder."""
    if (path / DESCRIPTION).exists():
        return open_export(path)
    run = Run.open(path)
    run.cache.trust_sources()
    if not (files := last_model(run)):
        raise UserError(
            f"This run has no finished model. Run: lesionforge --out {run.folder.quoted}"
        )
    if not files.is_current:
        print("The run is not up to date; this is the last finished model.", file=sys.stderr)
    return files


def last_model(run: Run) -> ModelFiles | None:
    """The last one that the run finished: later changes to the data do not take it away."""
    plan = run.plan()
    current = run.cache.entry(task := plan.results.model)
    if entry := current or run.cache.last_entry(task):
        files = model_in(entry.folder, run)
        if all(run.cache.entry_at(file.parent.name) for m in files.members for file in m.files):
            store = run.cache.entry(plan.data.store) or run.cache.last_entry(plan.data.store)
            copies = run.cache.entry(plan.data.copies)
            return replace(
                files,
                is_current=current is not None,
                store=store.folder / plan.data.real.file if store else None,
                fingerprints=copies.folder if copies else None,
            )
    return None


def model_in(cache_entry: Path, run: Run) -> ModelFiles:
    description = read_json(cache_entry / DESCRIPTION)
    members = [StoredMember.from_json(m, run.cache.folder) for m in description["members"]]
    return ModelFiles(cache_entry, description, members, run.config)
