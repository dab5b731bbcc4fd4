"""One HTML page of text, tables and figures. The template escapes all text."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bnnstan.files import PathLike, replacing
from bnnstan.report.tables import as_text

Panel = tuple[str, Callable[[Axes], Any]]

_COLUMNS = 3


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    table: pd.DataFrame | None = None
    image: bytes = field(default=b"", repr=False)


def draw(panels: Sequence[Panel], height: float = 3.2) -> bytes:
    """A PNG image of titled panels."""
    columns = min(_COLUMNS, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure((max(6, 4 * columns), height * rows), layout="constrained")
    image = io.BytesIO()
    with warnings.catch_warnings():
        # The page's text still shows a name that the plots' font cannot.
        warnings.filterwarnings("ignore", "Glyph")
        for place, (title, plot) in enumerate(panels, start=1):
            ax = figure.add_subplot(rows, columns, place)
            plot(ax)
            ax.set_title(title, parse_math=False)
        figure.savefig(image, format="png", dpi=90)
    return image.getvalue()


def write_page(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("bnnstan", "report"), autoescape=True)
    templates.filters |= {"base64": lambda image: base64.b64encode(image).decode(), "as_text": as_text}
    page = templates.get_template("page.html").render(title=title, sections=sections)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
