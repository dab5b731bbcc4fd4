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
from bnnstan.plots.style import limits_around, text_style
from bnnstan.posterior.verdict import Verdict
from bnnstan.report.tables import as_text

Panel = tuple[str, Callable[[Axes], Any]]


@dataclass(frozen=True)
class Exhibit:
    """One picture, or a list of bars. Its names are the page's text, so they wrap and show in any script."""

    title: str
    note: str = ""
    image: bytes = field(default=b"", repr=False)
    bars: Sequence[dict[str, str]] = ()
    is_wide: bool = False


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    table: pd.DataFrame | None = None
    image: bytes = field(default=b"", repr=False)
    exhibits: Sequence[Exhibit] = ()
    footnote: str = ""
    is_folded: bool = False


def draw(panels: Sequence[Panel], height: float = 3.2, width: float = 4, dpi: int = 90) -> bytes:
    """A PNG image of titled panels."""
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure((width * columns, height * rows), layout="constrained")
    image = io.BytesIO()
    with warnings.catch_warnings():
        # The page's text still shows a name that no installed font can.
        warnings.filterwarnings("ignore", "Glyph")
        for place, (title, plot) in enumerate(panels, start=1):
            ax = figure.add_subplot(rows, columns, place)
            plot(ax)
            ax.set_title(title, **text_style([title]))
        figure.savefig(image, format="png", dpi=dpi)
    return image.getvalue()


def picture(title: str, note: str, plot: Callable[[Axes], Any], is_wide: bool = False) -> Exhibit:
    return Exhibit(title, note, draw([("", plot)], 2.8, 6.5 if is_wide else 3.7, 150), is_wide=is_wide)


def bars(table: pd.DataFrame, say: Callable[[float], str], from_zero: bool = False) -> list[dict[str, str]]:
    """From `mean`, `lower` and `upper`. An interval far wider than the rest runs off its line."""
    low, high = limits_around(table["mean"].to_numpy(), table[["lower", "upper"]].to_numpy())
    low = 0 if from_zero else low
    places = ((table[["lower", "mean", "upper"]] - low) / (high - low)).clip(0, 1).map("{:.1%}".format)
    return [
        {"name": str(name), "value": say(row["mean"]), "range": f"{say(row['lower'])} to {say(row['upper'])}"}
        | place
        for (name, row), place in zip(table.iterrows(), places.to_dict("records"), strict=True)
    ]


def write_page(
    path: PathLike,
    title: str,
    sections: Sequence[Section],
    subtitle: str = "",
    verdict: Verdict | None = None,
) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("bnnstan", "report"), autoescape=True)
    templates.filters |= {"base64": lambda image: base64.b64encode(image).decode(), "as_text": as_text}
    page = templates.get_template("page.html").render(
        title=title, subtitle=subtitle, verdict=verdict, sections=sections
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
