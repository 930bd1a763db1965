import pytest

from tests.support import TINY_CONFIG, lesionforge, read_csv


@pytest.mark.parametrize(
    ("trained", "options", "sources"),
    [
        ("chosen", [], {"real"}),
        ("chosen", ["--arm", "none"], {"real"}),
        ("bank", [], {"real", "bank"}),
    ],
)
def test_a_run_that_compares_no_arms_exports_its_images(drawn, tmp_path, trained, options, sources):
    settings = "--set", "compare.arms=[]", "--set", f"train.arms={trained}"
    run, folder = tmp_path / "run", tmp_path / "images"
    lesionforge("--data", drawn, "--config", TINY_CONFIG, "--out", run, *settings, "--until=bank")
    assert lesionforge("export", run, folder, "--images", *options).status == 0
    table, manifest = read_csv(folder / "images.csv"), read_csv(run / "manifest.csv")
    assert set(table["source"]) == sources
    assert set(table["parent"]) == set(manifest.query("split == 'train'")["image_id"])
