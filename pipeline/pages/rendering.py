"""Pages that are one file each and open offline. Everything put into them is escaped."""

import base64
import html
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

_MOST_DIGITS = 9  # beyond them lies only the rounding of sums


def render(template: str, path: Path, **values: Any) -> None:
    path.write_text(rendered(template, **values), "utf-8")


def rendered(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": figure,
        "signed": signed,
        "percent": percent,
        "exact_percent": exact_percent,
        "text": _in_markdown,
    }
    return environment


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def figure(value: float | None, digits: int = 2) -> str:
    return "n/a" if value is None or math.isnan(value) else f"{value:,.{digits}f}"


def signed(value: float | None, digits: int = 2) -> str:
    """With more digits where fewer would show a zero. Only zero itself has no sign."""
    if value is None or math.isnan(value):
        return "n/a"
    for shown in range(digits, _MOST_DIGITS + 1):
        if round(float(value), shown):
            return f"{value:+.{shown}f}".replace("-", "\N{MINUS SIGN}")
    return figure(0, digits)


def percent(value: float | None) -> str:
    """With more digits where fewer would turn some into none, or most into all."""
    if value is None or math.isnan(value):
        return "n/a"
    for shown in range(_MOST_DIGITS - 1):
        if round(100 * float(value), shown) not in (0, 100):
            return f"{value:.{shown}%}"
    return f"{value:z.0%}"


def exact_percent(value: float) -> str:
    """For a setting, such as 97.5%."""
    return f"{100 * value:g}%"


def _in_markdown(text: str) -> Markup:
    """Quotes stay as they are, because a card is also read as plain text."""
    plain = html.escape(" ".join(str(text).split()), quote=False)
    return Markup(re.sub(r"([\\`*\[\]|$#~]|(?<!\w)_|_(?!\w))", r"\\\1", plain))
