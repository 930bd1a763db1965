import shutil

import pandas as pd

import lesionforge as interface
from tests.support import lesionforge, read_csv


def test_metadata_is_a_late_step_and_a_missing_value_gives_the_image_only_answer(
    run, drawn, tmp_path
):
    data = shutil.copytree(drawn, tmp_path / "data")
    labels = read_csv(data / "labels.csv")
    labels["Age"] = labels["label"].map({"drawn_mole": 25, "drawn_ragged": 70, "drawn_red": 50})
    labels.to_csv(data / "labels.csv", index=False)
    wrong = lesionforge("--out", run, "--data", data, "--set", "metadata.columns=sex")
    assert "metadata.columns names 'sex'" in wrong.err
    outcome = lesionforge("--out", run, "--data", data, "--set", "metadata.columns=age")
    assert (outcome.status, outcome.trained) == (0, set())
    auc = (
        read_csv(run / "tables/steps.csv")
        .query("measure == 'macro_auc'")
        .set_index("step")["value"]
    )
    assert auc["metadata"] > 0.95 > auc["final"]

    assert lesionforge("export", run, tmp_path / "model").status == 0
    model, photos = interface.load(tmp_path / "model"), sorted((data / "images").iterdir())[:3]
    table = pd.DataFrame({"file": [photo.name for photo in photos], "age": ["75", "", "30"]})
    table.to_csv(tmp_path / "t.csv", index=False)
    plain, informed = model.predict(photos), model.predict(photos, table=tmp_path / "t.csv")
    assert informed.iloc[1].equals(plain.iloc[1])
    change = informed["p_drawn_ragged"] - plain["p_drawn_ragged"]
    assert change[0] > 0 > change[2]
