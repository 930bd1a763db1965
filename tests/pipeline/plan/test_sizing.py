import pytest
import tomli_w

from lesionforge.pipeline.plan.sizing import for_data
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.resolve import resolve
from tests.pipeline.settings.test_settings import settings
from tests.support import lesionforge


def work(config):
    steps = config.train.recipe_for("convnext_tiny").steps
    return config.gan.total_kimg, config.compare.recipe.steps, steps


@pytest.mark.parametrize(("images", "factor"), [(70, 1 / 8), (2000, 0.5), (7018, 1), (280_000, 4)])
def test_a_presets_steps_follow_the_size_of_the_data(images, factor):
    config = settings(preset="full")
    assert work(for_data(config, images)) == pytest.approx(
        [factor * n for n in work(config)], abs=0.5
    )


def test_steps_that_the_user_names_stay_as_named():
    config = settings("train.recipe.steps=500", "gan.total_kimg=9", preset="cpu")
    assert work(for_data(config, 70)) == (9, 30, 500)


def test_small_data_has_settings_of_its_own_which_give_way_to_the_users():
    config = settings(preset="cpu")
    assert [work(for_data(config, images))[2] for images in (250, 251, 3500, 3501)] == [
        90,
        300,
        700,
        2000,
    ]
    assert for_data(config, 70).train.arms == ["bank"]
    own = settings("train.arms=gan", "train.recipe.batch=8", "gate.samples=99", preset="cpu")
    for config in (own, resolve(own.model_dump(mode="json"))):
        small = for_data(config, 70)
        recipe = small.train.recipe_for("mobilenetv3")
        assert (small.train.arms, small.gate.samples, recipe.batch, recipe.steps) == (
            ["gan"],
            99,
            8,
            60,
        )


def test_an_older_runs_settings_gain_nothing_from_todays_preset(tmp_path):
    saved = settings(preset="cpu").model_dump(
        mode="json", exclude={"small_data": True, "bank": {"hair"}}
    )
    (tmp_path / "config.toml").write_text(tomli_w.dumps(saved))
    for config in (resolve(saved), settings(file=tmp_path / "config.toml")):
        assert (config.small_data, config.bank.hair) == ({}, 0)


def test_a_run_scales_its_steps_once(run):
    outcome = lesionforge("--out", run, "--set", "fit_to_data=train")
    assert "0.125 times the preset's steps" in outcome.out
    assert {
        task.settings["recipe"].steps for task in Run.open(run).plan().training.trained.values()
    } == {1}
    assert "Nothing to do" in lesionforge("--config", run / "config.toml", "--out", run).out
