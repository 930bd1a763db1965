"""Each arm, and each way of using generated images, against `resample` on validation."""

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import CONTROL
from lesionforge.ensemble.intervals import paired_effect, verdicts
from lesionforge.ensemble.metrics import Floats, mean_of_defined
from lesionforge.ensemble.scoring import Scorer
from lesionforge.pipeline.engine.frames import classes_of, group_numbers, label_numbers, read_frame
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.workers.interface import Workers

WAYS = {
    "share 10%": ["balance.gan_share=0.1"],
    "share 50%": ["balance.gan_share=0.5"],
    "hard half": ["gate.pick=hard"],
    "diverse half": ["gate.pick=diverse"],
    "early only": ["balance.gan_early_only=true"],
    "equal sharpness": ["compare.recipe.size={gan_size}"],
}


def arm_effects(run: Run, way: str = "") -> pd.DataFrame:
    """The rare classes are the smaller half. Each way is corrected for its own comparisons."""
    plan, path = run.plan(), run.cache.path
    train, val = (read_frame(path(plan.data.split[f"{part}.json"])) for part in ("train", "val"))
    classes = classes_of(train)
    sizes = np.bincount(label_numbers(train, classes))
    rare = sizes <= np.median(sizes)
    score = Scorer(classes, label_numbers(val, classes), group_numbers(val))

    def measures(arm: str) -> dict[str, Floats]:
        seeds = [
            score(np.load(path(t["val.npy"])))
            for m, t in plan.training.compared.items()
            if m.arm == arm
        ]
        auc, recall = (np.stack([seed[name] for seed in seeds]) for name in ("auc", "recall"))
        return {
            "macro AUC": mean_of_defined(auc),
            "rare-class AUC": mean_of_defined(auc[..., rare]),
            "rare-class recall": mean_of_defined(recall[..., rare]),
        }

    control, groups = measures(CONTROL), int(np.array(score.groups)[rare].sum())
    effects = {
        (arm, name): paired_effect(values - control[name], groups, counted="recall" in name)
        for arm in run.config.compare.arms
        if arm != CONTROL
        for name, values in measures(arm).items()
    }
    rows: dict[str, dict[str, str]] = {
        CONTROL: {name: f"{values[:, 0].mean():.3f}" for name, values in control.items()}
    }
    for ((arm, name), e), verdict in zip(
        effects.items(), verdicts([*effects.values()]), strict=True
    ):
        mark = f" {verdict}" if verdict in ("helped", "hurt") else ""
        rows.setdefault(arm, {})[name] = f"{e.change:+.3f} ({e.low:+.3f} to {e.high:+.3f}){mark}"
    return pd.DataFrame([{"arm": f"{arm} {way}".strip(), **row} for arm, row in rows.items()])


def effects_of_ways(run: Run, workers: Workers) -> list[pd.DataFrame]:
    tables = []
    for way, changes in WAYS.items():
        settings = [change.format(gan_size=run.config.gan.size) for change in changes]
        variant = Run.configure(run.folder.path, None, None, ["compare.arms=gan", *settings], {})
        try:
            variant.execute(workers, until="compare")
        finally:
            Run(run.folder, run.config).execute(workers, until="compare")  # puts the settings back
        table = arm_effects(variant, way)
        tables.append(
            table if variant.config.compare.recipe != run.config.compare.recipe else table[1:]
        )
    return tables
