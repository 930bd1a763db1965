"""Whole jobs beside fastai and AutoGluon: macro AUC at home and outside, against wall time.

    python -m benchmarks.whole_jobs RUN OUTSIDE --fastai PYTHON --autogluon PYTHON --out FOLDER

RUN is a finished run on a folder of images, and OUTSIDE the name of one of its outside sets.
Each peer needs a PYTHON of its own: one with `fastai` and `timm`, one with `autogluon.multimodal`.
A peer's first rate is the one that it recommends.
It resumes, and draws `whole_jobs.svg` from the jobs that are done. Run it on an idle machine.
"""

import argparse
import json
import os
import shutil
import subprocess
from functools import partial
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from benchmarks.timing import lesionforge, seconds, set_options
from lesionforge.data.sampling import draw_evenly
from lesionforge.ensemble.metrics import macro_auc
from lesionforge.ensemble.settings import Recipe
from lesionforge.pipeline.engine.frames import classes_of, label_numbers
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.report.canvas import COLOURS, MARKERS, Panel, for_page
from lesionforge.pipeline.runs.run import Run

# lesionforge makes glibc keep freed memory, which spares every step its page faults.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**40), "MALLOC_MMAP_MAX_": "0"}
Score = dict[str, float]


def images_of(run: Run, outside: str) -> pd.DataFrame:
    """The run's own parts, with training drawn in its class mix, and what it scored outside."""
    table = pd.read_csv(run.folder.path / "manifest.csv")
    table = table.assign(path=run.config.data + "/" + table["path"], set="home")
    train = table[table["split"] == "train"]
    sizes = train.groupby("label")["label"].transform("size").to_numpy(float)
    # Rare classes are repeated up to the mix, so that a peer still sees every image.
    repeats = (sizes / sizes.max()) ** (run.config.balance.power - 1)
    drawn = draw_evenly(repeats, round(repeats.sum()), np.random.default_rng(0))
    paths = {path.stem: path for path in Path(run.config.outside[outside].data).rglob("*.jpg")}
    away = pd.read_csv(run.folder.path / "outside" / outside / "predictions.csv")
    away = away.assign(path=away["image_id"].map(paths), split="test", set="outside")
    table = pd.concat([train.iloc[drawn], table[table["split"] != "train"], away])
    return table[["path", "label", "split", "set"]].replace({"split": {"test": "scored"}})


def peer_job(
    python: str, peer: str, backbone: str, epochs: int, rate: float, run: Run, out: Path
) -> Score:
    images, file = out / "images.csv", out / "probabilities.npy"
    recipe = run.config.train.recipe_for(backbone)
    assert isinstance(recipe, Recipe), "the peers have networks only"
    job = {"backbone": recipe.timm_name, "size": recipe.size, "rate": rate, "epochs": epochs}
    job["in_bfloat16"] = run.config.compute.precision == "bfloat16"
    script = Path(__file__).with_name("peer_jobs.py")
    command = [python, "-P", *map(str, [script, peer, images, json.dumps(job), file])]
    spent = seconds(partial(subprocess.run, command, check=True, env=os.environ | KEEP_MEMORY))
    scored = pd.read_csv(images).query("split == 'scored'")
    labels, said = label_numbers(scored, classes_of(scored)), np.load(file)
    parts = {name: (scored["set"] == name).to_numpy() for name in ("home", "outside")}
    return {"minutes": spent / 60} | {n: macro_auc(labels[p], said[p]) for n, p in parts.items()}


def our_job(backbone: str, steps: int, run: Run, outside: str, out: Path) -> Score:
    """One backbone of the preset, on the arm that the run chose."""
    config, folder = run.config, out / f"{backbone}-{steps}"
    shutil.rmtree(folder, ignore_errors=True)  # what a stopped job had cached would go untimed
    arguments = ["--data", config.data, "--split-file", run.folder.path / "manifest.csv"]
    arguments += ["--outside", f"outside={config.outside[outside].data}", "--out", folder]
    settings = ["compare.arms=[]", f"train.arms={run.plan().training.final_arm}"]
    settings += [f"train.backbones={backbone}", f"compute.threads={os.cpu_count()}"]
    settings += [f"train.per_backbone.{backbone}.steps={steps}"]
    spent = seconds(partial(lesionforge, *arguments, *set_options(settings)))
    found = read_json(folder / "metrics.json")
    away = pd.DataFrame(found["tables"]["outside_final"]).set_index("measure")["value"]
    return {"minutes": spent / 60, "home": found["macro_auc"], "outside": away["macro_auc"]}


def draw(scores: dict[str, Score], where: str, ax: Axes) -> None:
    for tool, colour in zip(("lesionforge", "fastai", "AutoGluon"), COLOURS, strict=False):
        own = sorted(name for name in scores if name.startswith(tool))
        for name, marker in zip(own, cycle(MARKERS), strict=False):
            point = scores[name]["minutes"], scores[name][where]
            ax.plot(*point, marker=marker, color=colour, linestyle="", markersize=8, label=name)
    ax.set(xlabel="minutes for the whole job", ylabel="macro AUC", xlim=(0, None))
    ax.grid()
    ax.figure.legend(loc="outside lower center", fontsize=8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("outside")
    parser.add_argument("--fastai", required=True)
    parser.add_argument("--autogluon", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--epochs", type=int, nargs="*", default=[2, 4], help="of each peer")
    parser.add_argument("--fastai-rates", type=float, nargs="*", default=[2e-3, 1e-2])
    parser.add_argument("--autogluon-rates", type=float, nargs="*", default=[4e-4, 2e-3])
    parser.add_argument("--steps", type=int, nargs="*", default=[300, 900], help="of lesionforge")
    parser.add_argument("--backbone", default="mobilenetv3", help="that all three train")
    options = parser.parse_args()
    run, out = Run.open(options.run), options.out
    out.mkdir(parents=True, exist_ok=True)
    images_of(run, options.outside).to_csv(out / "images.csv", index=False)
    backbone = options.backbone
    peers = {
        "fastai": (options.fastai, options.fastai_rates),
        "AutoGluon": (options.autogluon, options.autogluon_rates),
    }
    # The names are the keys by which it resumes, so another backbone must give other names.
    jobs = {}
    for steps in options.steps:
        name = f"lesionforge, {backbone}, {steps} steps"
        jobs[name] = partial(our_job, backbone, steps, run, options.outside, out)
    for peer, (python, rates) in peers.items():
        for epochs, rate in product(options.epochs, rates):
            name = f"{peer}, {backbone}, {epochs} epochs at {rate:g}"
            jobs[name] = partial(peer_job, python, peer, backbone, epochs, rate, run, out)
    file = out / "scores.json"
    scores = read_json(file) if file.exists() else {}
    for name, job in jobs.items():
        scores[name] = scores.get(name) or job()
        write_json(file, scores)
    print(pd.DataFrame(scores).T.to_string(float_format="%.3f"))
    titles = {"home": "At home", "outside": f"On {options.outside}"}
    chart = [Panel(title, 3.8, partial(draw, scores, where)) for where, title in titles.items()]
    for_page(chart, out / "whole_jobs.svg")


if __name__ == "__main__":
    main()
