import numpy as np
import pytest

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.seeds import derive_seed
from lesionforge.gan.generator import load_generator, sample, save_generator
from lesionforge.gan.settings import GanSettings
from lesionforge.gan.training import train_gan
from lesionforge.nets.device import Compute
from lesionforge.nets.settings import Backbone
from tests.support import Interrupt, lesions, stop_at

IMAGES, LABELS = lesions({"drawn_mole": 30, "drawn_red": 10})


def train(score=lambda samples: 0.0, images=IMAGES, options=None, **changes):
    tiny = {"size": 32, "total_kimg": 0.048, "batch": 8, "width": 4, "code_size": 8, "snapshots": 3}
    frozen = Backbone(model="test_efficientnet", weights="random")
    settings = GanSettings(**tiny | changes, discriminator=frozen)
    return train_gan(settings, Selection.of(images), LABELS, score, Compute(), **options or {})


def test_it_learns_what_tells_the_classes_apart():
    images = np.where(LABELS[:, None, None, None] == 0, IMAGES, IMAGES[..., ::-1])
    samples = sample(train(images=images, total_kimg=1.2, snapshots=1).generator, 20, 0, Compute())
    red_over_blue = samples[..., 0].mean((2, 3)) - samples[..., 2].mean((2, 3))
    assert (red_over_blue[0] > 20).all()
    assert (red_over_blue[1] < -20).all()


def test_the_best_snapshot_is_kept_and_not_the_last():
    scores = iter([3.0, 1.0, 2.0])
    result = train(lambda samples: next(scores))
    again = sample(result.generator, 8, derive_seed("snapshot", 0), Compute())
    assert [np.array_equal(again, sheet) for sheet in result.sheets] == [False, True, False]


def test_a_resumed_gan_ends_where_an_unbroken_one_does():
    saved = {}
    with pytest.raises(Interrupt):
        train(np.std, options={"on_step": stop_at(3, saved)})
    resumed, unbroken = train(np.std, options={"saved": saved}), train(np.std)
    assert np.array_equal(resumed.sheets, unbroken.sheets)
    assert resumed.scores == unbroken.scores


@pytest.mark.parametrize("size", [32, 64, 128, 256])
def test_a_saved_generator_draws_the_same_samples_at_every_size(tmp_path, size):
    generator = train(size=size, total_kimg=0.002, batch=2, snapshots=1).generator
    save_generator(generator, ["a", "b"], tmp_path / "generator.safetensors")
    loaded, classes = load_generator(tmp_path / "generator.safetensors")
    few, more = sample(generator, 3, 0, Compute()), sample(loaded, 5, 0, Compute())
    assert (classes, few.shape) == (["a", "b"], (2, 3, size, size, 3))
    assert np.array_equal(few, more[:, :3])
