"""The classifiers that can sit on frozen features. One more entry makes one more kind of member."""

import importlib
from typing import Any

HEADS: dict[str, tuple[str, dict[str, Any]]] = {
    "svm": ("sklearn.svm.SVC", {"C": 3.0, "cache_size": 500}),
    "tree": ("sklearn.tree.DecisionTreeClassifier", {"min_samples_leaf": 10}),
    "bayes": ("sklearn.naive_bayes.GaussianNB", {}),
    "knn": ("sklearn.neighbors.KNeighborsClassifier", {"n_neighbors": 15, "algorithm": "brute"}),
    "logistic": ("sklearn.linear_model.LogisticRegression", {"C": 0.01, "max_iter": 500}),
}
"""By name, so that checking the settings imports nothing heavy."""

STORED_TYPES = ["sklearn.tree._tree.Tree"]
"""What a fitted head may hold beyond the types that skops trusts."""


def new_head(name: str, seed: int, images: int) -> Any:
    path, options = HEADS[name]
    module, _, kind = path.rpartition(".")
    head = getattr(importlib.import_module(module), kind)(**options)
    fitting = {"random_state": seed, "n_neighbors": min(options.get("n_neighbors", 1), images)}
    return head.set_params(**{k: v for k, v in fitting.items() if k in head.get_params()})
