"""Dates, times of day and durations as people write them."""

import datetime
import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bnnstan.data import cells

ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:letters]: number for number, name in enumerate(_MONTHS.split(), 1) for letters in (3, 4, 9)
}
_FILLER = re.compile(
    r"\b(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b|(?<=\d)(st|nd|rd|th)\b|\bof\b"
)
# From what a date looks like (Y: four digits, n: one or two, M: a month's name, Q: a Q) to what it means.
_LAYOUTS = {
    **{"Ynn": "ymd", "YMn": "ymd", "nMY": "dmy", "nMn": "dmy", "MnY": "mdy", "Mnn": "mdy"},
    **{"Yn": "ym", "YM": "ym", "nY": "my", "MY": "my", "Mn": "my", "YQn": "y-q", "QnY": "-qy"},
}
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7}
_HALF = r" ?(?P<half>[aApP]\.?[mM]\.?)?"
_STAMP = (
    r"^(?P<day>.+?)(?:[T ,:]+(?P<hours>[01]?\d|2[0-4]):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    rf"{_HALF} ?(?P<zone>{'|'.join(_ZONE_HOURS)}|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)?)?$"
)
_CLOCK = (
    r"^(?P<minus>-)?(?:(?P<days>\d+) days?,? )?(?P<hours>\d+)"
    rf"(?::(?P<minutes>[0-5]\d(?:\.\d+)?)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?{_HALF}$"
)
_WORDED = (
    r"^(?:(?P<days>\d+) ?d(?:ays?)? ?)?(?:(?P<hours>\d+) ?h(?:ours?|rs?)? ?)?"
    r"(?:(?P<minutes>\d+) ?m(?:ins?|inutes?)? ?)?(?:(?P<seconds>\d+(?:\.\d+)?) ?s(?:ecs?|econds?)?)?$"
)
_NO_DATE = np.datetime64("NaT", "us")
# All that every supported pandas can hold. Dates beyond, such as 9999-12-31, stand for "none".
_EARLIEST, _LATEST = np.datetime64("1678-01-01", "us"), np.datetime64("2262-01-01", "us")


def _seconds(part: dict[str, pa.Array]) -> np.ndarray:
    hours, minutes, seconds = (
        np.nan_to_num(cells.as_floats(part[name])) for name in ("hours", "minutes", "seconds")
    )
    is_early, is_late = (cells.matches(part["half"], f"(?i){letter}.*") for letter in "ap")
    return 3600 * np.where(is_early | is_late, hours % 12 + 12 * is_late, hours) + 60 * minutes + seconds


def _offset_minutes(zone: str) -> float:
    if found := re.search(r"([-+])(\d\d?):?(\d\d)?$", zone):
        return int(found[1] + "1") * (60 * int(found[2]) + int(found[3] or 0))
    return 60 * _ZONE_HOURS.get(zone, np.nan)


def _tokens(day: str) -> tuple[str, list[str]]:
    """The shape of a date, as in _LAYOUTS, and its numbers. The shape is "" if the text is no date."""
    day = _FILLER.sub("", day.lower()).strip(" ,")
    if found := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", day):
        return "Ynn", list(found.groups())
    # As statistics offices write a month, and ISO 8601 a week.
    if found := re.fullmatch(r"(\d{4})[- ]?m(\d\d?)", day):
        return "Yn", list(found.groups())
    if found := re.fullmatch(r"(\d{4})[- ]?w(\d\d?)", day):
        with suppress(ValueError):
            return "Ynn", str(datetime.date.fromisocalendar(int(found[1]), int(found[2]), 1)).split("-")
    tokens = re.findall(r"[0-9]+|[^-/., 0-9]+", day)
    shape = "".join(
        "M" if token in _MONTH_NUMBERS else "Q" if token == "q" else _digits_shape(token) for token in tokens
    )
    # Versions such as 1.2.10, ranges such as 5-2000 and days with no year look much like dates.
    rule = {"nnn": r".*[-/]\d\d|\d\d\.\d\d\.\d\d", "Yn": r"\d+[-/]\d\d", "nY": r"\d\d?/\d+|\d\d-\d+"}
    if not re.fullmatch((rule | {"Mn": r"\w+[-/]\d\d"}).get(shape, ".*"), day):
        return "", []
    return shape, [str(_MONTH_NUMBERS.get(token, token)) for token in tokens]


def _digits_shape(token: str) -> str:
    return {1: "n", 2: "n", 4: "Y"}.get(len(token), "?") if token.isascii() and token.isdigit() else "?"


def _layout(shape: str, order: str) -> str:
    return order if shape == "nnn" or (shape == "nnY" and order != "ymd") else _LAYOUTS.get(shape, "")


def _date(shape: str, tokens: list[str], order: str, first_year: int) -> datetime.date | None:
    if not (layout := _layout(shape, order)):
        return None
    part = dict(zip(layout, tokens, strict=True))
    year = int(part["y"]) if len(part["y"]) == 4 else first_year + (int(part["y"]) - first_year) % 100
    month = 3 * int(part["q"]) - 2 if "q" in part else int(part["m"])
    with suppress(ValueError):
        return datetime.date(year, month, int(part.get("d", 1)))
    return None


class Dates:
    """What each cell of a column would be under each order of day and month."""

    def __init__(self, column: pd.Series, missing: Collection[str] = ()) -> None:
        self.column, self._missing = column, missing
        self.offsets = np.full(len(column), np.nan)
        """Minutes ahead of UTC, for the cells that say."""
        self._days: list[tuple[str, list[str]]] = []
        self._is_dotted = False
        if column.dtype.kind == "M":
            self._clock = column.dt.tz_localize(None).to_numpy("datetime64[us]")
            self.is_filled = ~np.isnat(self._clock)
            if column.dt.tz is not None:
                utc = column.dt.tz_convert(None).to_numpy("datetime64[us]")
                self.offsets = (self._clock - utc) / np.timedelta64(1, "m")
            return
        text = cells.split(cells.as_labels(column, [*cells.GAP_WORDS, *missing]))[1]
        self.is_filled = cells.is_true(text.is_valid())
        try:
            pc.cast(text[:100], pa.timestamp("us"))
            self._clock = pc.cast(text, pa.timestamp("us")).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            self._take_apart(text)

    def _take_apart(self, text: pa.Array) -> None:
        stamps, which = cells.distinct(text)
        part = cells.parts(stamps, _STAMP)
        self._since_midnight = np.round(_seconds(part) * 1e6).astype("timedelta64[us]")[which]
        zones, which_zone = cells.distinct(part["zone"])
        self.offsets = np.array(list(map(_offset_minutes, zones.to_pylist())), float)[which_zone][which]
        days, which_day = cells.distinct(part["day"])
        self._which_day = which_day[which]
        self._days = list(map(_tokens, days.to_pylist()))
        self._is_dotted = not cells.matches(days, r".*\b\d\d?[-/ ]\d\d?[-/ ]\d+").any()

    def _read(self, order: str, first_year: int = 1969) -> np.ndarray:
        if not self._days:
            return self._clock
        days = np.array([_date(*day, order, first_year) for day in self._days], "datetime64[us]")
        return days[self._which_day] + self._since_midnight

    @property
    def is_date(self) -> np.ndarray:
        return np.any([~np.isnat(self._read(order)) for order in ORDERS[:2]], axis=0)

    def _refuse_order(self, bad: np.ndarray, choices: str, order: str) -> None:
        if bad.any():
            advice = f"Say which with {cells.setting(self.column, 'order', order)}, or write 2024-01-31."
            cells.refuse_cell(self.column, bad, f"could be {choices}. {advice}")

    def find_order(self) -> str | None:
        """None if no cell depends on it."""
        if not any(shape in ("nnn", "nnY") for shape, _ in self._days):
            return None
        read = {order: self._read(order) for order in ORDERS}
        unread = {order: np.isnat(own).sum() for order, own in read.items()}
        best = min(ORDERS, key=unread.__getitem__)
        if best == "dmy" and unread["mdy"] == unread["dmy"] and not self._is_dotted:
            self._refuse_order(_differ(read["dmy"], read["mdy"]), "day first or month first", "dmy")
        # Days of the month that were taken for years would spread the dates over three decades.
        if unread["ymd"] == unread[best] and len(self._short_years("ymd")) < len(self._short_years(best)) / 3:
            self._refuse_order(_differ(read["ymd"], read[best]), "year first or year last", "ymd")
        return best

    def _short_years(self, order: str) -> np.ndarray:
        parts = (dict(zip(_layout(shape, order), tokens, strict=False)) for shape, tokens in self._days)
        return np.unique([int(part["y"]) for part in parts if 0 < len(part.get("y", "")) < 4])

    def find_first_year(self, order: str | None) -> int:
        """The first of the hundred years that a two-digit year can mean: those around the column's own."""
        years, now = self._short_years(order or "dmy"), datetime.date.today().year
        if not len(years):
            known = (read := self._read(order or "dmy"))[~np.isnat(read)].astype("datetime64[Y]").astype(int)
            return int(round(1970 + np.median(known) - 50, -1)) if len(known) else 1969
        gaps = np.diff(years, append=years[0] + 100)
        soon = now + 5
        start = soon - (soon - years[(gaps.argmax() + 1) % len(years)]) % 100
        if start + 100 - gaps.max() > now + 10:
            late = self._read(order or "dmy", start) > np.datetime64(str(now + 10))
            advice = f"Give the earliest year with {cells.setting(self.column, 'first_year', 1920)}."
            cells.refuse_cell(self.column, late, f"could be in this century or the last. {advice}")
        return int(start - gaps.max() // 2)

    def find_zone(self) -> str | None:
        """A zone's name, or else the offsets from UTC that the cells have, commonest first."""
        zone = getattr(self.column.dtype, "tz", None)
        if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
            return str(name)
        offsets = [int(minutes) for minutes in pd.Series(self.offsets).value_counts().index]
        spelled = " ".join(
            f"{'-' if own < 0 else '+'}{abs(own) // 60:02}:{abs(own) % 60:02}" for own in offsets
        )
        return "UTC" if offsets == [0] else spelled or None

    def require(self, order: str | None, first_year: int | None, zone: str | None) -> np.ndarray:
        """The local clock's readings in `zone`, with NaT for gaps only."""
        clock = self._read(order or "dmy", first_year or 1969)
        if order is None and self._days:
            month_first = self._read("mdy", first_year or 1969)
            if not self._is_dotted:
                likelier = "mdy" if np.isnat(month_first).sum() < np.isnat(clock).sum() else "dmy"
                self._refuse_order(_differ(clock, month_first), "day first or month first", likelier)
            clock = np.where(np.isnat(clock), month_first, clock)
        if (stray := self.is_filled & np.isnat(clock)).any():
            advice = f"Correct the cell, or use {cells.setting(self.column, 'kind', 'category')}."
            layout = f" in the order {order}" if order else ""
            cells.refuse_cell(self.column, stray, f"is not a date{layout} like the others. {advice}")
        codes = [_date(*_tokens(code), order or "dmy", first_year or 1969) for code in self._missing]
        clock = np.where(
            np.isin(clock.astype("datetime64[D]"), np.array(codes, "datetime64[D]")), _NO_DATE, clock
        )
        if (far := (clock < _EARLIEST) | (clock >= _LATEST)).any():
            code = clock[far][0].astype("datetime64[D]")
            advice = f"If it stands for no date, give --missing {code} (in Python, missing=['{code}'])."
            cells.refuse_cell(self.column, far, f"is outside the years 1678 to 2261. {advice}")
        return self._in_zone(clock, zone)

    def _in_zone(self, clock: np.ndarray, zone: str | None) -> np.ndarray:
        is_aware = ~np.isnan(self.offsets) & ~np.isnat(clock)
        if not is_aware.any():
            return clock
        if zone is None:
            advice = f"Remove it, or give the model's zone with {cells.setting(self.column, 'zone', 'UTC')}."
            cells.refuse_cell(self.column, is_aware, f"has a time zone, unlike the training times. {advice}")
        utc = clock - (np.nan_to_num(self.offsets) * 60e6).astype("timedelta64[us]")
        if zone[0] in "+-":
            own = list(map(_offset_minutes, zone.split()))
            is_aware &= ~np.isin(self.offsets, own)
            local = utc + np.timedelta64(int(own[0]), "m")
        else:
            local = pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy(clock.dtype)
        return np.where(is_aware, local, clock)


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first < second) | (first > second)


class Clocks:
    """A column's cells as times of day or durations."""

    def __init__(self, column: pd.Series, missing: Collection[str] = ()) -> None:
        self.column = column
        self.typed, text = cells.split(column)
        self.text = text = cells.without(text, [*cells.GAP_WORDS, *missing])
        self.typed[np.isin(self.typed, cells.numeric_codes(missing))] = np.nan
        distinct, which = cells.distinct(text)
        part = cells.parts(distinct, _CLOCK)
        has = {name: cells.is_true(pc.not_equal(own, ""))[which] for name, own in part.items()}
        self.is_filled = cells.is_true(text.is_valid())
        self.is_clock = has["minutes"] | has["half"]
        self.is_short = has["minutes"] & ~has["seconds"] & ~has["days"]
        """Cells such as 5:30, which as a duration could be hours or minutes."""
        seconds = (_seconds(part) + 86400 * np.nan_to_num(cells.as_floats(part["days"])))[which]
        self.seconds = np.where(self.is_clock, np.where(has["minus"], -seconds, seconds), np.nan)
        self._has_half = has["half"].any()
        self._is_worded = np.zeros(len(column), bool)
        if not self.is_clock[self.is_filled].all():
            self._read_words(distinct, which)

    def _read_words(self, distinct: pa.Array, which: np.ndarray) -> None:
        """Durations such as 1h 30m."""
        amounts = np.array(list(map(cells.as_floats, cells.parts(distinct, _WORDED).values())))
        self._is_worded = ~np.isnan(amounts).all(axis=0)[which]
        worded = (np.array([86400, 3600, 60, 1]) @ np.nan_to_num(amounts))[which]
        self.seconds = np.where(self._is_worded, worded, self.seconds)
        self.is_clock |= self._is_worded

    @property
    def is_likely(self) -> bool:
        """Whether most cells are times or durations. A column of cells such as 5 m may hold lengths."""
        is_telling = self.is_clock & (~self._is_worded | cells.matches(self.text, r".*\d\D+ ?\d+ ?[hms].*"))
        # Beside 6m, the cell 8am is a code.
        is_mixed = self._has_half and self._is_worded.any()
        return bool(self.is_clock.mean() >= 0.5 and is_telling.any() and not is_mixed)

    @property
    def is_time_of_day(self) -> bool:
        """A stopwatch writes 0:07:01 or 26:15:00, and a clock 00:07 or 9:30 pm."""
        if (
            np.any((self.seconds < 0) | (self.seconds > 86400) | self._is_worded)
            or cells.matches(self.text, r"\d+:\d\d\..*").any()
        ):
            return False
        return bool(
            self._has_half or np.any(self.seconds >= 43200) or not cells.matches(self.text, r"\d:.*").any()
        )

    def find_unit(self) -> str | None:
        if not self.is_short.any():
            return None
        if cells.matches(self.text, r"\d+:\d\d\..*").any():
            return "m:ss"
        return "h:mm" if self.is_short[self.is_clock].all() else None

    def require(self, kind: str, unit: str | None) -> np.ndarray:
        """Hours since midnight for a time, and seconds for a duration. Typed numbers are those already."""
        column, seconds = self.column, self.seconds
        stray = self.is_filled & ~self.is_clock
        if kind == "time":
            stray |= (seconds < 0) | (seconds > 86400) | self._is_worded
        if stray.any():
            advice = f"Correct the cell, or use {cells.setting(column, 'kind', 'category')}."
            cells.refuse_cell(column, stray, f"is not a {kind} like the others. {advice}")
        if kind == "duration" and unit is None and self.is_short.any():
            advice = f"Say h:mm or m:ss with {cells.setting(column, 'unit', 'm:ss')}."
            cells.refuse_cell(
                column, self.is_short, f"could be hours and minutes, or minutes and seconds. {advice}"
            )
        if kind == "duration" and unit == "m:ss":
            seconds = np.where(self.is_short, seconds / 60, seconds)
        return np.where(self.is_filled, seconds / (3600 if kind == "time" else 1), self.typed)
