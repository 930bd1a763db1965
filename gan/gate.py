"""Scores and verdicts for generated images: for each sample, then for each class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.seeds import derive_rng
from lesionforge.data.splitting.originals import originals_of
from lesionforge.gan.copies import fingerprints, nearest
from lesionforge.gan.judge import Judge, RealImages
from lesionforge.gan.quality import coverage, kid, spread_out_order, variety
from lesionforge.gan.settings import GateSettings
from lesionforge.nets.device import Compute
from lesionforge.nets.features import Features

COPY, UNREALISTIC, WRONG_CLASS = "copy", "unrealistic", "wrong class"

# The share of unseen real images that each check is set to reject.
_COPY_QUANTILE, _REALISM_QUANTILE, _CLASS_QUANTILE = 0.03, 0.02, 0.2
_TEXTURE_CLASS_QUANTILE = 0.13  # the better judge can afford to let more pass
_MIN_COPY_LIMIT = 0.5  # for data whose groups hide repeated pictures
_MIN_GROUPS = 6
_MIN_LEAD = 0.5
_HALVINGS = 20


def run_gate(
    generated: Selection,
    labels: NDArray[np.intp],
    real: RealImages,
    classes: Sequence[str],
    settings: GateSettings,
    compute: Compute,
    threads: int = 1,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each sample, and one for each class. `real` is what the generator learnt from."""
    size = generated.take(slice(1)).pixels().shape[1]
    judge = Judge(real, settings.judge, settings.reference, size, compute, settings.by_texture)
    reference, features = judge.reference, judge.features(generated)
    of_real, of_samples = judge.of_real(), judge.of_samples(features, labels)

    training, held_out, drawn = map(fingerprints, (real.images, reference.images, generated))
    _, real_gap, _ = nearest(held_out, training, reference.groups, real.groups)
    nearest_row, gap, orientation = nearest(drawn, training)
    copy_limit = max(_MIN_COPY_LIMIT, float(np.quantile(np.nan_to_num(real_gap), _COPY_QUANTILE)))
    if settings.align_copies:
        original = originals_of(generated, real.images, threads)
        nearest_row = np.where(original >= 0, original, nearest_row)
        # One that the first check found is shown turned to match.
        orientation = np.where((original >= 0) & (gap >= copy_limit), 0, orientation)
        gap = np.where(original >= 0, 0, gap)
    flat = drawn.std((1, 2, 3)).numpy() < np.quantile(held_out.std((1, 2, 3)).numpy(), 0.01) / 2

    scores = pd.DataFrame(
        {
            "class_probability": of_samples.class_probability,
            "realism": 0.0,
            "copy_distance": gap / copy_limit,
            "nearest": nearest_row,
            "orientation": orientation,
            "problem": "",
            "spread_rank": 0,
        }
    )
    class_quantile = _TEXTURE_CLASS_QUANTILE if settings.by_texture else _CLASS_QUANTILE
    verdicts = []
    for label in np.unique(labels).tolist():  # images from elsewhere may lack a class
        ours, theirs = labels == label, reference.labels == label
        stranger = of_real.strangeness[theirs] >= of_samples.strangeness[ours, None]
        realism = np.where(flat[ours], 0, stranger.mean(1))
        class_limit = np.quantile(of_real.class_probability[theirs], class_quantile)
        failures = [
            flat[ours],
            gap[ours] < copy_limit,
            realism < _REALISM_QUANTILE,
            of_samples.class_probability[ours] < min(class_limit, 0.5),
        ]
        problems = np.select(failures, [UNREALISTIC, COPY, UNREALISTIC, WRONG_CLASS], "")
        scores.loc[ours, "realism"] = realism
        scores.loc[ours, "problem"] = problems
        scores.loc[ours, "spread_rank"] = np.argsort(spread_out_order(features[ours]))
        row = {
            "label": classes[label],
            "samples": int(ours.sum()),
            "real_groups": len(set(reference.groups[theirs])),
            "passed": (problems == "").mean(),
            "copies": (problems == COPY).mean(),
            **_recognition(of_samples.named, labels, label),
            **_recognition(of_real.named, reference.labels, label, prefix="real_"),
            **_resemblance(features[ours], judge.real_features[theirs], reference.groups[theirs]),
        }
        reasons = _objections(pd.Series(row), settings)
        reason = (
            " ".join(reasons) or "It passes the checks for copies, variety, coverage and class."
        )
        verdicts.append(row | {"verdict": "reject" if reasons else "keep", "reason": reason})
    return scores, pd.DataFrame(verdicts)


def _recognition(
    named: NDArray[np.intp], labels: NDArray[np.intp], label: int, prefix: str = ""
) -> dict[str, float]:
    """How often the judge names `label`: for that class, and on average for the others."""
    rates = pd.Series(named == label).groupby(labels).mean()
    return {f"{prefix}agreement": rates[label], f"{prefix}confusion": rates.drop(label).mean()}


def _resemblance(samples: Features, real: Features, groups: NDArray[np.intp]) -> dict[str, float]:
    """Samples against half of the real groups, beside the other half at the same size."""
    rng, names, rows = derive_rng("halves"), np.unique(groups), []
    for _ in range(_HALVINGS if len(names) >= _MIN_GROUPS and len(samples) > 1 else 0):
        chosen = np.isin(groups, rng.permutation(names)[: len(names) // 2])
        count = min(chosen.sum(), (~chosen).sum(), len(samples), 100)
        base, other, drawn = (
            part[rng.permutation(len(part))[:count]]
            for part in (real[chosen], real[~chosen], samples)
        )
        rows.append(
            [kid(base, drawn), kid(base, other), coverage(base, drawn), coverage(base, other)]
        )
    table = np.array(rows or [[np.nan] * 4])
    return {
        "kid": table[:, 0].mean(),
        "kid_floor": np.quantile(np.abs(table[:, 1]), 0.95),
        "coverage": table[:, 2].mean(),
        "real_coverage": table[:, 3].mean(),
        "variety": variety(samples) / max(variety(real), 1e-9),
    }


def _objections(row: pd.Series, settings: GateSettings) -> list[str]:
    if row.real_groups < _MIN_GROUPS:
        return [f"{row.real_groups} real lesions are too few to judge samples by."]
    checks = {
        f"{row.copies:.0%} of the samples are copies of training images.": (
            row.copies > settings.max_copies
        ),
        f"The samples are too alike: they vary {row.variety:.0%} as much as real images.": (
            row.variety < settings.min_variety
        ),
        f"The judge sees this class in {row.agreement:.0%} of its samples and {row.confusion:.0%} "
        f"of the others; for real images, {row.real_agreement:.0%} and {row.real_confusion:.0%}.": (
            row.agreement - row.confusion < _MIN_LEAD * (row.real_agreement - row.real_confusion)
        ),
        f"The samples resemble {row.coverage:.0%} of the real images, where other real images "
        f"resemble {row.real_coverage:.0%}.": (
            row.coverage < settings.min_coverage * row.real_coverage
        ),
        f"Only {row.passed:.0%} of the samples pass their own checks.": (
            row.passed < settings.min_kept
        ),
    }
    return [reason for reason, failed in checks.items() if failed]
