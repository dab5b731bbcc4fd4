"""The largest problems that bnnstan accepts. docs/tables.md lists them."""

from bnnstan.errors import InputError

FILE_BYTES = 1_000_000_000
FILE_COLUMNS = 10_000
SHEET_CELLS = 20_000_000
ROWS = 2_000_000
FEATURES = 2_000
CELLS = 100_000_000
LEVELS = 100_000
INDICATORS = 200
LAYERS = 10
WEIGHTS = 200_000
FULL_RANK_WEIGHTS = 5_000
RANK = 50
AMORTIZED_ROWS = 1_000
AMORTIZED_PARAMETERS = 50
STORED_VALUES = 200_000_000


def require_within(size: int, limit: int, what: str, advice: str = "") -> None:
    if size > limit:
        raise InputError(f"There are {size:,} {what}; the limit is {limit:,}. {advice}".strip())
