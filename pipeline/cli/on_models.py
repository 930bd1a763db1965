"""The commands that use a finished model."""

import sys
from pathlib import Path
from typing import Any

from pipeline.cli.arguments import data_source, existing, existing_file, meaning, parser_for

_MODEL = "a run's folder, or an exported one"


def predict(arguments: list[str]) -> None:
    parser = parser_for("predict", "Give calibrated probabilities for new images.", _MODEL)
    add = parser.add_argument
    add("images", type=existing, nargs="+", metavar="IMAGE_OR_FOLDER")
    add("--csv", type=Path, required=True, metavar="FILE", help="where to write")
    add("--gradcam", type=Path, metavar="FOLDER", help="also picture where the model looked")
    options = parser.parse_args(arguments)

    from data.tables import write_for_users
    from pipeline.model import Model
    from pipeline.model_files import find_model
    from pipeline.predict import check_target, predict_files

    check_target(model := Model(find_model(options.run)), options.csv)
    table, problems = predict_files(model, options.images, options.gradcam)
    write_for_users(table, options.csv)
    for path, problem in problems.items():
        print(f"Left out {path}: {problem}", file=sys.stderr)
    print(f"Wrote {len(table):,} of {len(table) + len(problems):,} files to {options.csv}.")
    for flag, count in table["flag"][table["flag"] != ""].value_counts().items():
        print(f"Flagged, {flag}: {count:,}.")


def evaluate(arguments: list[str]) -> None:
    parser = parser_for("evaluate", "Report on an outside labelled set.", _MODEL)
    add = parser.add_argument
    add("--data", type=data_source, required=True, metavar="PATH", help="a folder or archive")
    add(
        "--labels",
        type=existing_file,
        metavar="FILE",
        help="the label table, if not among the data",
    )
    add("--out", type=Path, required=True, metavar="FOLDER", help="a new or empty folder")
    several: dict[str, Any] = {"action": "append", "default": []}
    add("--map", type=meaning, metavar="LABEL=CLASS,...", help="what a label means", **several)
    add("--set", metavar="KEY=VALUE", help="a setting of labels or report", **several)
    options = parser.parse_args(arguments)

    from pipeline.evaluate import evaluate, evaluation_settings
    from pipeline.model import Model
    from pipeline.model_files import find_model

    config = evaluation_settings(options.data, options.labels, options.set)
    page = evaluate(Model(find_model(options.run)), config, options.out, dict(options.map))
    print(*page.notes, *page.prose(), f"Report: {options.out / 'report.html'}", sep="\n")


def export(arguments: list[str]) -> None:
    from data.settings import ARMS

    parser = parser_for("export", "Write a folder that predicts without the run.", _MODEL)
    add, add_kind = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    add_kind("--onnx", action="store_true", help="add the whole ensemble as one ONNX model")
    add_kind("--images", action="store_true", help="write a balanced training set instead")
    add("--arm", choices=ARMS, help="with --images; by default, the arm that compare chose")
    add("--fold", type=int, help="with --images; by default, the first")
    options = parser.parse_args(arguments)
    if options.images:
        from pipeline.export_images import export_images
        from pipeline.run import Run

        print(export_images(Run.open(options.run), options.folder, options.arm, options.fold))
    elif options.arm or options.fold:
        parser.error("--arm and --fold go with --images")
    else:
        from pipeline.export_model import export_model
        from pipeline.model_files import find_model

        print(export_model(find_model(options.run), options.folder, options.onnx))
