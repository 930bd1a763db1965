"""From Python, the commands that do more with a run and leave it as it is."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lesionforge.pipeline.commands.paths import AnyPath, as_path

if TYPE_CHECKING:
    import pandas as pd

_MAY_BE_UNDEFINED = ("macro_auc", "balanced_accuracy", "a", "b", "change", "low", "high", "p_value")


def distil(
    run: AnyPath,
    folder: AnyPath,
    settings: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
) -> None:
    """Trains one small network on the run's ensemble, and exports it. `load` opens the folder."""
    from lesionforge.pipeline.commands.distil import distil
    from lesionforge.pipeline.settings.layers import as_assignments

    print(distil(run, folder, as_assignments(settings or {}), scheduler))


def export_paper(run: AnyPath, folder: AnyPath) -> None:
    """Writes the run's main tables as LaTeX and CSV, its figures as PDF, and its methods."""
    from lesionforge.pipeline.commands.export_paper import export_paper

    print(export_paper(run, folder))


def sweep(
    run: AnyPath,
    per_class: Sequence[int],
    out: AnyPath,
    label: str | None = None,
    draws: int = 5,
    seeds: int = 1,
    ensemble: bool = False,
    settings: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
) -> "pd.DataFrame":
    """Scores each arm on fewer images of each class, or of `label`. Returns `sweep.csv`."""
    from lesionforge.pipeline.commands.sweep import sweep
    from lesionforge.pipeline.settings.layers import as_assignments

    assignments = as_assignments(settings or {})
    print(
        *sweep(run, per_class, out, label, draws, seeds, ensemble, assignments, scheduler), sep="\n"
    )
    return _table(out, "sweep.csv")


def compare(run_a: AnyPath, run_b: AnyPath, out: AnyPath) -> "pd.DataFrame":
    """Compares two runs on the test images that they share. Returns `compare.csv`."""
    from lesionforge.pipeline.commands.compare import compare

    print(*compare(run_a, run_b, out), sep="\n")
    return _table(out, "compare.csv")


def sample(
    run: AnyPath,
    folder: AnyPath,
    source: str | None = None,
    label: str | None = None,
    count: int | None = None,
) -> "pd.DataFrame":
    """Writes `count` gated samples of each class, or of `label`. Returns `samples.csv`."""
    from lesionforge.pipeline.commands.sample import sample

    print(*sample(run, folder, source, label, count), sep="\n")
    return _table(folder, "samples.csv")


def audit(run: AnyPath) -> "pd.DataFrame":
    """Ranks the labels that are most likely wrong. Returns the run's `audit.csv`."""
    from lesionforge.pipeline.commands.audit import audit

    print(*audit(run), sep="\n")
    return _table(run, "audit.csv")


def _table(folder: AnyPath, name: str) -> "pd.DataFrame":
    import pandas as pd

    # A class may be called 007 or NA.
    text = dict.fromkeys(["image_id", "label", "suggested", "arm", "set"], str)
    return pd.read_csv(
        as_path(folder) / name,
        dtype=text,
        keep_default_na=False,
        na_values={name: [""] for name in _MAY_BE_UNDEFINED},
    )
