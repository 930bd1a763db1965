"""A few training images before preprocessing, and after each step."""

from collections.abc import Iterable

import numpy as np
from matplotlib.figure import Figure

from lesionforge.data.pixels.images import Pixels, sheet
from lesionforge.data.pixels.preprocessing import preprocess
from lesionforge.pipeline.report.canvas import as_svg, panels, short_names


def draw(images: Pixels, labels: Iterable[str], steps: list[str]) -> dict[str, bytes]:
    def chart() -> Figure:
        rows = [[preprocess(image, steps[:n]) for image in images] for n in range(len(steps) + 1)]
        figure, (ax,) = panels(1, 1, height=0.4 + 1.3 * len(rows))
        ax.imshow(sheet(np.array(rows)), extent=(-0.5, len(images) - 0.5, len(rows) - 0.5, -0.5))
        ax.set_xticks(range(len(images)), short_names(labels))
        ax.set_yticks(range(len(rows)), ["as stored", *(f"+ {step}" for step in steps)])
        return figure

    return as_svg({"preprocessing": chart})
