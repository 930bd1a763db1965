"""The stages as tasks: what each reads, which settings are its own, and its version."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from data.settings import CONTROL, Arm
from ensemble.settings import Recipe
from pipeline.cache import Cache
from pipeline.config import Config
from pipeline.resolve import PATH_KEYS
from pipeline.run_folder import RunFolder
from pipeline.sizing import for_data
from pipeline.storage import read_json
from pipeline.tasks import ImagesIn, Output, Source, Task

Inputs = dict[str, Source]


@dataclass(frozen=True)
class Member:
    stage: str
    backbone: str
    arm: Arm
    seed: int

    @property
    def name(self) -> str:
        return f"{self.stage} {self.backbone}, {self.arm}, seed {self.seed}"


class Plan:
    """The steps depend on the split, and the arm on `compare`; plan again after each."""

    def __init__(self, config: Config, run: RunFolder, cache: Cache) -> None:
        self.config, self._run, self._cache = config, run, cache
        self._arithmetic = {
            "precision": config.compute.precision,
            "threads": config.compute.threads,
        }
        self._training_sets: dict[Arm, Task] = {}
        split = cache.entry(self.split)
        self.sizes: dict[str, int] = read_json(split.folder / "sizes.json") if split else {}
        if self.sizes:
            self.config = for_data(config, self.sizes["train"])

    @cached_property
    def tasks(self) -> list[Task]:
        """Each after those it needs. The GAN is early, because its chain is the longest."""
        ordered: dict[Task, None] = {}

        def add(task: Task) -> None:
            if task not in ordered:
                for need in task.needs:
                    add(need)
                ordered[task] = None

        for task in [
            self.near_duplicates,
            *([self.review] if self.uses("gan") else []),
            self.report,
        ]:
            add(task)
        return list(ordered)

    def uses(self, source: str) -> bool:
        return any(source in arm for arm in [*self.config.compare.arms, *self.config.train.arms])

    @cached_property
    def data(self) -> Path:
        return self.config.data_path or self._run.drawn

    @cached_property
    def labels(self) -> Task:
        inputs: Inputs = {"data": self.data}
        if self.config.labels_file:
            inputs["labels"] = Path(self.config.labels_file)
        settings = {"labels": self.config.labels}
        return Task("read labels", "ingest", "stages.ingest:read_labels", 1, inputs, settings)

    @cached_property
    def store(self) -> Task:
        inputs: Inputs = {"data": ImagesIn(self.data), "images": self.labels["images.json"]}
        settings = {"image_size": self.config.image_size}
        task = Task("decode images", "ingest", "stages.ingest:decode_images", 1, inputs, settings)
        return replace(task, takes_all_cores=True)

    @cached_property
    def screened(self) -> Task:
        inputs: Inputs = {
            "samples": self.labels["samples.json"],
            "findings": self.labels["findings.json"],
            "decoded": self.store["decoded.json"],
        }
        return Task("screen images", "ingest", "stages.ingest:screen_images", 1, inputs)

    @cached_property
    def split(self) -> Task:
        inputs: Inputs = {"usable": self.screened["usable.json"]}
        if self.config.split_file:
            inputs["split_file"] = Path(self.config.split_file)
        settings = {"split": self.config.split}
        return Task("split", "split", "stages.split:split_images", 2, inputs, settings)

    @cached_property
    def near_duplicates(self) -> Task:
        inputs: Inputs = {"usable": self.split["usable.json"], "real": self.pool("real")}
        return Task("near duplicates", "split", "stages.split:list_near_duplicates", 1, inputs)

    @cached_property
    def bank(self) -> Task:
        balance = self.config.balance.model_dump(include={"power", "bank_share", "max_images"})
        settings = {"bank": self.config.bank, "balance": balance}
        return Task("bank", "bank", "stages.bank:fill_bank", 1, self._real_training, settings)

    @cached_property
    def gan(self) -> Task:
        judge = self.config.gate.model_dump(include={"reference"})
        settings = {"gan": self.config.gan, "judge": self.config.gate.judge, **judge}
        settings |= self._arithmetic
        return Task("train GAN", "gan", "stages.gan:train", 1, self._real_training, settings)

    @cached_property
    def samples(self) -> Task:
        inputs: Inputs = {"generator": self.gan["generator.safetensors"]}
        settings = {"count": self.config.gate.samples, **self._arithmetic}
        return Task("draw samples", "gan", "stages.gan:draw_samples", 1, inputs, settings)

    @cached_property
    def gate(self) -> Task:
        inputs = self._real_training | {
            "samples": self.samples["samples.json"],
            "gan": self.pool("gan"),
        }
        settings = {"gate": self.config.gate, **self._arithmetic}
        return Task("judge samples", "gate", "stages.gate:judge_samples", 1, inputs, settings)

    @cached_property
    def kept(self) -> Task:
        inputs = self._judged | {"decisions": self._run.decisions}
        return Task("keep samples", "gate", "review.decisions:keep_samples", 1, inputs)

    @cached_property
    def review(self) -> Task:
        inputs = self._judged | {
            "real": self.pool("real"),
            "gan": self.pool("gan"),
            "decided": self.kept["decisions.json"],
            "snapshots": self.gan["snapshots.json"],
            "sheets": self.gan["sheets.npy"],
        }
        settings = {"drawn": not self.config.data}
        return Task("review page", "gate", "review.page:write_page", 1, inputs, settings)

    def training_set(self, arm: Arm) -> Task:
        if arm not in self._training_sets:
            inputs: Inputs = {"train": self.split["train.json"]}
            used = {"power", "max_images"} if arm != "none" else set()
            if "bank" in arm or "gan" in arm:
                inputs["bank"] = self.bank["bank.json"]
                used |= {"bank_share"}
            if "gan" in arm:
                inputs["kept"] = self.kept["kept.json"]
                used |= {"gan_share", "gan_early_only"}
            settings = {"arm": arm, "balance": self.config.balance.model_dump(include=used)}
            stage = "compare" if arm in self.config.compare.arms else "train"
            self._training_sets[arm] = Task(
                f"training set {arm}", stage, "stages.arms:weigh_images", 1, inputs, settings
            )
        return self._training_sets[arm]

    @cached_property
    def compared(self) -> dict[Member, Task]:
        compare = self.config.compare
        members = [
            Member("compare", compare.recipe.model, arm, seed)
            for arm in compare.arms
            for seed in compare.seeds
        ]
        return {member: self._member(member, compare.recipe) for member in members}

    @cached_property
    def choice(self) -> Task:
        inputs = self._results(self.compared, "val.npy") | {"val": self.split["val.json"]}
        settings = {"members": list(self.compared)}
        return Task("choose arm", "compare", "stages.arms:choose", 1, inputs, settings)

    @cached_property
    def chosen_arm(self) -> Arm | None:
        entry = self._cache.entry(self.choice)
        return read_json(entry.folder / "choice.json")["arm"] if entry else None

    @cached_property
    def trained(self) -> dict[Member, Task]:
        train = self.config.train
        # Until the choice is made, the control stands in for it.
        arms = [self.chosen_arm or CONTROL if arm == "chosen" else arm for arm in train.arms]
        members = [
            Member("train", backbone, arm, seed)
            for backbone in train.backbones
            for arm in dict.fromkeys(arms)
            for seed in train.seeds
        ]
        return {
            member: replace(
                self._member(member, train.recipe_for(member.backbone)),
                after=() if member.arm in train.arms else (self.choice,),
            )
            for member in members
        }

    @cached_property
    def final_arm(self) -> Arm:
        arms = [member.arm for member in self.trained]
        return self.chosen_arm if self.chosen_arm in arms and self.chosen_arm else arms[-1]

    @cached_property
    def ensemble(self) -> Task:
        inputs = self._results(self.trained, "val.npy", "test.npy", "weights.safetensors") | {
            "val": self.split["val.json"],
            "test": self.split["test.json"],
        }
        settings = {
            "members": list(self.trained),
            "final_arm": self.final_arm,
            "decision": self.config.decision,
            "image_size": self.config.image_size,
            "precision": self.config.compute.precision,
        }
        function = "stages.ensemble:combine"
        return Task("ensemble", "ensemble", function, 1, inputs, settings, after=(self.choice,))

    @cached_property
    def report(self) -> Task:
        members = self.compared | self.trained
        inputs = self._results(members, "test.npy", "curve.json", "summary.json") | {
            "usable": self.split["usable.json"],
            "test": self.split["test.json"],
            "findings": self.screened["findings.json"],
            "near duplicates": self.near_duplicates["findings.json"],
            "choice": self.choice["choice.json"],
            "calibration": self.ensemble["calibration.json"],
        }
        if self.uses("gan"):
            inputs["verdicts"] = self.kept["verdicts.json"]
        shown = self.config.model_dump(exclude={*PATH_KEYS, "compute"}) | self._arithmetic
        settings = {
            "members": list(members),
            "final_arm": self.final_arm,
            "drawn": not self.config.data,
            "settings": _without_paths(shown),
        }
        return Task("report", "report", "report.page:write_report", 1, inputs, settings)

    def pool(self, source: str) -> Output:
        task = {"real": lambda: self.store, "bank": lambda: self.bank, "gan": lambda: self.samples}
        return Output(task[source](), "images.npy", in_key=False)

    def pools(self, arm: Arm) -> dict[str, Output]:
        fillers = {"none": [], CONTROL: [], "bank": ["bank"]}.get(arm, ["bank", "gan"])
        return {source: self.pool(source) for source in ["real", *fillers]}

    @property
    def _real_training(self) -> Inputs:
        return {"train": self.split["train.json"], "real": self.pool("real")}

    @property
    def _judged(self) -> Inputs:
        return {"scores": self.gate["scores.json"], "verdicts": self.gate["verdicts.json"]}

    def _member(self, member: Member, recipe: Recipe) -> Task:
        inputs: Inputs = {
            "training set": self.training_set(member.arm)["training_set.json"],
            "val": self.split["val.json"],
            "test images": self.split["test_images.json"],
            **self.pools(member.arm),
        }
        settings = {"recipe": recipe, "augment": self.config.augment, "seed": member.seed}
        settings |= self._arithmetic
        return Task(member.name, member.stage, "stages.members:train_member", 1, inputs, settings)

    def _results(self, members: dict[Member, Task], *files: str) -> Inputs:
        """The members' files as `<member> <file>`, and their sets as `training set <arm>`."""
        sets = {
            member.arm: self.training_set(member.arm)["training_set.json"] for member in members
        }
        results = {f"{m.name} {file}": task[file] for m, task in members.items() for file in files}
        return {**{f"training set {arm}": output for arm, output in sets.items()}, **results}


def _without_paths(settings: dict[str, object]) -> dict[str, object]:
    def tidy(key: str, value: object) -> object:
        if isinstance(value, dict):
            return _without_paths(value)
        return Path(str(value)).name if key == "weights" else value

    return {key: tidy(key, value) for key, value in settings.items()}
