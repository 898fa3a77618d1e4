"""Command-line options made from the settings, so that each is declared once."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer
from typer.core import TyperCommand

from leadline.core.errors import InputError
from leadline.core.settings import CommonSettings, choices, flag

_CONFIG = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Read settings from a TOML file.")
]


class OnceOnly(TyperCommand):
    """Refuses a second value for an option that takes one, where the last would win unsaid."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                raise InputError(f"{option.opts[0]} was given {count} times. Give it only once.")
        return super().parse_args(ctx, args)


def with_options[Command: Callable[..., None]](
    kind: type[CommonSettings], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command, in place of its `**options`, an option for each setting.

    Every option defaults to None, which leaves the setting to the file or to its own default.
    """

    def extend(command: Command) -> Command:
        own = list(inspect.signature(command).parameters.values())[:-1]
        declared = [item for item in fields(kind) if item.metadata and item.name not in without]
        # A job's own settings come first in its help, and those it inherits after.
        depth = {
            name: i for i, base in enumerate(kind.__mro__) for name in inspect.get_annotations(base)
        }
        annotations = {
            item.name: _annotation(item) for item in sorted(declared, key=lambda i: depth[i.name])
        }
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
            for name, annotation in (annotations | {"config": _CONFIG}).items()
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return extend


def _annotation(setting: Field) -> Any:
    name, words = flag(setting.name), setting.metadata["help"]
    if allowed := choices(setting.type):
        words += f" One of: {', '.join(allowed)}."
    if setting.default not in (None, ()) and not isinstance(setting.default, bool):
        words += f" Default: {setting.default}."
    if setting.type in (bool, bool | None):
        both = name if setting.default is False else f"{name}/--no-{name[2:]}"
        return Annotated[bool | None, typer.Option(both, help=words, show_default=False)]
    repeats = get_origin(setting.type) is tuple
    option = typer.Option(
        name, metavar=setting.metadata["value"], help=words + " Can be repeated." * repeats
    )
    return Annotated[list[str] | None if repeats else str | None, option]
