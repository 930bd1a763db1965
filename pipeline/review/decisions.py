"""A person's decisions: checked, stored beside the cache, and laid over the gate's verdicts."""

from pathlib import Path

import pandas as pd

from data.errors import UserError, examples
from data.tables import read_named_columns, write_for_users
from gan.selection import kept
from pipeline.frames import read_frame, records, write_frame
from pipeline.storage import write_json
from pipeline.tasks import Job

COLUMNS = ["generator", "scope", "name", "decision"]
_WORDS = {"scope": ("sample", "class"), "decision": ("keep", "reject", "auto")}


def stored(folder: Path, generator: str) -> pd.DataFrame:
    file = folder / f"{generator}.csv"
    return _read(file) if file.exists() else pd.DataFrame(columns=COLUMNS)


def apply(file: Path, folder: Path, samples: pd.DataFrame) -> pd.DataFrame:
    """Add the decisions in `file` to the stored ones. Returns all that now hold."""
    new, known_generators = _read(file), samples["generator"].unique()  # one for each fold
    generator = next((g for g in new["generator"] if g in known_generators), known_generators[0])
    samples = samples[samples["generator"] == generator]
    if others := set(new["generator"]) - {generator}:
        raise UserError(
            f"{file.name} was made for the samples of {examples(others)}, and this run now has "
            f"those of '{generator}'. Review the run's current review.html. Nothing was changed."
        )
    earlier = stored(folder, generator)
    for scope, column in {"sample": "image_id", "class": "label"}.items():
        known = {*samples[column], *earlier["name"][earlier["scope"] == scope]}
        if unknown := set(new["name"][new["scope"] == scope]) - known:
            raise UserError(f"This run has no {scope} {examples(unknown)}. Nothing was changed.")
    merged = pd.concat([earlier, new]).drop_duplicates(["scope", "name"], keep="last")
    merged = merged[merged["decision"] != "auto"].sort_values(["scope", "name"])
    unfinished = folder / ".decisions.tmp"
    write_for_users(merged, unfinished)
    unfinished.replace(folder / f"{generator}.csv")
    return merged


def keep_samples(job: Job) -> None:
    samples, verdicts = read_frame(job.inputs["scores"]), read_frame(job.inputs["verdicts"])
    generator = samples["generator"].iloc[0]
    decisions = stored(job.inputs["decisions"], generator)
    on_classes, on_samples = (
        decisions[decisions["scope"] == scope].set_index("name")["decision"].to_dict()
        for scope in ("class", "sample")
    )
    verdicts["review"] = verdicts["label"].map(lambda label: on_classes.get(label, ""))
    automatic = dict(zip(verdicts["label"], verdicts["verdict"], strict=True))
    samples["kept"] = kept(samples, automatic | on_classes, on_samples)
    verdicts["kept"] = verdicts["label"].map(samples.groupby("label")["kept"].sum())

    columns = ["image_id", "label", "parent", "row", "digest"]
    write_frame(samples[samples["kept"]][columns], job.out / "kept.json")
    write_frame(verdicts, job.out / "verdicts.json")
    write_json(job.out / "decisions.json", records(decisions))
    shown = samples.drop(
        columns=["digest", "parent", "row", "nearest_row", "orientation", "spread_rank"]
    )
    write_for_users(
        shown.set_index("image_id").reset_index(), job.public("tables/gate_samples.csv")
    )

    lines = [
        f"{row.label}: {row.kept} of {row.samples} kept."
        + (f" {row.reason}" if row.verdict == "reject" else "")
        + (f" Review says: {row.review}." if row.review else "")
        for row in verdicts.itertuples()
    ]
    if not job.fold and any(
        path.stem != generator for path in job.inputs["decisions"].glob("*.csv")
    ):
        lines.append("Decisions about another generator's samples are stored, and do not apply.")
    job.say(*lines)


def _read(file: Path) -> pd.DataFrame:
    table = read_named_columns(file, COLUMNS)
    for column, words in _WORDS.items():
        table[column] = table[column].str.casefold()
        if wrong := set(table[column]) - set(words):
            raise UserError(
                f"In {file.name}, a {column} is {' or '.join(words)}, not {examples(wrong)}."
            )
    table = table.drop_duplicates()
    if (twice := table.duplicated(["scope", "name"])).any():
        raise UserError(f"{file.name} decides both ways on {examples(table['name'][twice])}.")
    return table
