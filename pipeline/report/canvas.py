"""What all charts share: style, panels, labels and files.

A chart is a list of panels, each as wide as a phone. A page sets them side by side where there is
room, so that their text never has to shrink.
"""

import io
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.rcsetup import cycler

from lesionforge.pipeline.pages.rendering import data_url

PANEL_INCHES = 3.5
_COLUMNS_IN_A_FILE, _COLUMNS_ON_PAPER = 3, 2
_ROWS_ON_A_SHEET, _SHEET_INCHES = 5, 20
_POINTS_AN_INCH = 72
_LETTERS_IN_A_TITLE = 44
# Okabe and Ito's colours, which colour-blind readers can tell apart; markers serve in print.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"]
MARKERS = "os^Dv<>"
GREY, GRID, STRIPE = "#5a6675", "#dde2e8", "#f4f6f9"
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS, marker=list(MARKERS)),
    "figure.titlesize": 9.5,
    "grid.color": GRID,
    "lines.markersize": 4,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "pdf.fonttype": "truetype",  # publishers refuse the default, Type 3
    "font.family": "sans-serif",
    "svg.hashsalt": "lesionforge",
    "text.parse_math": False,  # class names may hold `$`
}


@dataclass(frozen=True)
class Panel:
    title: str
    height: float
    """In inches, as is the width."""
    draw: Callable[[Axes], object]
    width: float = PANEL_INCHES
    is_key: bool = False


Chart = Sequence[Panel]


def key_panel(marks: Mapping[str, Artist]) -> Panel:
    """The legend of the panels beside it."""

    def draw(ax: Axes) -> None:
        ax.legend(marks.values(), marks, loc="upper center")
        ax.set_axis_off()

    return Panel("Key", 0.5 + 0.2 * len(marks), draw, is_key=True)


def for_page(chart: Chart, file: Path | None = None) -> list[dict[str, Any]]:
    """Each panel as a template shows it. `file` gets the whole chart as one SVG."""
    pictures = list(map(_as_svg, chart))
    if file:
        file.write_bytes(_side_by_side(chart, pictures))
    return [
        {
            "title": panel.title,
            "url": data_url(picture, "image/svg+xml"),
            "wide": panel.width > PANEL_INCHES,
        }
        for panel, picture in zip(chart, pictures, strict=True)
    ]


def on_sheets(name: str, chart: Chart) -> dict[str, Chart]:
    """`name`, `name_2` and so on, each with the key.

    One sheet for 50 classes could not be read on a page, and would take minutes to lay out.
    """
    keys = [panel for panel in chart if panel.is_key]
    others = (panel for panel in chart if not panel.is_key)
    rows_that_fit = int(_SHEET_INCHES / max(panel.height for panel in chart))
    cells = _COLUMNS_ON_PAPER * min(max(1, rows_that_fit), _ROWS_ON_A_SHEET)
    sheets = enumerate(batched(others, cells - len(keys), strict=False), 1)
    return {name if n == 1 else f"{name}_{n}": [*keys, *panels] for n, panels in sheets}


def write_pdf(chart: Chart, file: Path) -> None:
    columns, rows, width, height = _grid(chart, _COLUMNS_ON_PAPER)
    with _style():
        figure = Figure((columns * width, rows * height), layout="constrained")
        cells = figure.add_gridspec(rows, columns)
        for number, panel in enumerate(chart):
            _draw(panel, figure.add_subfigure(cells[number]))
        figure.savefig(file, format="pdf", metadata={"CreationDate": None})


def _style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]


def _draw(panel: Panel, figure: Figure | SubFigure) -> None:
    lines = (textwrap.fill(line, _LETTERS_IN_A_TITLE) for line in panel.title.splitlines())
    figure.suptitle("\n".join(lines))
    panel.draw(figure.add_subplot())


def _as_svg(panel: Panel) -> bytes:
    with _style():
        _draw(panel, figure := Figure((panel.width, panel.height), _POINTS_AN_INCH))
        FigureCanvasSVG(figure)  # its text is then measured as the file will hold it
        ConstrainedLayoutEngine().execute(figure)  # left to `savefig`, this draws everything twice
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()


def _grid(chart: Chart, most_columns: int) -> tuple[int, int, float, float]:
    """Columns and rows, and the width and height of a cell."""
    columns = min(most_columns, len(chart))
    width, height = max(panel.width for panel in chart), max(panel.height for panel in chart)
    return columns, math.ceil(len(chart) / columns), width, height


def _side_by_side(chart: Chart, pictures: Sequence[bytes]) -> bytes:
    columns, rows, width, height = _grid(chart, _COLUMNS_IN_A_FILE)
    ElementTree.register_namespace("", svg := "http://www.w3.org/2000/svg")
    whole = ElementTree.Element(f"{{{svg}}}svg")
    whole.attrib |= {"width": _points(columns * width), "height": _points(rows * height)}
    for number, picture in enumerate(pictures):
        row, column = divmod(number, columns)
        whole.append(part := ElementTree.fromstring(picture))
        part.attrib |= {"x": _points(column * width), "y": _points(row * height)}
    return ElementTree.tostring(whole)


def _points(inches: float) -> str:
    return f"{inches * _POINTS_AN_INCH:g}pt"


def printable(name: str) -> str:
    """SVG cannot hold control characters."""
    return "".join(filter(str.isprintable, name))


def short(name: str, letters: int = 18) -> str:
    name = printable(name)
    return name if len(name) <= letters else f"{name[: letters - 1]}…"


def short_names(names: Iterable[str]) -> list[str]:
    return [short(name) for name in names]
