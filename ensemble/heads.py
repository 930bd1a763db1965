"""The classifiers that can sit on frozen features. One more entry makes one more kind of member."""

import importlib
from typing import Any, NamedTuple


class Head(NamedTuple):
    maker: str
    """By name, so that checking the settings imports nothing heavy."""
    options: dict[str, Any]
    form: str
    """Which of `head_forms.FORMS` stores it and predicts."""


HEADS = {
    "svm": Head("sklearn.svm.SVC", {"C": 3.0, "cache_size": 500}, "kernel"),
    "tree": Head("sklearn.tree.DecisionTreeClassifier", {"min_samples_leaf": 10}, "tree"),
    "bayes": Head("sklearn.naive_bayes.GaussianNB", {}, "normal"),
    "knn": Head(
        "sklearn.neighbors.KNeighborsClassifier",
        {"n_neighbors": 15, "algorithm": "brute"},
        "neighbours",
    ),
    "logistic": Head(
        "sklearn.linear_model.LogisticRegression", {"alpha": 100, "max_iter": 500}, "linear"
    ),
}


def new_head(name: str, seed: int, images: int) -> Any:
    path, options = HEADS[name].maker, HEADS[name].options
    module, _, maker = path.rpartition(".")
    head = getattr(importlib.import_module(module), maker)(**options)
    fitting = {"random_state": seed, "n_neighbors": min(options.get("n_neighbors", 1), images)}
    return head.set_params(**{k: v for k, v in fitting.items() if k in head.get_params()})
