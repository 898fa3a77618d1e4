"""A long block of metadata or comments above a table of delimited text."""

import re

from leadline.io.parsing.header import is_value

_SHORT = 100  # lines; a header that comes within so many is found without help
_LONGEST = 20_000  # lines
_KEPT = 20  # lines above the first row, among which the header is
_TAIL, _CONFIRMING_ROWS = (
    20,
    8,
)  # lines that show what a row looks like, and that must follow the first
_CELLS = re.compile(r'[^,;\t| "]+')


def without_preamble(data: bytes, header: int | None) -> tuple[bytes, list[str]]:
    """The text from shortly above its table or from line `header`, and the lines before that."""
    early = data[: 2**20].split(b"\n", _SHORT + _CONFIRMING_ROWS)[_SHORT:-1]
    if (header or 0) <= _SHORT and (header is not None or all(map(_starts_a_row, early))):
        return data, []
    lines = data[: 2**22].split(b"\n", _LONGEST)[:-1]
    count = header - 1 if header else _rows_start(lines) - _KEPT
    if not _SHORT - _KEPT < count < len(lines):
        return data, []
    above = lines[:count]
    titles = [line.decode(errors="replace").strip()[:200] for line in above if line.strip()]
    return data[sum(map(len, above)) + count :], titles


def _starts_a_row(line: bytes) -> bool:
    return bool(re.match(rb"""[\s"'\[(,;]*[-+.]?\d""", line))


def _count_cells(line: bytes) -> tuple[int, int]:
    """How many values and how many words a line has. A comment has no values."""
    cells = _CELLS.findall(line[:2000].decode(errors="replace").strip())
    values = 0 if line.lstrip().startswith((b"#", b"*", b"%", b"//")) else sum(map(is_value, cells))
    return values, len(cells) - values


def _rows_start(lines: list[bytes]) -> int:
    """Where lines like the last ones begin; 0 if those before them may be rows too."""
    tail = [_count_cells(line) for line in lines[-5 * _TAIL :] if line.strip()][-_TAIL:] or [(0, 0)]
    values, words = (sorted(own)[len(own) * 3 // 4] for own in zip(*tail, strict=True))
    run = alike = 0
    for place, line in enumerate(lines):
        own = _count_cells(line)
        is_row = own[0] >= max(1, values / 2) and own[1] <= words
        run = run + 1 if is_row else 0
        if run == _CONFIRMING_ROWS:
            start = place + 1 - _CONFIRMING_ROWS
            return start if 5 * (alike - _CONFIRMING_ROWS) < start else 0
        alike += is_row or _starts_a_row(line)
    return 0
