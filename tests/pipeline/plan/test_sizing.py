import pytest

from lesionforge.pipeline.plan.sizing import for_data
from lesionforge.pipeline.runs.run import Run
from tests.pipeline.settings.test_settings import settings
from tests.support import lesionforge


def work(config):
    steps = config.train.recipe_for("convnext_tiny").steps
    return config.gan.total_kimg, config.compare.recipe.steps, steps


@pytest.mark.parametrize(("images", "factor"), [(70, 1 / 8), (2000, 0.5), (7018, 1), (280_000, 4)])
def test_a_presets_steps_follow_the_size_of_the_data(images, factor):
    config = settings(preset="cpu")
    assert work(for_data(config, images)) == tuple(factor * count for count in work(config))


def test_steps_that_the_user_names_stay_as_named():
    config = settings("train.recipe.steps=500", "gan.total_kimg=9", preset="cpu")
    assert work(for_data(config, 70)) == (9, 50, 500)


def test_a_run_scales_its_steps_once(run):
    outcome = lesionforge("--out", run, "--set", "fit_to_data=train")
    assert "0.125 times the preset's steps" in outcome.out
    assert {
        task.settings["recipe"].steps for task in Run.open(run).plan().training.trained.values()
    } == {1}
    assert "Nothing to do" in lesionforge("--config", run / "config.toml", "--out", run).out
