import numpy as np
from PIL import Image

import lesionforge as interface
from tests.pipeline.commands.test_distil import top_of
from tests.pipeline.review.test_review import decide, samples
from tests.support import cached, lesionforge


def test_samples_are_the_kept_ones_and_the_folder_can_be_imported(run, tmp_path):
    chosen = samples(run).query("label == 'drawn_red'").index[:5]
    decide(run, *(f"sample,{name},keep" for name in chosen), "class,drawn_red,reject")
    table = interface.sample(run, tmp_path / "out", label="drawn_red")
    assert table["image_id"].tolist() == chosen.tolist()
    pool = np.load(cached(run)["draw samples"].folder / "images.npy")
    first = np.asarray(Image.open(tmp_path / "out" / table["path"][0]))
    assert np.array_equal(first, pool[samples(run).index.get_loc(chosen[0])])
    assert (tmp_path / "out/contact_sheet.png").exists()
    again = lesionforge(
        "--out", run, "--synthetic", f"again={tmp_path / 'out'}", "--until", "split"
    )
    assert "again has 5 usable images" in again.out


def test_asking_for_more_draws_more_and_makes_nothing_stale(run, tmp_path):
    chosen = samples(run).groupby("label").head(10).index
    decide(run, *(f"sample,{name},keep" for name in chosen[1:]), f"sample,{chosen[0]},reject")
    assert lesionforge("--out", run).status == 0
    before = top_of(run)
    outcome = lesionforge("sample", run, tmp_path / "out", "--count", 50)
    assert [name.split(", ")[1] for name in outcome.started] == [
        "draw samples",
        "judge samples",
        "keep samples",
    ]
    written = {path.stem for path in (tmp_path / "out").glob("*/*.png")}
    assert written & set(chosen) == set(chosen[1:])
    assert top_of(run) == before
    assert "Nothing to do" in lesionforge("--out", run).out


def test_a_class_without_kept_samples_and_an_unknown_source_are_explained(run, tmp_path):
    decide(run, "class,drawn_red,reject")
    assert (
        "kept no such sample"
        in lesionforge("sample", run, tmp_path / "a", "--class", "drawn_red").err
    )
    assert "are 'gan', not 'x'" in lesionforge("sample", run, tmp_path / "a", "--source", "x").err
    assert not (tmp_path / "a").exists()
