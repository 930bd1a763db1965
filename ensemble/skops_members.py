"""The arrays of a member that export format 1 stored as a scikit-learn pipeline, with skops.

The archive is read as data. No object is rebuilt, so the installed scikit-learn does not matter.
"""

import io
import json
import zipfile
from types import SimpleNamespace
from typing import Any

import numpy as np

from lesionforge.data.errors import UserError
from lesionforge.ensemble.head_forms import Form, Kernel, Linear, Neighbours, Normal, Tree


def read_pipeline(stored: bytes) -> tuple[Any, Any, Form]:
    """The attributes of the scaler and of the principal components, and the head."""
    with zipfile.ZipFile(io.BytesIO(stored)) as archive:
        pipeline = _read(json.loads(archive.read("schema.json")), archive)
    scaler, axes, head = (step for _, step in pipeline.steps)
    return scaler, axes, _form_of(head)


def _read(node: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    content = node.get("content", {})
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(content)
        case "NdArrayNode" if "file" in node:
            return np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)
        case "ListNode" | "TupleNode":
            return [_read(item, archive) for item in content]
        case "DictNode":
            return {key: _read(item, archive) for key, item in content.items()}
        case "ObjectNode" | "TreeNode" if content:
            return SimpleNamespace(**_read(content, archive), class_name=node["__class__"])
    return None  # no head predicts with anything else


def _form_of(head: Any) -> Form:
    match head.class_name:
        case "SVC":
            arrays = head.support_vectors_, head._n_support, head.dual_coef_, head.intercept_
            return Kernel(*arrays, np.array(head._gamma))
        case "DecisionTreeClassifier":
            nodes = head.tree_.nodes
            children = nodes["left_child"], nodes["right_child"]
            return Tree(*children, nodes["feature"], nodes["threshold"], head.tree_.values[:, 0])
        case "GaussianNB":
            return Normal(head.theta_, head.var_, head.class_prior_)
        case "KNeighborsClassifier":
            return Neighbours(head._fit_X, head._y, np.array(head.n_neighbors))
        case "LogisticRegression" | "LinearDiscriminantAnalysis":
            return Linear(head.coef_, head.intercept_)
    raise UserError(
        f"A stored member is a {head.class_name}, which cannot be read. Train it again."
    )
