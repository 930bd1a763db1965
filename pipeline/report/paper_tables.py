"""A run's main results as a paper prints them: a row for each thing, a column for each measure."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.ensemble.intervals import HELPED, HURT
from lesionforge.ensemble.scoring import ALL_CLASSES
from lesionforge.pipeline.pages.rendering import figure, signed
from lesionforge.pipeline.report.words import HOME, MEASURE_NAMES, MOST_PROBABLE, step_name

Cell = str | tuple[str, str]
"""One line, or a value above its interval."""

_INTERVALS = "In brackets: 95% intervals over patients or lesions."
_OVERALL = ["accuracy", "balanced_accuracy", "macro_f1", "macro_auc"]
# What each column of a long table adds to the measure's name in a wide one.
_WITH_INTERVAL = {"value": "", "low": "_low", "high": "_high"}
_WITH_CHANGE = {
    "value": "",
    "change": "_change",
    "low": "_change_low",
    "high": "_change_high",
    "verdict": "_verdict",
}


@dataclass(frozen=True)
class PaperTable:
    name: str
    caption: str
    numbers: pd.DataFrame
    """Each number in a column of its own."""
    cells: pd.DataFrame
    """As they are printed."""


def paper_tables(tables: Mapping[str, pd.DataFrame], rule: str) -> Iterator[PaperTable]:
    def on_every_set(name: str) -> pd.DataFrame:
        table = pd.concat([tables[name].assign(set=HOME), tables.get(f"outside_{name}")])
        return table.assign(**{"class": table["label"].map(spelt_out)})

    counts = tables["counts"].assign(label=tables["counts"]["label"].map(spelt_out))
    counts = counts.rename(columns={"label": "class", "train": "training", "val": "validation"})
    yield PaperTable("data", "Images of each class.", counts, counts)

    final = on_every_set("final").assign(images=lambda table: table["cases"].astype(int))
    of_all, caption = final["label"] == ALL_CLASSES, f"under the {rule}. {_INTERVALS}"
    overall = _wide(final[final["measure"].isin(_OVERALL)], ["set", "images"], _score)
    yield PaperTable("overall", f"The final model, {caption}", *overall)
    by_class = _wide(final[~of_all], ["set", "class", "images"], _score)
    yield PaperTable("classes", f"The final model by class, {caption}", *by_class)

    steps = on_every_set("steps").assign(against=lambda table: table["control"].fillna(""))
    caption = (
        f"Every step before the final one names the {MOST_PROBABLE}. In brackets: the change and "
        "its paired 95% interval; * marks one that is clear after Holm's correction."
    )
    overall = _wide(steps[steps["label"] == ALL_CLASSES], ["set", "step", "against"], _change)
    yield PaperTable("steps", f"What each step did. {caption}", *overall)
    recall = steps[steps["measure"] == "recall"].assign(measure=lambda table: table["step"])
    numbers, cells = _wide(recall, ["set", "class"], lambda row: figure(row.value, 3))
    caption = f"Sensitivity at each step. Those before the final one name the {MOST_PROBABLE}."
    yield PaperTable("steps_by_class", caption, numbers, cells)

    scores = tables["scores"].assign(arm=tables["scores"]["arm"].map(step_name))
    names = ["model", "variant", "arm"] if scores["variant"].any() else ["model", "arm"]
    members = _wide(scores.melt(names, _OVERALL, "measure"), names, _score)
    yield PaperTable("members", f"Each model on the {HOME}, naming its {MOST_PROBABLE}.", *members)
    if "malignancy" in tables:
        caption = f"Malignant against benign, at the threshold set on validation. {_INTERVALS}"
        found = _wide(tables["malignancy"].assign(set=HOME), ["set"], _score)
        yield PaperTable("malignancy", caption, *found)


def _wide(
    long: pd.DataFrame, names: list[str], printed: Callable[[pd.Series], Cell]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numbers and the printed cells, with a row for each value of the columns `names`."""
    suffixes = _WITH_CHANGE if "change" in long else _WITH_INTERVAL
    numbers, cells = [], []
    for key, rows in long.groupby(names, sort=False):
        numbers.append(dict(zip(names, key, strict=True)))
        cells.append(dict(numbers[-1]))
        for _, row in rows.iterrows():
            numbers[-1] |= {row.measure + end: row[c] for c, end in suffixes.items() if c in row}
            cells[-1][MEASURE_NAMES.get(row.measure, row.measure)] = printed(row)
    return pd.DataFrame(numbers), pd.DataFrame(cells).fillna("")


def _score(row: pd.Series) -> Cell:
    if pd.isna(row.get("low")):
        return figure(row.value, 3)
    return figure(row.value, 3), f"({figure(row.low, 3)} to {figure(row.high, 3)})"


def _change(row: pd.Series) -> Cell:
    if pd.isna(row.change):
        return figure(row.value, 3)
    interval = "" if pd.isna(row.low) else f"; {signed(row.low, 3)} to {signed(row.high, 3)}"
    mark = "*" if row.verdict in (HELPED, HURT) else ""
    return figure(row.value, 3), f"({signed(row.change, 3)}{interval}){mark}"
