"""What a finished run said of its test images, and which of them two runs can be compared on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.splitting.groups import join_copies
from lesionforge.data.splitting.near_duplicates import Hashes
from lesionforge.ensemble.calibration import average
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.metrics import Floats
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.report.member_results import grouped, read_deciders
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.runs.side_work import require_done

_MOST_DIFFERING_BITS = 0.25  # the hashes of two pictures differ in about half of theirs


@dataclass(frozen=True)
class Tested:
    cases: pd.DataFrame
    """`image_id`, `label`, `group`, `digest`, and whether the run has `seen` that group."""
    hashes: Hashes
    decider: Decider
    repeats: list[Floats]
    """The ensemble's mean, for each seed and fold."""

    @classmethod
    def of(cls, run: Run) -> Tested:
        plan, path = run.plan(), run.cache.path
        require_done(run, plan.results.ensemble)
        cases, images = (read_frame(path(plan.data.split[f"{n}.json"])) for n in ("test", "usable"))
        members = plan.results.final_members
        repeats = grouped(list(members), lambda member: (member.seed, member.fold)).values()
        return cls(
            cases.assign(seen=cases["group"].isin(images["group"][images["split"] != "test"])),
            np.load(path(plan.data.copies["hashes.npy"]))[cases["row"]],
            read_deciders(path(plan.results.ensemble["deciders.json"]))[plan.training.final_arm],
            [average([np.load(path(members[m]["test.npy"])) for m in own]) for own in repeats],
        )


def shared_cases(first: Tested, second: Tested) -> tuple[pd.DataFrame, list[str]]:
    """`label`, `group` and each run's `position_a` or `position_b`; and what was left out."""
    if differing := set(first.decider.classes) ^ set(second.decider.classes):
        raise UserError(
            f"Only one of the runs has the class {examples(sorted(differing))}, so their scores "
            "mean different things. Give both the same classes."
        )
    tables = [run.cases.assign(position=range(len(run.cases))) for run in (first, second)]
    both = pd.merge(*tables, on="image_id", suffixes=("_a", "_b"))
    bits = np.unpackbits(
        (first.hashes[both["position_a"]] ^ second.hashes[both["position_b"]]).view(np.uint8),
        axis=1,
    )
    problems = {
        "another picture has the same id": bits.mean(1) > _MOST_DIFFERING_BITS,
        "the runs give it different labels": both["label_a"] != both["label_b"],
        "a run has seen its patient or lesion": both["seen_a"] | both["seen_b"],
    }
    reasons = pd.Series(np.select(list(problems.values()), list(problems), ""))
    notes = [
        f"Left out, since {why}: {count:,}." for why, count in reasons.value_counts().items() if why
    ]
    both = both[reasons == ""].reset_index(drop=True)
    if both["label_a"].nunique() < 2:
        raise UserError(
            " ".join(
                [f"The runs share {len(both):,} test images, too few to compare them on.", *notes]
            )
            + " Give one run's manifest.csv to the other as --split-file."
        )
    # Two images count as one case if either run groups them.
    rows = both.index.to_series()
    links = pd.DataFrame(
        {"first": rows.groupby(both["group_b"]).transform("first"), "second": rows}
    )
    return both.assign(
        label=both["label_a"], group=join_copies(both["group_a"], rows, links)
    ), notes
