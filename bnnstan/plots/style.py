"""Axes that a reader can read: prices, dates, skewed amounts, and names in any script."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from matplotlib import dates, font_manager, rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

MODEL, OBSERVED, GUIDE, MISSED = "#2166ac", "#222222", "0.6", "#d6402b"
_LONGEST_NAME = 36


@cache
def _family_with(character: str) -> str | None:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != "DejaVu Sans", font.name))
    drawn = (font.name for font in fonts if font_manager.get_font(font.fname).get_char_index(ord(character)))
    return next((name for name in drawn if not name.startswith("Last Resort")), None)


def text_style(texts: Iterable[str]) -> dict[str, Any]:
    """For users' names: an installed font for each character, and no dollar sign read as mathematics."""
    needed = {_family_with(each) for text in texts for each in text if not each.isascii()}
    return {"parse_math": False, "fontfamily": [*rcParams["font.family"], *sorted(filter(None, needed))]}


def shortened(name: Any) -> str:
    """Names that differ often do so at the end, so the middle goes."""
    text, half = str(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


class _Amounts(ticker.Formatter):
    """250k and 1.5M, with no exponent or offset in the corner. Years stay as they are."""

    def __call__(self, value: float, place: int | None = None) -> str:
        largest = np.abs(self.axis.get_view_interval()).max()  # type: ignore[union-attr]
        for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
            if size <= abs(value) < 1e12 and largest >= 1e4:
                return self.fix_minus(f"{value / size:.8g}{suffix}")
        return self.fix_minus(f"{0 if abs(value) < 1e-10 * largest else value:.8g}")


def axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    for axis, label in ((ax.xaxis, x_label), (ax.yaxis, y_label)):
        axis.set_label_text(label, wrap=True, **text_style([label]))
        axis.set_major_formatter(_Amounts())
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def as_dates(axis: Axis) -> None:
    axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def as_shares(*each: Axis) -> None:
    for axis in each:
        axis.set_major_formatter(ticker.PercentFormatter(1))


def unskewed(ax: Axes, which: str, values: np.ndarray) -> bool:
    """Makes axes logarithmic, but for a straight part near zero, if a few values would crush the rest."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(sizes) == 0 or sizes.max() < 20 * np.median(sizes):
        return False
    straight = 10 ** np.floor(np.log10(np.quantile(sizes, 0.15)))
    for name in which:
        getattr(ax, f"set_{name}scale")("symlog", linthresh=straight, linscale=0.5)
        getattr(ax, f"{name}axis").set_major_formatter(_Amounts())
    return True


def limits_around(values: np.ndarray, bounds: np.ndarray) -> tuple[float, float]:
    """All of `values`, and those of `bounds` that are not so far out as to crush the others."""
    finite = np.r_[values, bounds[np.isfinite(bounds)]]
    low, high = np.quantile(finite, [0.1, 0.9])
    shown = np.r_[values, finite[(2 * low - high <= finite) & (finite <= 2 * high - low)]]
    margin = 0.06 * (np.ptp(shown) or 1)
    return shown.min() - margin, shown.max() + margin
