"""What all charts share: style, panels, labels and SVG."""

import io
import math
from collections.abc import Callable, Iterable, Mapping

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers serve in print.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"]
MARKERS = "os^Dv<>"
GREY, GRID = "#5a6675", "#dde2e8"
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS, marker=list(MARKERS)),
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # or every title is measured against its neighbours, slowly
    "grid.color": GRID,
    "lines.markersize": 4,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "svg.hashsalt": "lesionforge",
    "text.parse_math": False,  # class names may hold `$`
}


def as_svg(charts: Mapping[str, Callable[[], Figure]]) -> dict[str, bytes]:
    files = {}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for name, chart in charts.items():
            chart().savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
            files[name] = buffer.getvalue()
    return files


def panels(
    count: int, columns: int, height: float, width: float = 11.5
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((width, rows * height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def short(name: str) -> str:
    name = "".join(filter(str.isprintable, name))  # SVG cannot hold control characters
    return name if len(name) <= 26 else f"{name[:25]}…"


def short_names(names: Iterable[str]) -> list[str]:
    return [short(name) for name in names]
