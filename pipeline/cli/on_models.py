"""The commands that use a finished model."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lesionforge.data.errors import UserError
from lesionforge.pipeline.commands.paths import as_path

_MODEL = "a run's folder, or an exported one"
_NEW_FOLDER = "a new or empty folder"


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    parser = add_command("predict", "give calibrated probabilities for new images")
    add = parser.add_argument
    add("model", type=as_path, metavar="RUN", help=_MODEL)
    add("images", nargs="+", metavar="IMAGE_OR_FOLDER")
    add("--csv", required=True, metavar="FILE", help="where to write")
    add("--gradcam", metavar="FOLDER", help="also picture where the model looked")
    _add_device(parser)
    parser.set_defaults(command=_predict)

    parser = add_command("evaluate", "report on an outside labelled set")
    add = parser.add_argument
    add("model", type=as_path, metavar="RUN", help=_MODEL)
    add("--data", required=True, metavar="PATH", help="a folder or archive")
    add("--labels", metavar="FILE", help="the label table, if not among the data")
    add("--out", required=True, metavar="FOLDER", help=_NEW_FOLDER)
    several: dict[str, Any] = {"action": "append", "default": []}
    add("--map", metavar="LABEL=CLASS,...", help="what a label means", **several)
    add("--set", metavar="KEY=VALUE", help="a setting of labels or report", **several)
    _add_device(parser)
    parser.set_defaults(command=_evaluate)

    parser = add_command("export", "write a folder that predicts without the run")
    add, add_kind = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("model", type=as_path, metavar="RUN", help=_MODEL)
    add("folder", metavar="FOLDER", help=_NEW_FOLDER)
    add_kind("--onnx", action="store_true", help="add the whole ensemble as one ONNX model")
    add_kind("--images", action="store_true", help="write a balanced training set instead")
    add("--arm", help="with --images, such as bank+gan; by default, the chosen arm")
    add("--fold", type=int, help="with --images; by default, the first")
    parser.set_defaults(command=_export)


def _add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")


def _predict(options: Namespace) -> None:
    from lesionforge.ensemble.flags import REFUSALS
    from lesionforge.pipeline.commands.load import load_model
    from lesionforge.pipeline.commands.predict import predict

    model = load_model(options.model, options.device)
    table, problems = predict(model, options.images, options.csv, options.gradcam)
    for path, problem in problems.items():
        print(f"Left out {path}: {problem}", file=sys.stderr)
    print(f"Wrote {len(table):,} of {len(table) + len(problems):,} files to {options.csv}.")
    for flag, count in table["flag"][table["flag"] != ""].value_counts().items():
        print(f"{'Refused' if flag in REFUSALS else 'Flagged'}, {flag}: {count:,}.")


def _evaluate(options: Namespace) -> None:
    from lesionforge.pipeline.commands.evaluate import evaluate
    from lesionforge.pipeline.commands.load import load_model

    label_map = dict(map(_meaning, options.map))
    model = load_model(options.model, options.device)
    page = evaluate(model, options.data, options.out, options.labels, label_map, options.set)
    print(*page.notes, *page.prose(), f"Report: {Path(options.out, 'report.html')}", sep="\n")


def _export(options: Namespace) -> None:
    if options.images:
        from lesionforge.pipeline.commands.export_images import export_images

        print(export_images(options.model, options.folder, options.arm, options.fold))
    elif options.arm or options.fold:
        raise UserError("--arm and --fold go with --images.")
    else:
        from lesionforge.pipeline.commands.export_model import export_model
        from lesionforge.pipeline.runs.finding import find_model

        print(export_model(find_model(options.model), options.folder, options.onnx))


def _meaning(text: str) -> tuple[str, list[str]]:
    label, equals, classes = text.rpartition("=")
    if not equals:
        raise UserError(f"--map takes LABEL=CLASS, such as Cancer=mel,bcc, and not '{text}'.")
    return label, [name for name in classes.split(",") if name.strip()]
