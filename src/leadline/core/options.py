"""An option is used or refused, and errors spell it as the caller did."""

import errno
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from leadline.core.errors import InputError
from leadline.core.settings import (
    NETWORKS,
    RECIPES,
    RECURRENT,
    AudioTrainSettings,
    CleanSettings,
    CommonSettings,
    DenoiseSettings,
    HullSettings,
    ShipSettings,
    SurveySettings,
    TrainSettings,
    choices,
    every_option,
    flag,
)

_NETWORK_OPTIONS = "units epochs batch_size learning_rate dropout patience sigmoid"
# The options, when they are used, and what to tell a user who gives them at other times.
_CONDITIONS: dict[type, list[tuple[str, Callable[[Any], object], str]]] = {
    TrainSettings: [
        ("horizon truth", lambda s: not s.until, "together with --until"),
        (
            "tolerance cost",
            lambda s: s.selector == "auto",
            "unless the default selection method is used",
        ),
        ("trim", lambda s: s.align != "none", "without --align"),
        ("threshold repair", lambda s: s.outliers != "none", "without --outliers"),
        (
            "period",
            lambda s: s.denoise != "none" or s.selector == "hierarchical",
            "without --denoise or hierarchical selection",
        ),
        (
            "coefficient",
            lambda s: "correlation" in s.selector or (s.selector == "none" and s.max_sensors),
            "unless sensors are chosen by their correlation",
        ),
        (_NETWORK_OPTIONS, lambda s: s.model in NETWORKS, "unless --model is a neural network"),
        ("window", lambda s: s.model in RECURRENT, "unless --model is rnn, gru or lstm"),
        (
            "budget",
            lambda s: s.model not in ("linear", *NETWORKS) or s.budget == "0",
            "with a neural network or a linear model, because those are not tuned",
        ),
    ],
    ShipSettings: [
        ("group", lambda s: s.by in (None, "file", "folder"), "when --by names a column"),
        ("curve_draft", lambda s: s.speed_power, "without --speed-power"),
    ],
    HullSettings: [("cleaning_cost", lambda s: s.fuel_price, "without --fuel-price")],
    CleanSettings: [
        ("rule components robust", lambda s: s.method != "auto", "without --method"),
    ],
    SurveySettings: [("origin", lambda s: s.ais, "without --ais")],
    DenoiseSettings: [("noise", lambda s: s.method == "wiener", "with --method emd-wavelet")],
    AudioTrainSettings: [
        ("network", lambda s: not s.recipe, "with --recipe"),
        ("features", lambda s: s.recipe, "without --recipe"),
        ("budget", lambda s: s.recipe or s.budget == "0", "without --recipe"),
    ],
}


def unused(settings: CommonSettings) -> dict[str, str]:
    """The options that these settings leave with no effect, each with the reason."""
    return {
        name: reason
        for kind, conditions in _CONDITIONS.items()
        if isinstance(settings, kind)
        for names, is_used, reason in conditions
        if not is_used(settings)
        for name in names.split()
    }


def refuse(settings: CommonSettings, reasons: Mapping[str, str]) -> None:
    """Raise for the first of these options that is at neither its default nor its recipe's."""
    recipe = RECIPES.get(getattr(settings, "recipe", ""), {})
    for item in fields(settings):
        usual = (item.default, recipe.get(item.name, item.default))
        if item.metadata and item.name in reasons and getattr(settings, item.name) not in usual:
            raise InputError(f"{flag(item.name)} has no effect {reasons[item.name]}. Leave it out.")


@contextmanager
def user_errors() -> Iterator[None]:
    """Wraps every public function: a full disk or a locked file is an `InputError` too."""
    try:
        yield
    except InputError as error:
        error.in_python = as_python(error.args[0])
        raise
    except BrokenPipeError:
        raise
    except OSError as error:
        if os.name == "nt" and error.errno == errno.EINVAL and not error.filename:
            raise BrokenPipeError from None  # as Windows reports a closed pipe
        place = error.filename or "A result or a temporary file"
        raise InputError(f"{place} cannot be written or read: {error.strerror or error}.") from None


def as_python(message: str) -> str:
    """
    >>> as_python("Lower --max-sensors, or say --date-order day-first and --no-merge.")
    'Lower `max_sensors`, or say date_order="day-first" and merge=False.'
    """

    def keyword(found: re.Match[str]) -> str:
        name, after = found["name"].replace("-", "_"), found["after"] or ""
        options = every_option()
        if name == "force" or (name in options and not options[name].metadata.get("value")):
            return f"{name}={not found['no']}{after}"
        if name not in options:
            return found[0]
        if after[1:] in ("none", "file", "folder", *choices(options[name].type)):
            return f"{name}=" + re.sub(r"\b(?!or\b)\w[\w-]*", r'"\g<0>"', after[1:] + found["more"])
        return f"`{name}`{after}{found['more']}"

    spelling = r"(?<![\w/'-])--(?P<no>no-)?(?P<name>[a-z][a-z-]*)(?P<after> \w[\w-]*)?"
    spelling += r"(?P<more>(?:(?:,| or) \w+-first)*)"
    return re.sub(spelling, keyword, message)
