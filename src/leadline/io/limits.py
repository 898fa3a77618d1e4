"""Limits on input, set well above real use."""

from leadline.core.errors import InputError

MOST_COLUMNS = 10_000
MOST_MERGED_CELLS = 500_000_000
DEEPEST_NESTING = 32
LONGEST_LINE = 16 * 2**20
LARGEST_UNPACKED = 4 * 2**30


class NotData(InputError):
    """A file that is not a log at all. In a folder it is skipped, where a broken log is a fault."""


def check_columns(count: int, hint: str = "") -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"it has {count:,} columns, and the limit is {MOST_COLUMNS:,}.{hint}")


def check_unpacked(size: int) -> None:
    if size > LARGEST_UNPACKED:
        raise InputError(
            f"it unpacks to more than the limit of {LARGEST_UNPACKED >> 30} GB. "
            "Unpack it yourself, or split it."
        )


def check_lines(data: bytes) -> None:
    """Refuse a line past the limit, looking at one line end per stretch of that length."""
    start = 0
    while start + LONGEST_LINE < len(data):
        start = data.rfind(b"\n", start, start + LONGEST_LINE + 1) + 1
        if not start:
            raise InputError(f"a line is longer than the limit of {LONGEST_LINE >> 20} MB.")


def check_cells(rows: int, columns: int) -> None:
    check_columns(columns, " Choose some with --input.")
    if rows * columns > MOST_MERGED_CELLS:
        raise InputError(
            f"merged, its {columns:,} channels have {rows:,} rows. That is more than the limit of "
            f"{MOST_MERGED_CELLS:,} values. Choose some with --input, or give an --interval."
        )
