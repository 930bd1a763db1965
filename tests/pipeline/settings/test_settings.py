import pytest

from lesionforge.data.errors import UserError
from lesionforge.pipeline.settings.resolve import PRESETS, resolve
from tests.nets.gpus import mock_gpus


def settings(*assignments, **options):
    return resolve(assignments=["compute.precision=float32", *assignments], **options)


@pytest.mark.parametrize("preset", [path.stem for path in PRESETS.glob("*.toml")])
def test_a_preset_resolves_and_its_saved_form_gives_the_same_settings(preset):
    config = settings(preset=preset)
    assert resolve(saved=config.model_dump(mode="json")) == config


def test_the_full_preset_has_the_seven_backbones_at_full_size():
    train = settings(preset="full").train
    assert set(train.backbones) == {*train.means["seven"], "convnext_tiny", "dinov2_base"}
    assert sorted(train.means["seven"]) == [
        *("mobilenetv1", "mobilenetv2", "mobilenetv3", "resnet101", "resnet50", "vgg16", "vgg19")
    ]
    assert min(train.recipe_for(name).size for name in train.backbones) >= 224


@pytest.mark.parametrize(("cuda", "preset"), [(False, "cpu"), (True, "full")])
def test_real_data_gets_the_preset_for_the_machine(monkeypatch, cuda, preset):
    mock_gpus(monkeypatch, [16] if cuda else [])
    assert settings(paths={"data": "images"}).preset == preset


def test_the_demo_stays_on_the_processor_and_does_not_hold_real_data_there(monkeypatch):
    mock_gpus(monkeypatch, [16])
    demo = settings()
    assert demo.compute.device == "cpu"
    assert settings("compute.device=cuda").compute.device == "cuda"
    real = settings(saved=demo.model_dump(mode="json"), paths={"data": "images"})
    assert (real.preset, real.compute.device) == ("full", "auto")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("gan.total_king=3", "Did you mean 'gan.total_kimg'"),
        ("gann.total_kimg=3", "Did you mean 'gan.total_kimg'"),
        ("train.steps=3", "Did you mean 'train.recipe.steps'"),
        ("train.per_backbone.vgg16.rat=3", "Did you mean 'train.per_backbone.vgg16.rate'"),
        ("gan.batch=many", "gan.batch = 'many'.*integer"),
        ("gan.size=100", "32, 64, 128 or 256"),
        ("split.test=0.95", "less than 1"),
        ("bank.scale=[2, 1]", "lower bound first"),
        ("compare.arms=nothing", "compare.arms"),
        ("train.backbones=swm:vgg16", "one of svm, tree"),
        ("train.variants.short.stepz=1", "no setting .train.variants.short.stepz"),
        ("train=3", "train = 3"),
        ("gan.batch", "KEY=VALUE"),
        ("preset=quick", "cpu, demo, ensemble-cgan"),
    ],
)
def test_a_mistake_says_what_to_do(assignment, message):
    with pytest.raises(UserError, match=message):
        settings(assignment)


@pytest.mark.parametrize("text", ['["vgg16", "resnet18.a1_in1k"]', "vgg16,resnet18.a1_in1k"])
def test_lists_need_no_quotes(text):
    assert settings(f"train.backbones={text}").train.backbones == ["vgg16", "resnet18.a1_in1k"]


def test_a_shared_setting_reaches_backbones_that_the_preset_set_apart():
    config = settings("train.recipe.rate=0.5", "train.per_backbone.vgg19.rate=0.25", preset="full")
    assert [config.train.recipe_for(name).rate for name in ("vgg16", "vgg19")] == [0.5, 0.25]


def test_another_preset_keeps_the_data_and_its_split():
    saved = settings("split.seed=5", "gan.batch=2", paths={"data": "/images"}).model_dump(
        mode="json"
    )
    config = settings(saved=saved, preset="full")
    assert (config.data, config.split.seed, config.gan.batch) == (saved["data"], 5, 32)


def test_paths_in_a_file_are_relative_to_it(tmp_path):
    (tmp_path / "mine.toml").write_text('data = "images"\ngate.judge.weights = "w.pth"')
    config = settings(file=tmp_path / "mine.toml")
    assert [config.data, config.gate.judge.weights] == [
        str(tmp_path / n) for n in ("images", "w.pth")
    ]


def test_a_papers_task_and_split_come_and_go_with_its_preset():
    saved = settings("labels.drop=other", preset="cpu").model_dump(mode="json")
    paper = settings(saved=saved, preset="vgg-kfold")
    assert (paper.split.folds, paper.labels.keep) == (10, ["melanoma", "nevus"])
    back = settings(saved=paper.model_dump(mode="json"), preset="cpu")
    assert (back.split.folds, back.labels.keep, back.labels.drop) == (0, [], ["other"])


def test_a_variant_for_a_misspelt_backbone_is_refused():
    with pytest.raises(UserError, match="only names 'mobilenet3'"):
        settings("train.variants.short={steps=5, only='mobilenet3'}", preset="cpu")
    assert settings("train.backbones=alexnet", preset="vgg-kfold").train.variants
