import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lesionforge.pipeline.engine.frames import read_frame
from tests.support import cached, read_csv


def test_the_choice_reports_each_arm_on_changed_validation_images(finished):
    entries = cached(finished)
    val = read_frame(entries["split"].folder / "val.json")
    real = np.load(entries["decode images"].folder / "images.npy")[val["row"]].astype(float)
    changed = np.load(entries["other cameras"].folder / "images.npy")
    assert (np.abs(changed - real).mean((1, 2, 3)) > 0.5).all()

    task = entries["other cameras for compare test_resnet, bank, seed 0"]
    auc = roc_auc_score(val["label"], np.load(task.folder / "outputs.npy"), multi_class="ovr")
    choice = read_csv(finished / "tables/arm_choice.csv").set_index("arm")
    assert choice["other_cameras_macro_auc"]["bank"] == pytest.approx(auc, abs=1e-4)
    assert "Under changes of camera" in (finished / "report.html").read_text()
