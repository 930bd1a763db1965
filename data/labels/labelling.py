"""Where a data set's labels are: in which tables, or in its folders."""

from pathlib import Path

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.columns import (
    ImageTable,
    Labels,
    as_image_table,
    find_labels,
)
from lesionforge.data.labels.diagnoses import narrowed
from lesionforge.data.labels.folders import FOLDER, class_folders, refuse_rival_labels
from lesionforge.data.labels.label_names import tidy_labels
from lesionforge.data.labels.matching import ImageIndex, image_ids
from lesionforge.data.labels.samples import Samples, add_columns, from_tables
from lesionforge.data.labels.tables import read_cells
from lesionforge.data.settings import LabelSettings
from lesionforge.data.sources.files import DataFiles
from lesionforge.data.sources.pixel_tables import is_hmnist


def find_samples(files: DataFiles, labels_file: Path | None, settings: LabelSettings) -> Samples:
    images = files.images
    if not images:
        raise UserError("No images were found. Give --data a folder or archive that holds them.")
    index = ImageIndex(images)
    tables, problems = _read_tables(files, labels_file, index, settings)
    candidates = [] if settings.label_column == FOLDER else tables[:1] if labels_file else tables
    by_folder = None if labels_file and candidates else class_folders(images)
    found = [(table, labels) for table in candidates if (labels := find_labels(table, settings))]
    labelled = [pair for pair in found if not pair[1].guessed] or (
        found if by_folder is None else []
    )
    if labelled:
        samples = from_tables(files, index, _without_templates(labelled))
    elif by_folder is None or settings.label_column not in ("", FOLDER) or problems:
        raise _no_labels(candidates, problems, images)
    else:
        refuse_rival_labels(by_folder, candidates, settings)
        samples = Samples(by_folder[by_folder["label"] != ""].set_index("path"))
        samples.notes.append("Labels: the names of the folders.")
        loose = by_folder["path"][by_folder["label"] == ""]
        samples.excluded += [(path, "not inside a class folder") for path in loose]

    label_columns = {column for _, labels in labelled for column in labels.columns}
    add_columns(samples, tables, index, label_columns, settings)
    table = samples.table.sort_index().rename_axis("path").reset_index()
    table["label"] = narrowed(tidy_labels(table["label"], settings), settings)
    dropped = table["label"].isna()
    samples.excluded += [(path, "the settings drop its label") for path in table["path"][dropped]]
    samples.table = table[~dropped].reset_index(drop=True)
    samples.table.insert(0, "image_id", image_ids(samples.table["path"].tolist()))
    return samples


def _read_tables(
    files: DataFiles, labels_file: Path | None, index: ImageIndex, settings: LabelSettings
) -> tuple[list[ImageTable], list[str]]:
    """Tables that name images, and why any that may hold labels could not be read."""
    tables, problems = [], []
    if labels_file:
        cells = read_cells(labels_file.name, labels_file.read_bytes())
        if len(cells) < 2:
            raise UserError(f"{labels_file.name} has no rows. Give the table with the labels.")
        if not (table := as_image_table(labels_file.name, cells, index, settings)):
            raise UserError(
                f"No column of {labels_file.name} names the images, such as "
                f"'{files.images[0]}'. Check --data, or set labels.image_column."
            )
        tables.append(table)
    for name in files.tables:
        try:
            content = files.read(name)
            if not is_hmnist(content):
                table = as_image_table(name, read_cells(name, content), index, settings)
                tables += [table] if table else []
        except (UserError, OSError) as error:
            if name.lower().endswith((".csv", ".tsv", ".tab", ".xlsx", ".xls")) or "LFS" in str(
                error
            ):
                problems.append(str(error))
    return tables, problems


def _without_templates(
    labelled: list[tuple[ImageTable, Labels]],
) -> list[tuple[ImageTable, Labels]]:
    """A contest's sample submission gives every unlabelled image the same number."""
    if all(labels.values.nunique() == 1 for _, labels in labelled):
        return labelled
    return [
        (table, labels)
        for table, labels in labelled
        if labels.values.nunique() > 1 or not labels.values.str.fullmatch(r"[\d.]+").all()
    ]


def _no_labels(tables: list[ImageTable], problems: list[str], images: list[str]) -> UserError:
    if problems:
        return UserError("\n".join(problems))
    if tables:
        return UserError(
            f"The label column of {tables[0].name} was not found. Its columns are "
            f"{examples(tables[0].rows.columns, 20)}.\nName it: --set labels.label_column=NAME"
        )
    return UserError(
        f"No labels were found for images such as {examples(images, 1)}. Give a table that names "
        "them with --labels FILE, or sort them into one folder a class (at least two)."
    )
