import json
import re

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

from lesionforge.data.sources.drawn import draw_lesion
from lesionforge.pipeline.commands.output_folders import safe_names
from tests.support import TINY_CONFIG, cached, lesionforge, read_csv


def test_the_headline_is_that_of_the_predictions(finished):
    test = read_csv(finished / "predictions.csv").query("split == 'test'")
    reported = json.loads((finished / "metrics.json").read_text())
    pair = test["label"], test["predicted"]
    assert reported["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert reported["macro_f1"] == pytest.approx(metrics.f1_score(*pair, average="macro"))
    assert f"{reported['balanced_accuracy']:.3f}" in (finished / "report.html").read_text()


def test_each_step_shows_its_change_from_its_control(finished):
    steps = read_csv(finished / "tables/steps.csv").query(
        "label == 'drawn_mole' and measure == 'recall'"
    )
    steps = steps.set_index("step")
    assert steps["control"].fillna("").to_dict() == {
        "unbalanced": "",
        "resample": "unbalanced",
        **dict.fromkeys(["bank", "gan", "bank+gan", "backbones"], "resample"),
        "ensemble": "backbones",
        "final": "ensemble",
    }
    expected = steps["value"] - steps["control"].map(steps["value"])
    assert steps["change"].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5, nan_ok=True)
    assert set(steps["verdict"].dropna()) == {"not tested"}
    labels = read_csv(finished / "predictions.csv").query("split == 'test'")["label"]
    output = np.load(cached(finished)["compare test_resnet, none, seed 0"].folder / "test.npy")
    recall = (output.argmax(1)[labels == "drawn_mole"] == 0).mean()
    assert steps["value"]["unbalanced"] == pytest.approx(recall)


def test_the_top_names_the_data_the_run_and_the_date(finished):
    top = re.sub("<[^>]+>", "", (finished / "report.html").read_text().split("<h1>")[1])[:200]
    assert re.search(r"Data: data · Run: run · Date: \d{4}-\d\d-\d\d", top)


def test_the_members_table_holds_the_value_that_the_chart_of_costs_shows(finished):
    charted = read_csv(finished / "tables/models.csv").query("stage == 'train'")
    table = read_csv(finished / "tables/contributions.csv").query("measure == 'balanced_accuracy'")
    assert table["most_probable"].tolist() == pytest.approx(charted["balanced_accuracy"].tolist())


@pytest.mark.parametrize("page", ["report.html", "review.html"])
def test_pages_load_nothing_from_outside(finished, page):
    links = re.findall(r'(?:src|href)="([^"]*)', (finished / page).read_text())
    assert links
    assert all(link.startswith(("data:", "#")) for link in links)


def test_every_listed_arm_and_seed_joins_an_ensemble(run):
    assert (
        lesionforge("--out", run, "--set", "train.arms=none,chosen", "--set", "seeds=0,1").status
        == 0
    )
    table = read_csv(run / "tables/ensembles.csv").query("output == 'plain mean'")
    assert table[["arm", "members"]].to_numpy().tolist() == [["none", 4], ["resample", 4]]
    assert "all repeats" in set(read_csv(run / "tables/steps.csv")["step"])


@pytest.mark.charts
def test_a_run_with_the_control_alone_needs_no_bank_and_no_gan(run):
    assert lesionforge("--out", run, "--set", "compare.arms=resample").status == 0
    assert set(read_csv(run / "tables/steps.csv")["step"]) == {
        "resample",
        "backbones",
        "ensemble",
        "final",
    }
    assert not (run / "review.html").exists()
    assert (
        "no arm bank"
        in lesionforge("export", run, run.parent / "out", "--images", "--arm", "bank").err
    )


def test_a_run_without_a_comparison_trains_on_the_control(run, finished):
    outcome = lesionforge("--out", run, "--set", "compare.arms=[]")
    assert (outcome.status, outcome.trained) == (0, set())
    assert set(read_csv(run / "tables/steps.csv")["step"]) == {"backbones", "ensemble", "final"}
    assert (run / "predictions.csv").read_text() == (finished / "predictions.csv").read_text()


@pytest.mark.charts
def test_odd_class_names_and_a_class_of_one_run_to_the_end(tmp_path):
    classes = {"<script>alert(1)": 14, "=SUM(1)": 14, '$a_$ "b"': 1}
    for number, (name, count) in enumerate(classes.items()):
        (tmp_path / "data" / name).mkdir(parents=True)
        for seed in range(count):
            picture = Image.fromarray(draw_lesion("drawn_mole", 100 * number + seed, size=32))
            picture.save(tmp_path / "data" / name / f"@{seed}.png")
    run = tmp_path / "run"
    outcome = lesionforge("--data", tmp_path / "data", "--config", TINY_CONFIG, "--out", run)
    assert outcome.status == 0
    report = (run / "report.html").read_text()
    assert "may be optimistic" in outcome.out
    assert "may be optimistic" in report
    assert "<script>alert" not in report + (run / "review.html").read_text()
    for file in [run / "manifest.csv", run / "predictions.csv", *run.glob("tables/*.csv")]:
        assert not re.search(r'(^|,)"?[=@]', file.read_text(), re.MULTILINE), file
    final = read_csv(run / "tables/final.csv")
    assert (
        final["value"][(final["label"] == '$a_$ "b"') & (final["measure"] == "recall")].isna().all()
    )

    assert lesionforge("export", run, tmp_path / "out", "--images").status == 0
    assert len([path for path in (tmp_path / "out").iterdir() if path.is_dir()]) == 3


def test_exported_images_are_the_balanced_set(run, drawn, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "mine.txt").touch()
    assert "already holds files" in lesionforge("export", run, tmp_path / "taken", "--images").err
    out = tmp_path / "out"
    assert lesionforge("export", run, out, "--images", "--arm", "bank").status == 0

    table, manifest = (
        read_csv(out / "images.csv"),
        read_csv(run / "manifest.csv").set_index("image_id"),
    )
    assert list(table) == ["path", "label", "source", "parent"]
    assert sorted(table["path"]) == sorted(
        p.relative_to(out).as_posix() for p in out.rglob("*.png")
    )
    assert table["label"].value_counts().nunique() == 1
    assert (table["path"].str.split("/").str[0] == table["label"]).all()
    assert set(table["parent"]) == set(manifest.index[manifest["split"] == "train"])
    assert (table["parent"].map(manifest["label"]) == table["label"]).all()
    real = table[table["source"] == "real"].iloc[-1]
    original = Image.open(drawn / manifest["path"][real.parent]).resize(
        (32, 32), Image.Resampling.HAMMING
    )
    assert np.array_equal(Image.open(out / real.path), original)


def test_file_names_are_safe_and_distinct():
    names = safe_names(["../x", "a/b", "a:b", "A_B", "..", "con", "nævus"])
    assert len({name.casefold() for name in names.values()}) == 7
    assert all(re.fullmatch(r"\w[\w~]*", name) for name in names.values())
    assert (names["nævus"], names["con"]) == ("nævus", "_con")


@pytest.mark.charts
def test_the_mean_of_some_backbones_is_a_step_if_all_of_them_are_trained(run):
    means = 'train.means={one = ["second"], other = ["first", "vgg16"]}'
    assert lesionforge("--out", run, "--set", means).trained == set()
    steps = read_csv(run / "tables/steps.csv").query("measure == 'macro_auc'").set_index("step")
    assert steps.index[-4:].tolist() == ["backbones", "mean of one", "ensemble", "final"]
    alone = read_csv(run / "tables/models.csv").query("backbone == 'second'")["macro_auc"].item()
    assert steps["value"]["mean of one"] == pytest.approx(alone)
