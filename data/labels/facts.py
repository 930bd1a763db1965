"""What is known of an image besides its class: its ids, its part, and the user's columns."""

from collections.abc import Collection, Sequence

import pandas as pd
import pyarrow as pa

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.column_names import LESION_NAMES, PATIENT_NAMES
from lesionforge.data.labels.columns import MOSTLY_FILLED, split_column
from lesionforge.data.labels.image_tables import ImageTable
from lesionforge.data.labels.name_ids import ids_in_names
from lesionforge.data.labels.parts import part_in_path
from lesionforge.data.labels.samples import OWN_COLUMNS, Samples
from lesionforge.data.pixels.formats import DICOM_SUFFIXES
from lesionforge.data.settings import LabelSettings
from lesionforge.data.sources.files import DataFiles


def add_columns(
    samples: Samples,
    tables: Sequence[ImageTable],
    label_columns: Collection[str],
    settings: LabelSettings,
) -> None:
    """From every table that names the images. It empties them, so that no cell is held twice."""
    result, grouped_by = samples.table.assign(patient="", lesion="", split=""), []
    for table in tables:
        roles = _roles(table, settings)
        grouped_by += [column for role, column in roles.items() if role != "split"]
        if "split" in roles:
            samples.split_source = f"The column {roles['split']} of {table.name}"
        paths = pd.Index(table.paths)
        positions = pd.Series(range(len(paths)), paths)[~paths.duplicated()].reindex(
            result.index, fill_value=-1
        )

        def add(target: str, cells: pd.Series, positions: pd.Series = positions) -> None:
            values = pd.Series(
                cells.array.take(positions.to_numpy(), allow_fill=True, fill_value=""), result.index
            )
            result[target] = (
                values.where(result[target] == "", result[target]) if target in result else values
            )

        for role, column in roles.items():
            add(role, table.rows[column])
        if table.case is not None and "lesion" not in roles:
            add("lesion", f"{table.name} row " + table.case.astype(str))
            grouped_by.append(f"the rows of {table.name}")
        for column in table.rows.columns.difference(
            [table.image_column, *label_columns], sort=False
        ):
            add(f"{column}_given" if column in OWN_COLUMNS else column, table.rows.pop(column))
            pa.default_memory_pool().release_unused()
    if settings.group_column and not grouped_by:
        raise UserError(
            f"No table has the column '{settings.group_column}' of labels.group_column."
        )
    if grouped_by:
        samples.notes.append(f"Groups: {', then '.join(dict.fromkeys(grouped_by))}.")
    samples.table = result


def _roles(table: ImageTable, settings: LabelSettings) -> dict[str, str]:
    names: dict[str, Sequence[str]] = {"patient": PATIENT_NAMES, "lesion": LESION_NAMES}
    if settings.group_column:
        names = {"patient": [settings.group_column]}
    roles = {}
    for role, usual in names.items():
        if found := table.find_all(usual):
            full = [column for column in found if table.filled_share(column) >= MOSTLY_FILLED]
            roles[role] = full[0] if full else max(found, key=table.filled_share)
    return roles | ({"split": column} if (column := split_column(table)) else {})


def add_split(samples: Samples, tables: Sequence[ImageTable], of_folders: pd.Series) -> None:
    """Where no column gives it: from tables that are named for its parts, else from the folders."""
    named = [table for table in tables if part_in_path(table.name) and not table.joined_by]
    parts = of_folders.reindex(samples.table.index)
    if len({part_in_path(table.name) for table in named}) > 1:
        rows = pd.concat(
            pd.DataFrame({"path": t.paths, "part": part_in_path(t.name), "table": t.name})
            for t in named
        )
        rows = rows[rows["path"].isin(samples.table.index[samples.table["split"] == ""])]
        rows = rows.drop_duplicates(["path", "part"])
        if len(twice := rows[rows.duplicated("path", keep=False)]):
            raise UserError(
                f"{examples(twice['table'].unique())} are named for different parts of a split, "
                f"but both list {examples(twice['path'].unique(), 1)}. Move away the one that "
                "does not apply."
            )
        parts = rows.set_index("path")["part"].reindex(parts.index).fillna(parts)
    samples.table["split"] = samples.table["split"].where(samples.table["split"] != "", parts)


def add_ids_of_files(samples: Samples, files: DataFiles, settings: LabelSettings) -> None:
    """For data whose tables give no ids: those in DICOM headers, else those in the names."""
    table = samples.table
    if ((table["patient"] != "") | (table["lesion"] != "")).mean() >= MOSTLY_FILLED:
        return
    if dicom := [path for path in table.index if path.lower().endswith(DICOM_SUFFIXES)]:
        from lesionforge.data.pixels.dicom import patient_id

        ids = pd.Series([patient_id(files.read(path)) for path in dicom], dicom)
        if ids[ids != ""].nunique() > 1:  # one id for all is an anonymiser's
            table.loc[dicom, "patient"] = table["patient"][dicom].where(ids == "", ids)
            samples.notes.append("Groups: the PatientID of each DICOM file.")
            return
    if not settings.ignore_names and (found := ids_in_names(table)):
        table[found.role] = table[found.role].where(found.ids == "", found.ids)
        samples.notes.append(
            f"Groups: {found.origin}. To ignore it: --set labels.ignore_names=true"
        )
        if found.is_guess:
            samples.warnings.append(
                "The groups come from names alone. Photos of one lesion or patient that are named "
                "differently may lie on both sides of the split, so the results may be optimistic."
            )
