"""The split stage. Later tasks get only the part that they may see."""

from pathlib import Path

import pandas as pd

from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.settings import SPLITS, SplitSettings
from lesionforge.data.splitting.given import (
    copies_across,
    read_split_file,
    refuse_cut_groups,
    split_names,
    with_unlisted_copies,
    without_validation_cuts,
)
from lesionforge.data.splitting.groups import group_names, join_copies
from lesionforge.data.splitting.places import (
    PLACE,
    earlier_places,
    place_unseen_groups,
)
from lesionforge.pipeline.engine.frames import read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.plan.last_split import LastSplit
from lesionforge.pipeline.plan.members import in_fold
from lesionforge.pipeline.stages.ingest import left_out, with_examples

_MANIFEST = ["image_id", "path", "label", "group", "split"]
_STORED = ["row", "digest"]
_IDS = ["patient", "lesion"]
_SEEN = "held out, but seen by the model that the run starts from"
_EARLIER = ["rules", "image_id", "digest", *PLACE]


def split_images(
    job: Job,
    usable_path: Path,
    findings_path: Path,
    excluded_path: Path,
    copies_path: Path,
    split: SplitSettings,
    last: LastSplit,
    split_file_path: Path | None = None,
    inherited_path: Path | None = None,
) -> None:
    table, copies = read_frame(usable_path), read_frame(copies_path)
    findings = read_json(findings_path)
    given = _given(table, split, split_file_path, findings["split_source"])
    groups = join_copies(table["group"], table["row"], copies)
    units = table.assign(
        group=groups if split.by == "group" else _single_photos(table, copies),
        photo=join_copies(table["digest"], table["row"], copies),
    )
    notes = _joined(table["group"], groups)
    if split_file_path:
        given = with_unlisted_copies(units, given, split_file_path.name)
    if split.folds:
        given = without_validation_cuts(units, given)
    reasons = copies_across(units, given)
    inherited = read_json(inherited_path) if inherited_path else {"rows": [], "warnings": []}
    is_seen = groups.isin(groups[table["row"].isin(inherited["rows"])])
    reasons = reasons.mask(is_seen & given.isin(SPLITS[1:]), _SEEN)
    crossing, stays = table[["path"]].assign(reason=reasons)[reasons != ""], reasons == ""
    table, units, given = table.assign(group=groups)[stays], units[stays], given[stays]

    earlier = _earlier_splits(last)
    write_frame(earlier, job.out / "earlier.json")
    kept = earlier_places(table, earlier[earlier["rules"] == last.rules_now])
    places, changes = place_unseen_groups(units, given, split, kept, is_seen[stays])
    fold = ["fold"] if split.folds else []
    table = table.assign(**places[["split", *fold]])
    parts = _parts(table, split.folds)
    _write_tables(job, table, parts, fold)
    sizes = {name: len(parts.get(in_fold(name, 1), parts.get(name, ()))) for name in SPLITS}
    write_json(job.out / "sizes.json", sizes)

    excluded = left_out([], read_frame(excluded_path), crossing)
    if len(crossing):
        write_for_users(excluded, job.public("excluded.csv"))
    warnings = [_shared_lesions(table)] if split.by == "image" else []
    findings["notes"] += notes
    warnings += inherited["warnings"]
    findings["warnings"] += warnings
    findings |= {"left_out": excluded["reason"].tolist(), "copies_left_out": len(crossing)}
    write_json(job.out / "findings.json", findings)
    job.say(*notes, *with_examples(crossing), *changes, _summary(given, split, sizes), *warnings)


def _given(
    table: pd.DataFrame, split: SplitSettings, split_file: Path | None, source: str
) -> pd.Series:
    if split_file:
        given = split_names(read_split_file(split_file, table), split_file.name)
    else:
        given = (
            split_names(table["split"], source) if split.keep_given else pd.Series("", table.index)
        )
    if split.by == "group" and (given != "").any():
        # Only ids that contradict the split are the user's to mend. Copies are left out later.
        by_ids = group_names(table.assign(digest=table["path"]))
        refuse_cut_groups(table.assign(group=by_ids), given)
    return given


def _single_photos(table: pd.DataFrame, copies: pd.DataFrame) -> pd.Series:
    """For a split by image, which asks that the views of one known lesion stay apart."""
    group_of = table.set_index("row")["group"]
    unknown = copies["first"].map(group_of) != copies["second"].map(group_of)
    return join_copies(table["digest"], table["row"], copies[unknown])


def _joined(before: pd.Series, after: pd.Series) -> list[str]:
    counts = before.groupby(after).nunique()
    joined = counts[counts > 1]
    note = f"Copies of one photograph join {joined.sum():,} groups into {len(joined):,}."
    return [note] if len(joined) else []


def _earlier_splits(last: LastSplit) -> pd.DataFrame:
    """Every image that this run has placed under each of its rules, the newest first."""
    if last.folder is None:
        return pd.DataFrame(columns=_EARLIER)
    images, val = (read_frame(last.folder / f"{name}.json") for name in ("usable", "val"))
    folds = dict(zip(val["row"], val.get("fold", ()), strict=False))
    images = images.assign(rules=last.rules, fold=[folds.get(row, 0) for row in images["row"]])
    tables = [images[_EARLIER]]
    if (older := last.folder / "earlier.json").exists() and len(table := read_frame(older)):
        tables.append(table)
    return pd.concat(tables).drop_duplicates(["rules", "image_id", "digest"], ignore_index=True)


def _summary(given: pd.Series, split: SplitSettings, sizes: dict[str, int]) -> str:
    carved = [part for part in SPLITS[1:] if part not in set(given)]
    if (given == "").all():
        how = f"By {split.by}, stratified"
    elif carved:
        how = f"As given, with {' and '.join(carved)} carved from training"
    else:
        how = "As given"
    each = f", in the first of {split.folds} folds" if split.folds else ""
    return f"{how}{each}: {', '.join(f'{name} {size:,}' for name, size in sizes.items())}."


def _parts(table: pd.DataFrame, folds: int) -> dict[str, pd.DataFrame]:
    parts = {name: table[table["split"] == name] for name in SPLITS}
    if folds:
        rest = parts.pop("train")
        parts["val"] = rest[rest["fold"] > 0].sort_values("fold", kind="stable")
        for fold in range(1, folds + 1):
            parts[in_fold("train", fold)] = rest[rest["fold"] != fold]
            parts[in_fold("val", fold)] = rest[rest["fold"] == fold]
    return parts


def _write_tables(
    job: Job, table: pd.DataFrame, parts: dict[str, pd.DataFrame], fold: list[str]
) -> None:
    for name, part in parts.items():
        columns = ["image_id", "label", "group", "source", *_STORED, *fold]
        write_frame(part.assign(source="real")[columns], job.out / f"{name}.json")
    test = parts["test"]
    own = table.columns.difference(_MANIFEST + _STORED + _IDS + fold, sort=False)
    write_frame(test.assign(source="real")[["source", *_STORED]], job.out / "test_images.json")
    write_frame(test[["image_id", *own]], job.out / "test_facts.parquet")
    usable = table[["image_id", "label", "group", "split", *_STORED, *_IDS]]
    write_frame(usable, job.out / "usable.json")
    write_for_users(table[[*_MANIFEST, *fold, *own]], job.public("manifest.csv"))


def _shared_lesions(table: pd.DataFrame) -> str:
    train, test = (table["group"][table["split"] == name] for name in ("train", "test"))
    return (
        f"The split is by image, so the results are optimistic: {test.isin(train).sum():,} of "
        f"{len(test):,} test images show a lesion or patient that is also in training."
    )
