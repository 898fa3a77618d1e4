"""The error that users are meant to see."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 30


class InputError(ValueError):
    """The input or an option is wrong. The message says where, what was found and what to do.

    Its first argument spells options as the command does. Once it has left a public function,
    `str` gives it as Python spells them.
    """

    in_python: str | None = None

    def __str__(self) -> str:
        return self.in_python or super().__str__()


def unknown(what: str, name: str, allowed: Iterable[str]) -> InputError:
    """The error for a name that is not among the allowed ones.

    >>> print(unknown("model", "rigde", ["lasso", "ridge"]))
    There is no model 'rigde'. Did you mean 'ridge'? Choose from: lasso, ridge.
    """
    by_folded = {choice.casefold(): choice for choice in allowed}
    wanted = name.strip().casefold()
    nearest = get_close_matches(wanted, by_folded, n=1) or sorted(
        (choice for choice in by_folded if wanted in choice), key=len
    )
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    choices = listed(by_folded.values(), _MOST_LISTED)
    return InputError(f"There is no {what} {name!r}.{hint} Choose from: {choices}.")


def listed(items: Iterable[object], most: int = 6) -> str:
    """Items joined with commas, cut short after `most`."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def needs_columns(absent: Iterable[str]) -> str:
    return f"the model needs the column {listed(map(repr, absent))}."


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(
        f"{what} needs the {extra} extra. In Leadline's folder: pip install '.[{extra}]'"
    )


def without_secrets(text: str) -> str:
    """Text whose URLs have lost their passwords and queries.

    >>> without_secrets("ftp://ann:secret@host/a.csv?token=1")
    'ftp://host/a.csv'
    >>> without_secrets("s3://key:se/cret@logs/a.csv"), without_secrets("http://host:80/a@2.csv")
    ('s3://logs/a.csv', 'http://host:80/a@2.csv')
    """
    login = r"[^/\s]*@|[^/\s:]+:(?!\d+/)[^\s@]*@"
    return re.sub(rf"(?<=://)(?:{login})?([^?\s]*)(?:\?\S*)?", r"\1", text)
