import shutil

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression

import lesionforge as interface
from lesionforge.ensemble.label_errors import suspects
from tests.support import lesionforge, read_csv


def test_wrong_labels_come_first_with_their_true_class():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [200, 60, 40])
    features = rng.normal(size=(300, 200)) + 0.6 * rng.normal(size=(3, 200))[truth]
    wrong, labels = [3, 50, 210, 290], truth.copy()
    labels[wrong] = [1, 2, 0, 1]
    table = pd.DataFrame(
        {"label": np.array(list("abc"))[labels], "group": range(300), "row": range(300)}
    )
    worst = suspects(features, table).nlargest(4, "score").sort_index()
    assert (worst.index.tolist(), "".join(worst["suggested"])) == (wrong, "aabc")


def test_features_that_move_together_are_fitted_in_few_steps(monkeypatch):
    fitted, fit = [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda *given: fitted.append(fit(*given)))
    rng, labels = np.random.default_rng(0), np.arange(3000) % 50
    causes = rng.normal(size=(3000, 40)) + rng.normal(size=(50, 40))[labels]
    features = (causes / np.arange(1, 41)) @ rng.normal(size=(40, 2000))
    table = pd.DataFrame({"label": labels, "group": range(3000), "row": range(3000)})
    table.loc[0, "label"] = 1
    assert suspects(features, table)["score"].idxmax() == 0
    assert max(judge.n_iter_[0] for judge in fitted) < 40


def test_an_audit_needs_only_the_split_and_puts_conflicting_copies_first(run, drawn, tmp_path):
    data = shutil.copytree(drawn, tmp_path / "data")
    labels = read_csv(data / "labels.csv")
    original = labels.query("label == 'drawn_ragged'")["image_id"].iloc[0]
    Image.open(data / f"images/{original}.jpg").rotate(90).save(data / "images/twin.png")
    labels.loc[len(labels)] = "twin", "drawn_mole", "another lesion"
    labels.to_csv(data / "labels.csv", index=False)
    assert lesionforge("--out", run, "--data", data, "--until", "split").status == 0
    before = (run / "manifest.csv").read_bytes()
    table = interface.audit(run)
    assert ",".join(table) == "image_id,label,suggested,score"
    assert dict(table[["image_id", "suggested"]][:2].to_numpy()) == {
        original: "drawn_mole",
        "twin": "drawn_ragged",
    }
    assert table["score"].is_monotonic_decreasing
    assert not set(table["image_id"][2:]) & set(
        read_csv(run / "manifest.csv").query("split == 'test'")["image_id"]
    )
    assert (run / "manifest.csv").read_bytes() == before

    (run / "audit.csv").write_text("my notes")
    assert lesionforge("audit", run).started == {}
    assert (run / "audit.edited-1.csv").read_text() == "my notes"
