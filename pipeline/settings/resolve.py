"""From a preset, saved settings, a file and `--set` to one checked `Config`."""

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lesionforge.data.errors import UserError, examples
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.settings.layers import (
    PATH_KEYS,
    Layer,
    Table,
    merged,
    read_toml,
    with_absolute_paths,
)
from lesionforge.pipeline.settings.machine import Defaults, defaults
from lesionforge.pipeline.settings.per_backbone import refuse_unused_entries
from lesionforge.pipeline.settings.small_data import giving_way

PRESETS = Path(__file__).parent / "presets"
_KEPT_UNDER_A_NEW_PRESET: tuple[str, ...] = (*PATH_KEYS, "labels", "split", "compute")
_KEPT_UNDER_A_NEW_PRESET += ("malignant", "licence", "report", "outside", "synthetic")


def resolve(
    saved: Table | None = None,
    preset: str | None = None,
    file: Path | None = None,
    assignments: Sequence[str] = (),
    paths: Mapping[str, str] | None = None,
    machine: Callable[[str], Defaults] = defaults,
) -> Config:
    """Later layers win: the preset or the `saved` settings, the file, then the command line."""
    layers = _layers(file, assignments, paths or {})
    given = merged({}, *(layer.table for layer in layers))
    preset = preset or given.get("preset")
    if saved and given.get("data") and not saved.get("data"):
        saved = None  # the demo's settings are no start for real data
    if saved and not preset:
        base = saved
    else:
        kept = _users_own(saved) if saved else {}
        preset = preset or (machine(_device(kept, given)).preset if given.get("data") else "demo")
        base = merged(_defaults(), _read_preset(preset), kept)
    preset = preset or base.get("preset", "")
    of_preset, start = _read_preset(preset) if str(preset) in _presets() else {}, base
    for layer in layers:
        if layer.is_saved_run:  # what the preset has gained since is no part of that run
            base = merged(_defaults(), {k: base[k] for k in _KEPT_UNDER_A_NEW_PRESET if k in base})
        base = giving_way(base, layer.table)
        base = _with_steps_fixed(_without_shadowing(base, layer.table), layer.table)
        base = layer.over(base, of_preset)
    config = _validated(base | {"preset": preset})
    for changes in config.model_dump()["small_data"].values():
        _validated(merged(base, changes))
    refuse_unused_entries(config, layers, start, of_preset)
    _refuse_unknown_variant_targets(config)
    compute = config.compute
    if compute.device == "auto" and preset == "demo" and not config.data and not saved:
        # A GPU takes longer to set its kernels up than a processor needs for the whole demo.
        compute = compute.model_copy(update={"device": "cpu"})
    if compute.precision == "auto" or not compute.threads:
        suited = machine(compute.device)
        precision = suited.precision if compute.precision == "auto" else compute.precision
        settled = {"precision": precision, "threads": compute.threads or suited.threads}
        compute = compute.model_copy(update=settled)
    return config.model_copy(update={"compute": compute})


def given_settings(
    file: Path | None, assignments: Sequence[str], paths: Mapping[str, str]
) -> Table:
    """What a command names, in whichever way. It is not checked."""
    return merged({}, *(layer.table for layer in _layers(file, assignments, paths)))


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _layers(file: Path | None, assignments: Sequence[str], paths: Mapping[str, str]) -> list[Layer]:
    return [
        *([Layer.of_file(file)] if file else []),
        *map(Layer.of_assignment, assignments),
        Layer(with_absolute_paths(dict(paths), Path.cwd())),
    ]


def _defaults() -> Table:
    return Config().model_dump(mode="json")


def _device(kept: Table, given: Table) -> str:
    return _validated({"compute": merged(kept, given).get("compute", {})}).compute.device


def _users_own(saved: Table) -> Table:
    """The saved settings that outlast a change of preset: not those that the old preset made."""
    old = merged(_defaults(), _read_preset(saved["preset"]))
    kept = {key: saved[key] for key in _KEPT_UNDER_A_NEW_PRESET if key in saved}
    for key in ("labels", "split"):
        kept[key] = {k: v for k, v in kept.get(key, {}).items() if v != old[key].get(k)}
    return {key: value for key, value in kept.items() if value != {}}


def _presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}


def _read_preset(name: object) -> Table:
    presets = _presets()
    if str(name) not in presets:
        raise UserError(f"There is no preset '{name}'. Choose one of {', '.join(presets)}.")
    own = read_toml(presets[str(name)])
    shared = [read_toml(PRESETS / "parts" / f"{part}.toml") for part in own.pop("parts", [])]
    return merged({}, *shared, own)


def _without_shadowing(base: Table, layer: Table) -> Table:
    """A new `train.recipe.steps` is meant for all backbones, also those that had their own."""
    shared = {k.removeprefix("train.recipe.") for k, _ in flatten(layer) if "train.recipe." in k}
    try:
        own = {
            name: {key: value for key, value in recipe.items() if key not in shared}
            for name, recipe in base["train"]["per_backbone"].items()
        }
    except AttributeError, TypeError:
        return base  # validation will say what is wrong
    return base | {"train": base["train"] | {"per_backbone": own}}


def _with_steps_fixed(base: Table, layer: Table) -> Table:
    """Steps that the user names are not scaled to the data."""
    named = {k.partition(".")[0] for k, _ in flatten(layer) if k.endswith((".steps", "total_kimg"))}
    if not isinstance(loops := base.get("fit_to_data"), list):
        return base
    return base | {"fit_to_data": [loop for loop in loops if loop not in named]}


def _validated(table: Table) -> Config:
    prefix = ""
    try:
        config = Config.model_validate(table)
        for name in [*config.train.backbones, *config.train.per_backbone]:
            prefix = f"train.per_backbone.{name}."
            config.train.recipe_for(name)
            for variant in config.train.variants:
                prefix = f"train.variants.{variant}."
                config.train.recipe_for(name, variant)
    except ValidationError as error:
        problems = {_explain(prefix, problem): None for problem in error.errors()}
        raise UserError("\n".join(list(problems)[:5])) from None
    return config


def _refuse_unknown_variant_targets(config: Config) -> None:
    """The preset's backbones count as known, so that its variants outlast a shorter list."""
    train = config.train
    for variant in train.variants:
        presets = _read_preset(config.preset).get("train", {}).get("backbones", [])
        known = {*train.backbones, *train.per_backbone, *presets}
        if unknown := set(train.targets_of(variant)) - known:
            raise UserError(
                f"train.variants.{variant}.only names {examples(sorted(unknown))}, but the "
                f"backbones are {examples(train.backbones, 10)}."
            )


def _explain(prefix: str, problem: Mapping[str, Any]) -> str:
    # Drop the parts that name a member of a union, such as `literal['auto']`.
    parts = [part for part in problem["loc"] if isinstance(part, str) and part.isidentifier()]
    key = (prefix + ".".join(parts)).rstrip(".")
    if problem["type"] != "extra_forbidden":
        given = "" if isinstance(problem["input"], dict) else f" = {problem['input']!r}"
        return f"{key}{given}: {problem['msg'].removeprefix('Value error, ')}."
    known = [name for name, _ in flatten(_defaults())]
    if prefix:
        known = [prefix + name for name in _defaults()["compare"]["recipe"]]
    if isinstance(problem["input"], dict):
        key = next(flatten(problem["input"], f"{key}."), (key, None))[0]
    same_end = [name for name in known if name.endswith("." + key.rpartition(".")[2])]
    close = difflib.get_close_matches(key, same_end or known, n=1, cutoff=0)
    return f"There is no setting '{key}'. Did you mean '{close[0]}'?"
