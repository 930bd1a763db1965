"""A few training images before preprocessing, and after each step."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from lesionforge.data.pixels.images import Pixels, sheet
from lesionforge.data.pixels.preprocessing import preprocess
from lesionforge.pipeline.report.canvas import Chart, Panel, short

_IMAGES_A_PANEL = 3


def before_and_after(images: Pixels, labels: Sequence[str], steps: list[str]) -> Chart:
    def draw(part: slice, ax: Axes) -> None:
        own = images[part]
        rows = [[preprocess(image, steps[:n]) for image in own] for n in range(len(steps) + 1)]
        ax.imshow(sheet(np.array(rows)), extent=(-0.5, len(own) - 0.5, len(rows) - 0.5, -0.5))
        ax.set_xticks(range(len(own)), [short(label, 11) for label in labels[part]])
        ax.set_yticks(range(len(rows)), ["as stored", *(f"+ {step}" for step in steps)])

    parts = [slice(n, n + _IMAGES_A_PANEL) for n in range(0, len(images), _IMAGES_A_PANEL)]
    height = 1.5 + 0.85 * len(steps)
    return [Panel("Preprocessing, step by step", height, partial(draw, part)) for part in parts]
