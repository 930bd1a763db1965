"""Which images are usable, and which of them must stay on one side of a split."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lesionforge.data.errors import UserError, examples
from lesionforge.data.splitting.ids import id_keys


def screen(
    samples: pd.DataFrame, decoded: pd.DataFrame, fewest_classes: int = 2
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The usable rows with `row`, `digest` and `group`; and the others as path and reason."""
    decoded = decoded.set_index("path").loc[samples["path"]].set_axis(samples.index)
    table = samples.assign(row=decoded["row"], digest=decoded["digest"])
    reason = decoded["problem"]
    readable = table[reason == ""]
    clash = readable.index[readable.groupby("digest")["label"].transform("nunique") > 1]
    reason = reason.mask(reason.index.isin(clash), "the same picture has two labels")
    usable = table[reason == ""].reset_index(drop=True)
    excluded = pd.DataFrame({"path": table["path"], "reason": reason})[reason != ""]
    _require_classes(usable["label"], excluded, fewest_classes)
    return usable.assign(group=group_names(usable)), excluded


def group_names(table: pd.DataFrame) -> pd.Series:
    """By patient, else by lesion, with identical pictures joined."""
    patient, lesion = id_keys(table["patient"]), id_keys(table["lesion"])
    # Some clinics number lesions within each patient, so a lesion id links only patientless rows.
    lesion_link = lesion.where(lesion.isin(lesion[patient.isna()]))
    count = len(table)
    rows, firsts = [], []
    for key in (patient, lesion_link, table["digest"]):
        positions = pd.Series(np.arange(count))[key.notna().to_numpy()]
        rows.append(positions.to_numpy())
        firsts.append(positions.groupby(key.dropna().to_numpy()).transform("first").to_numpy())
    edges = np.concatenate(rows), np.concatenate(firsts)
    _, component = connected_components(coo_array((np.ones(len(edges[0])), edges), (count, count)))
    own_name = table["lesion"].where(lesion.notna(), table["image_id"])
    names = table["patient"].where(patient.notna(), own_name).groupby(component).transform("first")
    # A patient and an unrelated image can both be called "7".
    shared = pd.Series(component, table.index).groupby(names).transform("nunique") > 1
    return names.mask(shared, names + " " + table["image_id"].groupby(component).transform("first"))


def join_copies(names: pd.Series, rows: pd.Series, copies: pd.DataFrame) -> pd.Series:
    """Give the first of their `names` to all that `copies` link. Its pairs are of stored `rows`."""
    own = rows.to_numpy(np.intp)
    first_of_name = rows.groupby(names).transform("first").to_numpy(np.intp)
    starts = np.concatenate([own, copies["first"].to_numpy(np.intp)])
    ends = np.concatenate([first_of_name, copies["second"].to_numpy(np.intp)])
    count = max(starts.max(), ends.max()) + 1
    graph = coo_array((np.ones(len(starts)), (starts, ends)), (count, count))
    return names.groupby(connected_components(graph)[1][own]).transform("first")


def _require_classes(labels: pd.Series, excluded: pd.DataFrame, fewest: int) -> None:
    classes = labels.unique()
    if len(classes) < fewest:
        found = f"Only the class '{classes[0]}' has" if len(classes) else "No class has"
        left_out = f" Left out: {examples(excluded['path'] + ': ' + excluded['reason'])}."
        raise UserError(
            f"{found} usable images, and a classifier needs two classes."
            + (left_out if len(excluded) else " Check the label column and labels.drop.")
        )
