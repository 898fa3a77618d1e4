"""Every option, declared once for the command line, Python and settings files."""

from dataclasses import Field, dataclass, field, fields
from math import inf
from typing import Any, Literal, get_args, get_origin

DateOrder = Literal["day-first", "month-first", "year-first"]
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
    "dense",
    "rnn",
    "gru",
    "lstm",
]
RECURRENT = ("rnn", "gru", "lstm")
NETWORKS = ("dense", *RECURRENT)
SelectorName = Literal[
    "auto",
    "none",
    "hierarchical",
    "correlation-forest",
    "correlation",
    "mutual-information",
    "rfe",
    "greedy-forward",
    "lasso",
    "ridge",
    "elastic-net",
    "forest",
    "boosting",
]

TEXT_OPTIONS = ("separator", "encoding", "header", "transpose")

# A recipe is a paper's whole chain. Options given beside it win.
_AS_PUBLISHED = {"history": False, "clean": False, "budget": "0", "epochs": 100, "patience": 0}
RECIPES: dict[str, dict[str, Any]] = {
    "multisensor": _AS_PUBLISHED
    | {"align": "target", "fill": "multiple", "outliers": "z-score", "repair": "neighbours"}
    | {"scale": "normaliser", "denoise": "ts", "selector": "hierarchical", "model": "k-neighbours"}
    | {"learning_rate": 0.0005, "dropout": 0.5},
    "correlation-forest": _AS_PUBLISHED
    | {"selector": "correlation-forest", "model": "rnn", "units": 12, "window": 5, "sigmoid": True}
    | {"batch_size": 2, "learning_rate": 0.001, "dropout": 0.0},
}


def option(default: Any, value: str, help: str, least: float = -inf, most: float = inf) -> Any:
    """A setting. `value` is its placeholder in help; `least` and `most` bound a number."""
    return field(default=default, metadata={"value": value, "help": help, "bounds": (least, most)})


@dataclass(frozen=True, kw_only=True)
class Guesses:
    """What reading worked out from earlier files. It settles only what a file leaves open."""

    time: tuple[str, ...] = ()
    time_format: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    long: str | None = None
    width: int | None = None  # of a file without a header, whose columns are known by place
    text: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    missing: dict[str, tuple[float, ...]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    chosen: tuple[str, ...] = ()  # the channels of a logger's file that were decoded, if not all


@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    data: tuple[str, ...] = ()
    seed: int = option(0, "N", "The random seed.", least=0, most=10**9)
    jobs: int | None = option(None, "N", "The number of cores to use. Default: all.", least=1)
    scheduler: str | None = option(None, "ADDRESS", "Run on the Dask cluster at this address.")


@dataclass(frozen=True, kw_only=True)
class ReadSettings(CommonSettings):
    time: str | None = option(
        None,
        "COL",
        "The time column. Write DATE+TIME for two columns, or 'none' if there is no time.",
    )
    run: str | None = option(
        None,
        "COL",
        "The column that names each run, such as a trip. With 'file', each file is one run.",
    )
    group: str | None = option(
        None,
        "COL",
        "Hold out whole groups, such as vehicles, in cross-validation. Give a column, or 'folder'.",
    )
    missing: tuple[str, ...] = option(
        (),
        "VALUE",
        "A value that means missing, such as -999. 'none' turns off the automatic detection of "
        "such values.",
    )
    dbc: tuple[str, ...] = option(
        (), "FILE", "A DBC file that describes the messages in a CAN log."
    )
    rename: tuple[str, ...] = option((), "OLD=NEW", "Rename a column.")
    separator: str | None = option(
        None, "CHAR", "The separator between cells: a character, 'tab' or 'blank'."
    )
    decimal: DecimalMark | None = option(None, "MARK", "The decimal mark.")
    encoding: str | None = option(None, "NAME", "The text encoding, such as cp1252.")
    header: int | None = option(
        None,
        "LINE",
        "The line number of the header, counted from 1. Use 0 if there is no header.",
        least=0,
    )
    sheet: str | None = option(
        None, "NAME", "The sheet to read from a workbook. Default: the one with the most data."
    )
    transpose: bool = option(False, "", "Read a file that has one line per sensor.")
    long: str | None = option(
        None,
        "SENSOR,VALUE",
        "For a log in long format, the columns that hold the sensor's name and its value. 'none' "
        "says that the log is not in long format.",
    )
    text: tuple[str, ...] = option((), "COL", "Read this column as text. A * matches any text.")
    number: tuple[str, ...] = option(
        (), "COL", "Read this column as numbers. A * matches any text."
    )
    date_order: DateOrder | None = option(
        None, "ORDER", "The order of day, month and year in a date such as 01/02/24."
    )
    time_format: str | None = option(
        None,
        "FORMAT",
        "How times are written: a strftime format, a unit of elapsed time (such as s, ms or h), "
        "epoch-s, epoch-ms, epoch-us, epoch-ns or excel.",
    )
    timezone: str | None = option(
        None, "ZONE", "The time zone of times that do not state one, such as Europe/Oslo."
    )
    merge: bool | None = option(
        None,
        "",
        "Whether to join the columns of all files by time. Default: decide from the files.",
    )
    clock_offset: tuple[str, ...] = option(
        (), "FILE=DURATION", "Add a duration to the times in one file."
    )
    interval: str | None = option(None, "DURATION", "Resample to this interval, such as 10s.")
    interpolate: bool = option(
        False, "", "Interpolate between the readings of slower loggers. This uses later rows."
    )
    origin: str | None = option(
        None, "LAT,LON", "Add columns with the range in metres and the bearing from this position."
    )
    weather: str | None = option(
        None, "FILE.nc", "Add the weather at the ship's position, from a NetCDF hindcast file."
    )
    guessed: Guesses = field(default_factory=Guesses)


@dataclass(frozen=True, kw_only=True)
class LogSettings(ReadSettings):
    input: tuple[str, ...] = option(
        (), "COL", "Use only the columns that this option names. A * matches any text."
    )
    exclude: tuple[str, ...] = option((), "COL", "Do not use this column. A * matches any text.")
    where: str | None = option(
        None, "CONDITION", "Use only the rows that meet this condition, such as 'speed > 5'."
    )


@dataclass(frozen=True, kw_only=True)
class TrainSettings(LogSettings):
    target: tuple[str, ...] = option((), "COL", "The column to estimate.")
    truth: tuple[str, ...] = option(
        (), "FILE", "Read the target from this separate file, folder or glob."
    )
    model: ModelName = option("auto", "NAME", "The model to fit. 'auto' combines several models.")
    budget: str | None = option(
        None,
        "N|DURATION",
        "The limit on hyperparameter tuning: a number of trials, such as 20, or a time, such as "
        "60s.",
    )
    horizon: tuple[str, ...] = option((), "DURATION|STEPS", "Forecast the target this far ahead.")
    until: str | None = option(
        None, "CONDITION", "Estimate the time in seconds until this condition is met."
    )
    recipe: Literal["multisensor", "correlation-forest"] | None = option(
        None, "NAME", "Use the preprocessing, sensor selection and model of a published paper."
    )
    selector: SelectorName = option("auto", "NAME", "The method of sensor selection.")
    max_sensors: int | None = option(None, "N", "Keep at most this many sensors.", least=1)
    tolerance: str | None = option(
        None,
        "PERCENT",
        "Accept this much more error in return for fewer sensors. Default in select: 1%.",
    )
    cost: str | None = option(
        None,
        "FILE",
        "A file with the price of each sensor. The cheapest set of sensors within the tolerance "
        "is kept.",
    )
    keep: tuple[str, ...] = option((), "COL", "Always keep this sensor. A * matches any text.")
    coefficient: Literal["pearson", "spearman", "kendall"] = option(
        "pearson",
        "NAME",
        "The correlation coefficient, for the methods that select by correlation.",
    )
    clean: bool | None = option(
        None,
        "",
        "Whether to leave rows with sensor faults out of training. Default: only if that lowers "
        "the cross-validation error.",
    )
    history: bool = option(
        True,
        "",
        "Whether to add features of each sensor's past values, such as lags and moving averages.",
    )
    fit_rows: int | None = option(
        None, "N", "Train on at most this many rows. Default: as many as fit in 240 MB.", least=10
    )
    align: Literal["none", "target", "sensors"] = option(
        "none",
        "NAME",
        "Align the training runs on an event. 'target' uses the target's minimum, and 'sensors' "
        "uses the peak of all sensors together.",
    )
    trim: str | None = option(
        None, "DURATION", "With --align, train only on the rows within this time of the event."
    )
    fill: Literal["hold", "listwise", "mean", "regression", "neighbours", "multiple"] = option(
        "hold", "NAME", "How to fill in missing values."
    )
    outliers: Literal["none", "z-score", "iqr", "dbscan"] = option(
        "none", "NAME", "How to detect outliers."
    )
    threshold: float | None = option(
        None,
        "X",
        "The threshold for outliers. Default: 7 for z-score, 1.5 for iqr and 3 for dbscan.",
        least=0.01,
    )
    repair: Literal["neighbours", "remove", "mean", "median", "winsorise", "log", "root"] = option(
        "neighbours", "NAME", "What to do with outliers."
    )
    scale: Literal["none", "standard", "min-max", "robust", "max-abs", "normaliser"] = option(
        "none", "NAME", "How to scale the inputs."
    )
    denoise: Literal["none", "sr", "qr", "ts"] = option(
        "none",
        "NAME",
        "Denoise the inputs by STL decomposition. 'sr' clips the residual at one standard "
        "deviation, 'qr' clips it at its 5th and 95th percentiles, and 'ts' drops it. This needs "
        "whole runs.",
    )
    period: int = option(60, "ROWS", "The seasonal period for STL, in rows.", least=2)
    units: int = option(
        32, "N", "The number of units in each hidden layer of a neural network.", least=1
    )
    window: int = option(
        12, "STEPS", "The number of time steps that a recurrent network reads.", least=1
    )
    epochs: int = option(60, "N", "The maximum number of epochs for a neural network.", least=1)
    batch_size: int = option(64, "N", "The batch size for a neural network.", least=1)
    learning_rate: float = option(0.003, "X", "The learning rate for a neural network.", least=1e-9)
    dropout: float = option(
        0.1, "SHARE", "The dropout rate for a neural network.", least=0, most=0.95
    )
    patience: int = option(
        6,
        "N",
        "Stop training a neural network after this many epochs without a lower validation error. "
        "Use 0 to turn off early stopping.",
        least=0,
    )
    sigmoid: bool = option(
        False,
        "",
        "Give a neural network a sigmoid output. Its predictions then stay within the training "
        "range.",
    )


@dataclass(frozen=True, kw_only=True)
class SelectSettings(TrainSettings):
    method: SelectorName | None = option(None, "NAME", "The method of sensor selection.")


@dataclass(frozen=True, kw_only=True)
class StudySettings(TrainSettings):
    grid: tuple[str, ...] = option(
        (), "SETTING=A,B", "A setting and the values to compare, such as model=ridge,svr."
    )
    history: bool = option(
        False, "", "Add features of each sensor's past values, such as lags and moving averages."
    )
    clean: bool | None = option(False, "", "Leave rows with sensor faults out of training.")
    budget: str | None = option(
        "0",
        "N|DURATION",
        "The limit on hyperparameter tuning for each combination, in trials or time.",
    )
    fit_rows: int | None = option(
        1500, "N", "Train each combination on at most this many rows.", least=10
    )
    repeats: int = option(
        1, "N", "Run the study this many times, with different folds and seeds.", least=1
    )


@dataclass(frozen=True, kw_only=True)
class ShipSettings(LogSettings):
    """What `clean` and `hull` share."""

    confidence: float = option(
        0.99,
        "SHARE",
        "The confidence level of fault detection. A higher level flags fewer values.",
        0.5,
        0.99999,
    )
    limit: tuple[str, ...] = option(
        (), "COL=LOW..HIGH", "The range of values that a sensor can have. A * matches any text."
    )
    decisions: str | None = option(
        None, "FILE", "An episodes.csv in which you have accepted or rejected the faults found."
    )
    steady: Literal["two-stage", "iso-19030", "none"] = option(
        "two-stage", "NAME", "The filter that finds the rows in steady state."
    )
    role: tuple[str, ...] = option(
        (),
        "COL=ROLE",
        "Say what a column measures, as in N1=shaft-speed. 'none' turns off the recognition of a "
        "ship's columns.",
    )
    reference: str | None = option(
        None, "DURATION|START/END", "The reference period that speed loss is measured against."
    )
    speed_power: str | None = option(
        None, "FILE", "Measure speed loss against the speed-power curves in this file."
    )
    curve_draft: tuple[float, ...] = option(
        (), "METRES", "The draft of a speed-power curve, if its file does not give it."
    )
    by: str | None = option(
        None,
        "COL",
        "Analyse each ship separately. Give the column that names the ship, or 'file' or 'folder'.",
    )

    def side_files(self) -> list[str]:
        return [*filter(None, (self.speed_power, self.decisions))]


@dataclass(frozen=True, kw_only=True)
class HullSettings(ShipSettings):
    events: str | None = option(
        None,
        "FILE",
        "A file of dockings and cleanings, with the columns date and event. Default: detect them "
        "in the log.",
    )
    fuel_price: float | None = option(None, "PRICE", "The price of a tonne of fuel.", 1e-6, 1e12)
    cleaning_cost: float | None = option(
        None, "PRICE", "The price of a hull cleaning, in the same currency.", 0, 1e15
    )

    def side_files(self) -> list[str]:
        return [*super().side_files(), *filter(None, [self.events])]


@dataclass(frozen=True, kw_only=True)
class CleanSettings(ShipSettings):
    method: Literal["auto", "pca", "nl-pca", "local-pca", "autoencoder"] = option(
        "auto", "NAME", "The method of fault detection."
    )
    rule: Literal["q", "q-and-t2", "quantile"] | None = option(
        None,
        "NAME",
        "The decision rule for PCA or the autoencoder. Default: q for PCA, and quantile for the "
        "autoencoder.",
    )
    components: int | None = option(
        None, "N", "The number of latent variables for PCA or the autoencoder.", least=1
    )
    robust: bool = option(
        False,
        "",
        "Fit PCA or the autoencoder again without the rows that have the largest residuals.",
    )
    repaired: bool = option(
        False, "", "Also write a copy of the log in which faulty values are replaced by estimates."
    )
    parquet: bool = option(False, "", "Write cleaned.parquet instead of cleaned.csv.")


@dataclass(frozen=True, kw_only=True)
class DenoiseSettings(CommonSettings):
    method: Literal["wiener", "emd-wavelet"] = option("wiener", "NAME", "The denoising method.")
    noise: str | None = option(
        None, "AUDIO", "A recording of the noise alone, made at the same gain."
    )


_SENSITIVITY = (
    "The calibration: the level in dB re 1 µPa that gives a full-scale signal. Its sign is "
    "ignored. Give a number, or a file of levels by frequency."
)


@dataclass(frozen=True, kw_only=True)
class SurveySettings(CommonSettings):
    sensitivity: str | None = option(None, "DB|FILE", _SENSITIVITY)
    interval: str | None = option(
        None, "DURATION", "The averaging time of the sound levels. Default: 60s, or 5s with --ais."
    )
    millidecade: bool = option(False, "", "Also write hybrid millidecade spectra.")
    ais: tuple[str, ...] = option(
        (), "FILE", "A file of AIS reports, in NMEA or CSV, to identify the passing ships."
    )
    origin: str | None = option(None, "LAT,LON", "The position of the hydrophone.")
    channel: int | None = option(
        None, "N", "The channel to use, counted from 1. Default: the first that is not silent.", 1
    )


@dataclass(frozen=True, kw_only=True)
class AudioTrainSettings(CommonSettings):
    group: str | None = option(
        None,
        "COL",
        "Hold out whole groups in cross-validation. Give a column, or 'file'. Default: the vessel "
        "or the site.",
    )
    recipe: Literal["emd-wavelet"] | None = option(
        None, "NAME", "Use the denoising, features and classifier of a published paper."
    )
    segment: str | None = option(
        None,
        "DURATION|SAMPLES",
        "The length of the segments that are classified. Default: 3s, or 1000 samples with "
        "--recipe.",
    )
    network: bool = option(False, "", "Add a small neural network to the default classifier.")
    features: int = option(
        11,
        "N",
        "The number of features that the recipe keeps. Use 0 to choose it by cross-validation.",
        0,
        45,
    )
    budget: str | None = option(
        None,
        "N|DURATION",
        "The limit on hyperparameter tuning for the recipe, in trials or time. Default: 6 trials.",
    )
    rate: int | None = option(
        None, "HZ", "Resample the recordings to this sample rate.", 100, 2_000_000
    )
    channel: int | None = option(
        None, "N", "The channel to use, counted from 1. Default: the first that is not silent.", 1
    )


@dataclass(frozen=True, kw_only=True)
class PredictSettings(ReadSettings):
    explain: bool = option(False, "", "Add each sensor's contribution to each prediction.")
    total: str | None = option(
        None,
        "DURATION|run",
        "Integrate a predicted rate, such as fuel flow, over periods of this length or over each "
        "run.",
    )
    state: str | None = option(
        None, "FILE", "Save the state of a live feed in this file, so that it survives a restart."
    )
    timeline: str | None = option(
        None, "FILE.csv", "For audio, also write the class of each segment to this file."
    )
    passages: str | None = option(
        None,
        "FILE",
        "For audio, also write the passages to this file. A name ending in .txt gives a Raven "
        "selection table.",
    )
    least_confidence: float = option(
        0.0, "SHARE", "For audio, answer 'unknown' when the confidence is below this value.", 0, 1
    )
    sensitivity: str | None = option(None, "DB|FILE", _SENSITIVITY)
    channel: int | None = option(
        None, "N", "For audio, the channel to use, counted from 1.", least=1
    )
    raw: str | None = option(
        None,
        "TYPE,RATE,CHANNELS",
        "The format of an audio stream that has no header, such as int16,48000,1.",
    )


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(ReadSettings):
    where: str | None = option(
        None, "CONDITION", "Use only the rows that meet this condition, such as 'speed > 5'."
    )
    truth: tuple[str, ...] = option(
        (), "FILE", "Read the target from this separate file, folder or glob."
    )


@dataclass(frozen=True, kw_only=True)
class SimulateSettings(CommonSettings):
    runs: int | None = option(None, "N", "The number of runs.", least=1)
    rows: int | None = option(
        None,
        "N",
        "The approximate number of rows in each run. For audio, it is the number of seconds.",
        least=2,
    )
    reports: bool = option(
        False, "", "For a ship, write noon reports that include a docking and a hull cleaning."
    )
    site: bool = option(
        False,
        "",
        "For audio, write the archive of a moored hydrophone, with the AIS reports of the ships.",
    )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def choices(annotation: Any) -> tuple[str, ...]:
    """The names that a setting of this type allows; none if it is free."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(name for part in get_args(annotation) for name in choices(part))


def names_of(kind: type[CommonSettings]) -> set[str]:
    return {item.name for item in fields(kind)}


def every_option(kind: type[CommonSettings] = CommonSettings) -> dict[str, Field]:
    """The settings of this kind and of every kind that extends it, by name."""
    extended = (item for other in kind.__subclasses__() for item in every_option(other).values())
    return {item.name: item for item in (*fields(kind), *extended)}
