"""What the copies among imported images mean for their arm."""

from collections.abc import Mapping
from typing import Any

_SMALLEST_RELIABLE_SIZE = 64


def saw_held_out_images(findings: Mapping[str, Any]) -> bool:
    return bool(findings["copies"]["val"] or findings["copies"]["test"])


def sentences(findings: Mapping[str, Any]) -> list[str]:
    name, copies = findings["name"], findings["copies"]
    lines = [
        f"{name} has {findings['images']:,} usable images. Rejected as copies: {copies['train']:,} "
        f"of training, {copies['val']:,} of validation and {copies['test']:,} of test images."
    ]
    if saw_held_out_images(findings):
        lines.append(
            "So its generator has seen held-out images, and its other samples may carry what it "
            f"learnt from them. The scores of the arm {name} are optimistic, and the comparison "
            "never chooses it. Train that generator on the train rows of manifest.csv alone."
        )
    else:
        lines.append(
            "That does not show that its generator never saw the validation or test images. "
            f"If it did, the scores of the arm {name} are optimistic."
        )
    if findings["size"] < _SMALLEST_RELIABLE_SIZE:
        lines.append(f"At {findings['size']} px, many cropped or tilted copies go unnoticed.")
    if findings["left_out"]:
        lines.append(
            f"Files left out: {findings['left_out']:,}; see synthetic/{name}/excluded.csv."
        )
    return lines
