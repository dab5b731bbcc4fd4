"""Finding a label among a category's levels, however a later file or data frame spells it."""

import re
import unicodedata
from collections import defaultdict

from bnnstan.data.cells import GAP_WORDS

TRUTH = {"true": "true", "yes": "true", "false": "false", "no": "false"}
GAP, UNSEEN = -2, -1

_SHORT_TRUTH = {"1": "true", "y": "true", "t": "true", "0": "false", "n": "false", "f": "false"}
_NUMERAL = re.compile(r"(-?)0*(\d+)(?:[.,](\d*?)0*)?")
_PADDED = re.compile(r"0\d")


def loosely(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _key(label: str) -> str:
    if found := _NUMERAL.fullmatch(label):
        return f"{found[1]}{found[2]}.{found[3] or ''}".rstrip(".")
    key = loosely(label)
    return TRUTH.get(key, key)


def positions(labels: list[str], levels: list[str]) -> list[int]:
    """Each label's place among the levels, or UNSEEN, or GAP for a word such as NA that is no level.

    A label is a level if it is written so, or if just one level differs from it only in letter case or in
    how it spells a number or a truth value.
    """
    exact = {level: place for place, level in enumerate(levels)}
    if all(label in exact for label in labels):
        return [exact[label] for label in labels]
    alike = defaultdict(list)
    for place, level in enumerate(levels):
        alike[_key(level)].append(place)
    if alike.keys() <= {"true", "false"}:
        alike.update({short: alike[word] for short, word in _SHORT_TRUTH.items()})
    elif alike.keys() <= {"1", "0"}:
        alike.update(true=alike["1"], false=alike["0"])

    def nearest(label: str) -> int:
        places = alike.get(_key(label), [])
        # A spreadsheet turns 01 into 1, but nothing turns it into 001.
        if len(places) == 1 and not (_PADDED.match(label) and _PADDED.match(levels[places[0]])):
            return places[0]
        return GAP if label.lower() in GAP_WORDS else UNSEEN

    return [exact[label] if label in exact else nearest(label) for label in labels]
