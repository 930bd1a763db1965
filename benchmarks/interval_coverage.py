"""How often the 95% intervals hold the truth, and how wide they are, on simulated test sets."""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import norm

from lesionforge.ensemble.metrics import Floats, Labels, measure
from lesionforge.ensemble.scoring import Scorer

_LESIONS_FOR_THE_TRUTH = 200_000


@dataclass(frozen=True)
class Clinic:
    """Its lesions a class, and a model that finds each class with the given chance."""

    lesions: list[int]
    recalls: list[float]
    most_photos: int = 1

    def sample(self, rng: np.random.Generator, times: int = 1) -> tuple[Labels, Labels, Floats]:
        """Each photo's label, lesion and probabilities. Photos of a lesion mostly agree."""
        classes = np.repeat(np.arange(len(self.lesions)), np.array(self.lesions) * times)
        groups = np.repeat(
            np.arange(len(classes)), rng.integers(1, self.most_photos + 1, len(classes))
        )
        labels = classes[groups]
        of_lesions = rng.normal(size=(len(classes), len(self.lesions)))[groups]
        logits = 0.9**0.5 * of_lesions + 0.1**0.5 * rng.normal(size=of_lesions.shape)
        own = np.arange(len(labels)), labels
        lead = logits[own] + norm.ppf(self.recalls)[labels]
        logits[own] = -np.inf
        logits[own] = logits.max(1) + lead
        return labels, groups, softmax(logits, axis=1)

    def coverage(self, trials: int) -> pd.DataFrame:
        """For each measure, of the last class or overall: `covered`, and the mean `width`."""
        rng, names = np.random.default_rng(0), list(map(str, range(len(self.lesions))))
        labels, _, output = self.sample(rng, _LESIONS_FOR_THE_TRUTH // sum(self.lesions))
        true = {k: v.ravel()[-1] for k, v in measure(labels, output.argmax(1), output).items()}
        tables = []
        for _ in range(trials):
            labels, groups, output = self.sample(rng)
            tables.append(Scorer(names, labels, groups).with_intervals(output, output.argmax(1)))
        table = pd.concat(tables, ignore_index=True).dropna(subset="value")
        table = table[table["label"].isin(["", names[-1]])]
        table["covered"] = table["measure"].map(true).between(table["low"], table["high"])
        table["width"] = table["high"] - table["low"]
        return table.groupby("measure", sort=False)[["covered", "width"]].mean()


CLINICS = {
    **{
        f"{rare} rare, recall {recall}": Clinic([100, 30, rare], [0.9, 0.75, recall])
        for rare in (1, 3, 5, 10)
        for recall in (0.15, 0.5, 0.8, 0.95)
    },
    "5 rare, 1 to 4 photos": Clinic([100, 30, 5], [0.9, 0.75, 0.7], 4),
    "10 rare, 1 to 4 photos": Clinic([100, 30, 10], [0.9, 0.75, 0.85], 4),
    "two classes, 3 rare": Clinic([60, 3], [0.9, 0.7]),
    "three rare classes": Clinic([100, 3, 3, 3], [0.95, 0.7, 0.7, 0.7], 2),
    "subgroup of 10 lesions": Clinic([4, 3, 1, 1, 1], [0.9, 0.7, 0.7, 0.6, 0.6], 3),
    "7 classes of 1": Clinic([1] * 7, [0.6] * 7),
    "20 classes of 3": Clinic([3] * 20, [0.7] * 20),
    "like HAM10000": Clinic(
        [1080, 145, 123, 65, 46, 20, 15], [0.85, 0.72, 0.75, 0.85, 0.7, 0.95, 0.8], 2
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    table = pd.concat({name: clinic.coverage(trials) for name, clinic in CLINICS.items()})
    for column in table:
        print(f"\n{column}\n{table[column].unstack(sort=False).to_string(float_format='%.3f')}")


if __name__ == "__main__":
    main()
