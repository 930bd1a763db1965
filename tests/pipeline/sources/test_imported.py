import shutil

import numpy as np
import pytest
from PIL import Image

from lesionforge.data.sources.drawn import draw_data_set
from lesionforge.pipeline.engine.frames import read_frame
from tests.pipeline.stages.test_outside import draw
from tests.support import COUNTS, TINY_CONFIG, cached, lesionforge, read_csv

LOOKS = {look: look for look in COUNTS}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """A run with generated images, among which is a cropped, turned copy from each part."""
    top = tmp_path_factory.mktemp("imported")
    data, run, theirs = top / "data", top / "run", draw(top / "theirs", LOOKS)
    draw_data_set(data, COUNTS, size=96)
    start = "--data", data, "--config", TINY_CONFIG, "--out", run, "--set", "image_size=96"
    assert lesionforge(*start, "--set", "compare.arms=resample", "--until", "split").status == 0
    for path in theirs.rglob("*.png"):
        Image.open(path).resize((96, 96)).save(path)
    for row in (
        read_csv(run / "manifest.csv")
        .query("label == 'drawn_ragged'")
        .groupby("split")
        .head(1)
        .itertuples()
    ):
        copy = (
            Image.open(data / row.path).rotate(25, Image.Resampling.BICUBIC).crop((12, 12, 84, 84))
        )
        copy.resize((96, 96)).save(theirs / row.label / f"from_{row.split}.png")
    (theirs / "drawn_red/broken.png").write_text("no picture")
    outcome = lesionforge("--out", run, "--synthetic", f"theirs={theirs}")
    assert (outcome.status, outcome.err) == (0, "")
    return run


def samples(run):
    return read_csv(run / "synthetic/theirs/tables/gate_samples.csv").set_index("file")


def test_copies_of_every_part_are_rejected_and_the_report_says_what_that_means(imported):
    copies = samples(imported).dropna(subset="copy_of")
    assert copies["copy_of"].to_dict() == {
        f"drawn_ragged/from_{part}.png": part for part in ("train", "val", "test")
    }
    assert not copies["kept"].any()
    parts = read_csv(imported / "manifest.csv").set_index("image_id")["split"]
    assert parts[copies["nearest_image_id"]].tolist() == copies["copy_of"].tolist()
    assert "The scores of the arm theirs are optimistic" in (imported / "report.html").read_text()
    assert read_csv(imported / "tables/arm_choice.csv").set_index("arm")["flagged"]["theirs"]
    assert read_csv(imported / "synthetic/theirs/excluded.csv")["path"].tolist() == [
        "drawn_red/broken.png"
    ]


def test_a_review_can_keep_any_sample_but_a_copy_of_a_held_out_image(imported, tmp_path):
    run = shutil.copytree(imported, tmp_path / "run")
    rows = [f"synthetic_theirs,sample,{name},keep\n" for name in samples(run)["image_id"]]
    (tmp_path / "all.csv").write_text("generator,scope,name,decision\n" + "".join(rows))
    assert lesionforge("review", run, "--apply", tmp_path / "all.csv").status == 0
    assert set(samples(run).query("not kept")["copy_of"].fillna("")) == {"val", "test"}
    assert lesionforge("--out", run, "--set", "train.arms=theirs").status == 0

    table = read_frame(cached(run)["training set theirs"].folder / "training_set.json")
    assert (table["source"] == "theirs").sum() == len(rows) - 2
    assert len(read_csv(run / "manifest.csv")) == sum(COUNTS.values())
    assert lesionforge("export", run, tmp_path / "model").status == 0
    assert "its generator has seen held-out images" in (tmp_path / "model/README.md").read_text()
    assert lesionforge("sample", run, tmp_path / "out", "--source", "theirs").status == 0
    assert len(list((tmp_path / "out").glob("*/*.png"))) == len(rows) - 2


def test_images_of_one_class_alone_make_an_arm_that_is_flagged(run, tmp_path):
    folder = draw(tmp_path / "one", {"Drawn Red": "drawn_red"})
    assert lesionforge("--out", run, "--synthetic", f"one={folder}", "--until", "gate").status == 0
    ids = read_csv(run / "synthetic/one/tables/gate_samples.csv")["image_id"]
    rows = "".join(f"synthetic_one,sample,{name},keep\n" for name in ids)
    (tmp_path / "all.csv").write_text(f"generator,scope,name,decision\n{rows}")
    assert lesionforge("review", run, "--apply", tmp_path / "all.csv").status == 0
    assert lesionforge("--out", run).trained == {"compare test_resnet, one, seed 0"}
    shares = read_csv(run / "tables/balance.csv").query("arm == 'one'")["one_share"]
    assert np.sign(shares).tolist() == [0, 0, 1]
    assert read_csv(run / "tables/arm_choice.csv").set_index("arm")["flagged"]["one"]
    assert lesionforge("--out", run, "--set", "synthetic.one=''").trained == set()
    assert not (run / "synthetic/one/review.html").exists()


@pytest.mark.parametrize(
    ("name", "looks", "message"),
    [
        ("new", {"scar": "drawn_red"}, "'scar/scar0.png' lies in no class's folder"),
        ("new", {}, "It holds 0 images"),
        ("Bank", LOOKS, "names a step of the report"),
        ("../up", LOOKS, "letters, digits"),
    ],
)
def test_a_mistake_is_named_and_not_remembered(run, tmp_path, name, looks, message):
    (tmp_path / "folder").mkdir()
    outcome = lesionforge("--out", run, "--synthetic", f"{name}={draw(tmp_path / 'folder', looks)}")
    assert (outcome.status, message in outcome.err, outcome.trained) == (2, True, set())
    assert "Nothing to do" in lesionforge("--out", run).out
