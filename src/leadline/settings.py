"""Every option, declared once for the command line, Python and settings files."""

import tomllib
from dataclasses import asdict, dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from leadline.errors import InputError, unknown

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]
ModelName = Literal[
    "auto",
    "linear",
    "ridge",
    "lasso",
    "decision-tree",
    "random-forest",
    "gradient-boosting",
    "xgboost",
    "lightgbm",
    "k-neighbours",
    "svr",
]


def option(default: Any, value: str, help: str, least: float | None = None) -> Any:
    """A setting. `value` is its placeholder in help, and `least` its lower bound."""
    return field(default=default, metadata={"value": value, "help": help, "least": least})


@dataclass(frozen=True, kw_only=True)
class Guesses:
    """What reading worked out from earlier files. It settles only what a file leaves open."""

    time: tuple[str, ...] = ()
    time_format: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    long: str | None = None
    text: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    missing: dict[str, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    data: tuple[str, ...] = ()
    seed: int = option(0, "N", "Seed of everything random.", least=0)
    jobs: int | None = option(None, "N", "Cores to use. Default: all.", least=1)


@dataclass(frozen=True, kw_only=True)
class ReadSettings(CommonSettings):
    time: str | None = option(None, "COL", "The time column, DATE+TIME for two, or 'none'.")
    run: str | None = option(None, "COL", "The column that names runs, or 'file'.")
    group: str | None = option(None, "COL", "Hold out whole groups: a column, or 'folder'.")
    input: tuple[str, ...] = option((), "COL", "A column that may be used. Takes *.")
    exclude: tuple[str, ...] = option((), "COL", "A column that may not be used. Takes *.")
    missing: tuple[str, ...] = option((), "VALUE", "A value that means missing, or 'none'.")
    where: str | None = option(None, "CONDITION", "Fit and score only the rows that meet it.")
    separator: str | None = option(None, "CHAR", "Cell separator: a character, 'tab' or 'blank'.")
    decimal: DecimalMark | None = option(None, "MARK", "Decimal mark.")
    encoding: str | None = option(None, "NAME", "Text encoding.")
    header: int | None = option(None, "LINE", "The header's line from 1, or 0 for none.", least=0)
    sheet: str | None = option(None, "NAME", "The sheet of a workbook. Default: the fullest.")
    transpose: bool = option(False, "", "The file has a line per sensor.")
    long: str | None = option(None, "SENSOR,VALUE", "The columns of long format, or 'none'.")
    text: tuple[str, ...] = option((), "COL", "A column to read as labels. Takes *.")
    number: tuple[str, ...] = option((), "COL", "A column to read as numbers. Takes *.")
    date_order: DateOrder | None = option(None, "ORDER", "How to read 01/02/2024.")
    time_format: str | None = option(
        None, "FORMAT", "A unit (s, ms, h...), epoch-s, -ms, -us, -ns, excel, or a strftime format."
    )
    timezone: str | None = option(None, "ZONE", "Zone of times without one, such as Europe/Oslo.")
    merge: bool | None = option(None, "", "Put all files on one clock, or never do.")
    clock_offset: tuple[str, ...] = option((), "FILE=DURATION", "Add to one file's times.")
    interval: str | None = option(None, "DURATION", "Resample to this interval.")
    interpolate: bool = option(False, "", "Interpolate slower loggers, which uses later rows.")
    origin: str | None = option(None, "LAT,LON", "Add range (m) and bearing from this position.")
    guessed: Guesses = field(default_factory=Guesses)


@dataclass(frozen=True, kw_only=True)
class TrainSettings(ReadSettings):
    target: tuple[str, ...] = option((), "COL", "The column to estimate.")
    truth: tuple[str, ...] = option((), "FILE", "Take the target from this file, folder or glob.")
    model: ModelName = option("auto", "NAME", "The model; auto blends several.")
    budget: str | None = option(None, "N|DURATION", "Tuning effort, in trials (20) or time (60s).")


@dataclass(frozen=True, kw_only=True)
class CleanSettings(ReadSettings):
    method: Literal["auto", "pca", "nl-pca", "local-pca", "autoencoder"] = option(
        "auto", "NAME", "The detector."
    )
    rule: Literal["q", "q-and-t2", "quantile"] | None = option(
        None, "NAME", "A named detector's decision rule. Default: q; quantile for the autoencoder."
    )
    components: int | None = option(None, "N", "Latent variables of a named detector.", least=1)
    confidence: float = option(0.99, "SHARE", "Confidence of a named detector's limit.")
    robust: bool = option(False, "", "Refit a named detector without the rows it fits worst.")
    steady: Literal["two-stage", "iso-19030", "none"] = option(
        "two-stage", "NAME", "Steady filter."
    )
    role: tuple[str, ...] = option(
        (), "COL=ROLE", "What a column measures, or 'none' for no physics."
    )
    reference: str | None = option(None, "DURATION|START/END", "Reference period of speed loss.")
    speed_power: str | None = option(None, "FILE", "A speed-power curve to measure speed loss by.")
    parquet: bool = option(False, "", "Write cleaned.parquet in place of cleaned.csv.")


@dataclass(frozen=True, kw_only=True)
class SimulateSettings(CommonSettings):
    runs: int | None = option(None, "N", "How many runs.", least=1)
    rows: int | None = option(None, "N", "About how many rows in each.", least=10)


Settings = TypeVar("Settings", bound=CommonSettings)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def choices(annotation: Any) -> tuple[str, ...]:
    """The names that a setting of this type allows; none if it is free."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(name for part in get_args(annotation) for name in choices(part))


def resolve(
    kind: type[Settings], options: dict[str, Any], defaults: dict[str, Any] | None = None
) -> Settings:
    """Checked settings from options, over those in the file that `config` names, over defaults."""
    from pydantic import TypeAdapter, ValidationError

    options = {name: value for name, value in options.items() if value is not None}
    config = options.pop("config", None)
    given = (defaults or {}) | (_read_config(Path(config), kind) if config else {}) | options
    known = {item.name: item for item in fields(kind)}
    for name, value in given.items():
        if name not in known:
            raise unknown("setting", name, known)
        given[name] = _tidied(name, value, known[name].type)
    try:
        settings = TypeAdapter(kind).validate_python(given)
    except ValidationError as error:
        fault = error.errors()[0]
        name = flag(str(fault["loc"][0]))
        raise InputError(f"{name}: {fault['msg']}, not {fault['input']!r}.") from None
    for name, item in known.items():
        value, least = getattr(settings, name), item.metadata.get("least")
        if least is not None and value is not None and not value >= least:
            raise InputError(f"{flag(name)} must be at least {least}, not {value}.")
    return settings


def _tidied(name: str, value: Any, annotation: Any) -> Any:
    """Take one value where a list is expected, numbers and paths for text, and loose spellings."""
    if get_origin(annotation) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_tidied(name, item, get_args(annotation)[0]) for item in items)
    if allowed := choices(annotation):
        spelled = "-".join(str(value).lower().replace("_", " ").split()).replace("bors", "bours")
        if spelled not in allowed:
            raise unknown(flag(name), str(value), allowed)
        return spelled
    takes_text = annotation is str or str in get_args(annotation)
    return str(value) if takes_text and isinstance(value, int | float | PathLike) else value


def _read_config(path: Path, kind: type[CommonSettings]) -> dict[str, Any]:
    try:
        loaded = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a TOML settings file: {error}") from None
    # One file may serve several commands, so the settings of the others are passed over.
    others = _all_names(CommonSettings) - {item.name for item in fields(kind)}
    named = {name.replace("-", "_"): value for name, value in loaded.items()}
    return {name: value for name, value in named.items() if name not in others}


def _all_names(kind: type[CommonSettings]) -> set[str]:
    return {item.name for item in fields(kind)}.union(*map(_all_names, kind.__subclasses__()))


def narrowed(settings: CommonSettings, kind: type[Settings]) -> Settings:
    """The part of some settings that a more general kind has."""
    return kind(**{item.name: getattr(settings, item.name) for item in fields(kind)})


def as_plain(settings: CommonSettings) -> dict[str, Any]:
    """Settings as JSON or TOML values. Those that are unset are left out."""
    return asdict(settings, dict_factory=lambda items: {k: v for k, v in items if v is not None})
