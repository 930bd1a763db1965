"""What the folders that images lie in say about them."""

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.columns import ImageTable, unexplained_columns
from lesionforge.data.settings import SPLIT_WORDS, LabelSettings

FOLDER = "folder"
"""As `labels.label_column`: take the folders, whatever the tables hold."""


def class_folders(images: list[str]) -> pd.DataFrame | None:
    """The first folder level that tells images apart, leaving out `train` and its like."""
    folders = [
        [part for part in path.split("/")[:-1] if part.casefold() not in SPLIT_WORDS]
        for path in images
    ]
    for depth in range(max(map(len, folders))):
        names = [parts[depth] if depth < len(parts) else "" for parts in folders]
        distinct = set(names) - {""}
        # Numbered parts of a download are not classes.
        parts_of_one = all("part" in name.lower() or name.endswith(".zip") for name in distinct)
        if len(distinct) > 1 and not parts_of_one:
            return pd.DataFrame({"path": images, "label": names})
    return None


def split_folder(path: str) -> str:
    return next((p for p in path.casefold().split("/")[-2::-1] if p in SPLIT_WORDS), "")


def refuse_rival_labels(
    by_folder: pd.DataFrame, tables: list[ImageTable], settings: LabelSettings
) -> None:
    """Folders may be clinics or batches, with the label in a column whose name is not known."""
    for table in tables:
        if rivals := unexplained_columns(table, settings):
            raise UserError(
                f"The label could be the folder, such as {examples(by_folder['label'].unique())}, "
                f"or {examples(rivals)} in {table.name}.\nChoose: --set "
                f"labels.label_column={FOLDER} or --set 'labels.label_column={rivals[0]}'"
            )
