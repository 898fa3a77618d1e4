"""The public functions. Each takes the options of its command, with `_` for `-`.

The options are declared in `core/settings.py`. They are spelled out here for editors, and a test
holds the two together. Heavy libraries are imported on first use, so `import leadline` is quick.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial, wraps
from inspect import getdoc, signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from leadline.core.errors import InputError, unknown
from leadline.core.execution import workers
from leadline.core.options import as_python, user_errors
from leadline.core.resolving import resolve
from leadline.core.settings import (
    AudioTrainSettings,
    CleanSettings,
    CommonSettings,
    DateOrder,
    DecimalMark,
    DenoiseSettings,
    HullSettings,
    LogSettings,
    ModelName,
    PredictSettings,
    ScoreSettings,
    SelectorName,
    SelectSettings,
    SimulateSettings,
    StudySettings,
    SurveySettings,
    TrainSettings,
    names_of,
)

if TYPE_CHECKING:
    import polars as pl

    from leadline.jobs.audio.denoise import DenoiseResult
    from leadline.jobs.audio.score import AudioScoreResult
    from leadline.jobs.audio.survey import SurveyResult
    from leadline.jobs.audio.train import AudioTrainResult
    from leadline.jobs.cleaning.clean import CleanResult
    from leadline.jobs.cleaning.fleet import FleetResult
    from leadline.jobs.hull import HullFleetResult, HullResult
    from leadline.jobs.inspect import InspectResult
    from leadline.jobs.result import Result
    from leadline.jobs.score import ScoreResult
    from leadline.jobs.select import SelectResult
    from leadline.jobs.study import StudyResult
    from leadline.jobs.train import TrainResult
    from leadline.models.classifier import AudioClassifier
    from leadline.models.cleaner import Cleaner
    from leadline.models.model import Model
    from leadline.models.regressor import Regressor

PathName = str | PathLike[str]
Paths = PathName | Sequence[PathName]
Names = str | Sequence[str]
Values = str | float | Sequence[str | float]
SIMULATIONS = ("agv", "ship", "passes", "audio")


def _job[Function: Callable[..., Any]](
    kind: type[CommonSettings],
) -> Callable[[Function], Function]:
    """Pass None for each option that is not given, so that a settings file or a recipe can set it.

    The options' own help goes into the docstring, in place of `{options}`.
    """
    helps = {item.name: item.metadata.get("help", "") for item in fields(kind)}
    helps["config"] = "A TOML file of settings. Keyword arguments override it."

    def decorate(function: Function) -> Function:
        unset = dict.fromkeys(name for name in function.__kwdefaults__ or () if name in helps)
        entries = "\n".join(f"{name}\n    {as_python(helps[name])}" for name in unset)
        function.__doc__ = (getdoc(function) or "").replace("{options}", entries)

        @wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            with user_errors():
                for name in options.keys() - (names := signature(function).parameters):
                    raise unknown("setting", name, names)
                return function(*arguments, **unset | options)

        return cast(Function, call)

    return decorate


def run_job(kind: type[CommonSettings], options: dict[str, Any], job: Callable) -> Any:
    """`options` are a public function's arguments. Data may come from the settings file."""
    from leadline.io.sources import paths_in

    settings = resolve(
        kind, {name: options.get(name) for name in {"config", *names_of(kind)} - {"data"}}
    )
    if (data := options["data"]) is None:
        data = list(settings.data)
    with workers(settings.jobs, settings.scheduler):
        return job(data, replace(settings, data=paths_in(data)))


@_job(LogSettings)
def inspect(
    data: Any = None,
    *,
    input: Names = (),
    exclude: Names = (),
    where: str | None = None,
    time: str | None = None,
    run: str | None = None,
    group: str | None = None,
    missing: Values = (),
    dbc: Paths = (),
    rename: Names = (),
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    long: str | None = None,
    text: Names = (),
    number: Names = (),
    date_order: DateOrder | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    merge: bool | None = None,
    clock_offset: Names = (),
    interval: str | float | None = None,
    interpolate: bool = False,
    origin: str | None = None,
    weather: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "InspectResult":
    """Describe each file's format, time range and columns, and any rows that are not data.

    Parameters
    ----------
    data
        Files, folders, globs, URLs, pandas or polars frames, or a list of those. The default is
        the data named in the `config` file.
    {options}

    Returns
    -------
    InspectResult
        Its `files` and `runs` are as in `inspect --json`, and `print` gives the text.

    Examples
    --------
    >>> rows = [{"time": second, "speed": 5 + second / 10} for second in range(20)]
    >>> inspect(rows).files[0]["columns"][1]["max"]
    6.9
    """
    from leadline.jobs.inspect import inspect
    from leadline.report.inspection import inspection_text

    return run_job(LogSettings, locals(), partial(inspect, text=inspection_text))


@_job(LogSettings)
def read(
    data: Any = None,
    *,
    input: Names = (),
    exclude: Names = (),
    where: str | None = None,
    time: str | None = None,
    run: str | None = None,
    group: str | None = None,
    missing: Values = (),
    dbc: Paths = (),
    rename: Names = (),
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    long: str | None = None,
    text: Names = (),
    number: Names = (),
    date_order: DateOrder | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    merge: bool | None = None,
    clock_offset: Names = (),
    interval: str | float | None = None,
    interpolate: bool = False,
    origin: str | None = None,
    weather: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "pl.DataFrame":
    """Read logs in any supported format into one polars frame.

    Parameters
    ----------
    data
        Files, folders, globs, URLs, pandas or polars frames, or a list of those. The default is
        the data named in the `config` file.
    {options}

    Returns
    -------
    polars.DataFrame
        It has the columns `file`, `row` and `time`, and then one for each channel.

    Examples
    --------
    >>> read([{"t": 0, "v": "5,5"}, {"t": 1, "v": "-"}], rename="v=speed")["speed"].to_list()
    [5.5, None]
    """
    from leadline.jobs.convert import as_frame

    return run_job(LogSettings, locals(), as_frame)


@_job(CleanSettings)
def clean(
    data: Any = None,
    *,
    method: Literal["auto", "pca", "nl-pca", "local-pca", "autoencoder"] = "auto",
    rule: Literal["q", "q-and-t2", "quantile"] | None = None,
    components: int | None = None,
    confidence: float = 0.99,
    limit: Names = (),
    decisions: PathName | None = None,
    repaired: bool = False,
    robust: bool = False,
    steady: Literal["two-stage", "iso-19030", "none"] = "two-stage",
    role: Names = (),
    reference: str | None = None,
    speed_power: PathName | None = None,
    curve_draft: float | Sequence[float] = (),
    by: str | None = None,
    parquet: bool = False,
    input: Names = (),
    exclude: Names = (),
    where: str | None = None,
    time: str | None = None,
    run: str | None = None,
    group: str | None = None,
    missing: Values = (),
    dbc: Paths = (),
    rename: Names = (),
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    long: str | None = None,
    text: Names = (),
    number: Names = (),
    date_order: DateOrder | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    merge: bool | None = None,
    clock_offset: Names = (),
    interval: str | float | None = None,
    interpolate: bool = False,
    origin: str | None = None,
    weather: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "CleanResult | FleetResult":
    """Find the faulty values in a log, and the sensors that they come from.

    Parameters
    ----------
    data
        Files, folders, globs, URLs, pandas or polars frames, or a list of those. The default is
        the data named in the `config` file.
    {options}

    Returns
    -------
    CleanResult
        It has `flags`, `cleaned`, `episodes`, `model`, and on request `repaired`. With `by` it is
        a `FleetResult`, which has the `ranking` of the ships.

    Examples
    --------
    >>> from leadline.simulation.ship import simulate_ship
    >>> log = simulate_ship(rows=3000)["ship_1.csv"]
    >>> clean(log).flags.columns
    ['file', 'row', 'time', 'faulty', 'score', 'reasons', 'sensor', 'steady']
    """
    from leadline.jobs.cleaning.clean import clean
    from leadline.jobs.cleaning.fleet import clean_fleet
    from leadline.report.clean import clean_page
    from leadline.report.fleet import fleet_page

    def job(data: Any, settings: CleanSettings) -> "CleanResult | FleetResult":
        if settings.by:
            return replace(clean_fleet(data, settings, clean_page), page=fleet_page)
        return replace(clean(data, settings), page=clean_page)

    return run_job(CleanSettings, locals(), job)


@_job(HullSettings)
def hull(
    data: Any = None,
    *,
    events: PathName | None = None,
    fuel_price: float | None = None,
    cleaning_cost: float | None = None,
    confidence: float = 0.99,
    limit: Names = (),
    decisions: PathName | None = None,
    steady: Literal["two-stage", "iso-19030", "none"] = "two-stage",
    role: Names = (),
    reference: str | None = None,
    speed_power: PathName | None = None,
    curve_draft: float | Sequence[float] = (),
    by: str | None = None,
    input: Names = (),
    exclude: Names = (),
    where: str | None = None,
    time: str | None = None,
    run: str | None = None,
    group: str | None = None,
    missing: Values = (),
    dbc: Paths = (),
    rename: Names = (),
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    long: str | None = None,
    text: Names = (),
    number: Names = (),
    date_order: DateOrder | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    merge: bool | None = None,
    clock_offset: Names = (),
    interval: str | float | None = None,
    interpolate: bool = False,
    origin: str | None = None,
    weather: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "HullResult | HullFleetResult":
    """Measure a ship's speed loss, what it costs, and what each docking and cleaning gained.

    Parameters
    ----------
    data
        Logs or noon reports: files, folders, globs, URLs, pandas or polars frames, or a list of
        those. The default is the data named in the `config` file.
    {options}

    Returns
    -------
    HullResult
        It has the tables `daily`, `curves` and `effects`, and the figures in `summary`. With `by`
        it is a `HullFleetResult`, which has the `ranking` of the ships.

    Examples
    --------
    >>> from leadline.simulation.fouling import simulate_reports
    >>> reports = simulate_reports(rows=700)["ship_1.csv"]
    >>> hull(reports).summary["fouling_per_year"] > 0
    True
    """
    from leadline.jobs.hull import hull, hull_fleet
    from leadline.report.hull import hull_fleet_page, hull_page

    def job(data: Any, settings: HullSettings) -> "HullResult | HullFleetResult":
        if settings.by:
            return replace(hull_fleet(data, settings, hull_page), page=hull_fleet_page)
        return replace(hull(data, settings), page=hull_page)

    return run_job(HullSettings, locals(), job)


@_job(TrainSettings)
def train(
    data: Any = None,
    target: Names | None = None,
    *,
    truth: Paths = (),
    model: ModelName = "auto",
    budget: str | float | None = None,
    horizon: Values = (),
    until: str | None = None,
    recipe: Literal["multisensor", "correlation-forest"] | None = None,
    selector: SelectorName = "auto",
    max_sensors: int | None = None,
    tolerance: str | None = None,
    cost: PathName | None = None,
    keep: Names = (),
    coefficient: Literal["pearson", "spearman", "kendall"] = "pearson",
    clean: bool | None = None,
    history: bool = True,
    fit_rows: int | None = None,
    align: Literal["none", "target", "sensors"] = "none",
    trim: str | float | None = None,
    fill: Literal["hold", "listwise", "mean", "regression", "neighbours", "multiple"] = "hold",
    outliers: Literal["none", "z-score", "iqr", "dbscan"] = "none",
    threshold: float | None = None,
    repair: Literal[
        "neighbours", "remove", "mean", "median", "winsorise", "log", "root"
    ] = "neighbours",
    scale: Literal["none", "standard", "min-max", "robust", "max-abs", "normaliser"] = "none",
    denoise: Literal["none", "sr", "qr", "ts"] = "none",
    period: int = 60,
    units: int = 32,
    window: int = 12,
    epochs: int = 60,
    batch_size: int = 64,
    learning_rate: float = 0.003,
    dropout: float = 0.1,
    patience: int = 6,
    sigmoid: bool = False,
    input: Names = (),
    exclude: Names = (),
    where: str | None = None,
    time: str | None = None,
    run: str | None = None,
    group: str | None = None,
    missing: Values = (),
    dbc: Paths = (),
    rename: Names = (),
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    long: str | None = None,
    text: Names = (),
    number: Names = (),
    date_order: DateOrder | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    merge: bool | None = None,
    clock_offset: Names = (),
    interval: str | float | None = None,
    interpolate: bool = False,
    origin: str | None = None,
    weather: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "TrainResult":
    """Train a model of `target`, and measure its error by cross-validation.

    Parameters
    ----------
    data
        Files, folders, globs, URLs, pandas or polars frames, or a list of those. The default is
        the data named in the `config` file.
    target
        The column to estimate, or a list of several.
    {options}

    Returns
    -------
    TrainResult
        It has `model`, `rmse`, `baseline_rmse` and `selected`.

    Examples
    --------
    >>> from leadline.simulation.agv import simulate_agv
    >>> shifts = list(simulate_agv(runs=5, rows=200).values())
    >>> result = train(shifts[:4], target="power [W]", input=["speed [m/s]", "load [kg]"])
    >>> result.rmse < result.baseline_rmse / 2
    True
    >>> result.model.predict(shifts[4]).columns[:6]
    ['file', 'row', 'time', 'prediction', 'lower', 'upper']
    """
    from leadline.jobs.train import train
    from leadline.report.train import train_page

    return replace(run_job(TrainSettings, locals(), train), page=train_page)


@_job(SelectSettings)
def select(
    data: Any = None,
    target: Names | None = None,
    *,
    method: SelectorName | None = None,
    truth: Paths = (),
    model: ModelName = "auto",
    budget: str | float | None = None,
    horizon: Values = (),
    until: str | None = None,
    recipe: Literal["multisensor", "correlation-forest"] | None = None,
    selector: SelectorName = "auto",
    max_sensors: int | None = None,
    tolerance: str | None = None,
    cost: PathName | None = None,
    keep: Names = (),
    coefficient: Literal["pearson", "spearman", "kendall"] = "pearson",
    clean: bool | None = None,
    history: bool = True,
    fit_rows: int | None = None,
    align: Literal["none", "target", "sensors"] = "none",
    trim: str | float | None = None,
    fill: Literal["hold", "listwise", "mean", "regression", "neighbours", "multiple"] = "hold",
    outliers: Literal["none", "z-score", "iqr", "dbscan"] = "none",
    threshold: float | None = None,
    repair: Literal[
        "neighbours", "remove", "mean", "median", "winsorise", "log", "root"
    ] = "neighbours",
    scale: Literal["none", "standard", "min-max", "robust", "max-abs", "normaliser"] = "none",
    denoise: Literal["none", "sr", "qr", "ts"] = "none",
    period: int = 60,
    units: int = 32,
    window: int = 12,
    epochs: int = 60,
    batch_size: int = 64,
    learning_rate: float = 0.003,
    dropout: float = 0.1,
    patience: int = 6,
    sigmoid: bool = False,
    input: Names = (),
    exclude: Names = (),
    where: str | None = None,
    time: str | None = None,
    run: str | None = None,
    group: str | None = None,
    missing: Values = (),
    dbc: Paths = (),
    rename: Names = (),
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    long: str | None = None,
    text: Names = (),
    number: Names = (),
    date_order: DateOrder | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    merge: bool | None = None,
    clock_offset: Names = (),
    interval: str | float | None = None,
    interpolate: bool = False,
    origin: str | None = None,
    weather: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "SelectResult":
    """Find the sensors that are needed to estimate `target`, and say why the rest are not.

    Parameters
    ----------
    data
        Files, folders, globs, URLs, pandas or polars frames, or a list of those. The default is
        the data named in the `config` file.
    target
        The column to estimate.
    {options}

    Returns
    -------
    SelectResult
        It has `selected` and `rmse`.

    Examples
    --------
    >>> from leadline.simulation.agv import simulate_agv
    >>> shifts = list(simulate_agv(runs=5, rows=200).values())
    >>> select(shifts, "power [W]", input=["speed*", "x*"], max_sensors=1, model="linear").selected
    ['speed [m/s]']
    """
    from leadline.jobs.select import select
    from leadline.report.select import select_page

    return replace(run_job(SelectSettings, locals(), select), page=select_page)


@_job(StudySettings)
def study(
    data: Any = None,
    target: Names | None = None,
    *,
    grid: Names = (),
    repeats: int = 1,
    truth: Paths = (),
    model: ModelName = "auto",
    budget: str | float | None = "0",
    horizon: Values = (),
    until: str | None = None,
    recipe: Literal["multisensor", "correlation-forest"] | None = None,
    selector: SelectorName = "auto",
    max_sensors: int | None = None,
    tolerance: str | None = None,
    cost: PathName | None = None,
    keep: Names = (),
    coefficient: Literal["pearson", "spearman", "kendall"] = "pearson",
    clean: bool | None = False,
    history: bool = False,
    fit_rows: int | None = 1500,
    align: Literal["none", "target", "sensors"] = "none",
    trim: str | float | None = None,
    fill: Literal["hold", "listwise", "mean", "regression", "neighbours", "multiple"] = "hold",
    outliers: Literal["none", "z-score", "iqr", "dbscan"] = "none",
    threshold: float | None = None,
    repair: Literal[
        "neighbours", "remove", "mean", "median", "winsorise", "log", "root"
    ] = "neighbours",
    scale: Literal["none", "standard", "min-max", "robust", "max-abs", "normaliser"] = "none",
    denoise: Literal["none", "sr", "qr", "ts"] = "none",
    period: int = 60,
    units: int = 32,
    window: int = 12,
    epochs: int = 60,
    batch_size: int = 64,
    learning_rate: float = 0.003,
    dropout: float = 0.1,
    patience: int = 6,
    sigmoid: bool = False,
    input: Names = (),
    exclude: Names = (),
    where: str | None = None,
    time: str | None = None,
    run: str | None = None,
    group: str | None = None,
    missing: Values = (),
    dbc: Paths = (),
    rename: Names = (),
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    long: str | None = None,
    text: Names = (),
    number: Names = (),
    date_order: DateOrder | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    merge: bool | None = None,
    clock_offset: Names = (),
    interval: str | float | None = None,
    interpolate: bool = False,
    origin: str | None = None,
    weather: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "StudyResult":
    """Compare preprocessing, selection methods and models on the same cross-validation folds.

    Parameters
    ----------
    data
        Files, folders, globs, URLs, pandas or polars frames, or a list of those. The default is
        the data named in the `config` file.
    target
        The column to estimate.
    {options}

    Returns
    -------
    StudyResult
        `results` has a row for each combination. `winner` has the best settings, and `rmse` has
        their error.

    Examples
    --------
    >>> from leadline.simulation.agv import simulate_agv
    >>> shifts = list(simulate_agv(runs=5, rows=200).values())
    >>> grid = ["model=linear,svr", "selector=none", "denoise=none"]
    >>> study(shifts, "power [W]", input="speed*", scale="standard", grid=grid).results.height
    2
    """
    from leadline.jobs.study import study
    from leadline.report.study import study_page

    return replace(run_job(StudySettings, locals(), study), page=study_page)


@_job(AudioTrainSettings)
def audio_train(
    data: Any = None,
    *,
    group: str | None = None,
    recipe: Literal["emd-wavelet"] | None = None,
    segment: str | float | None = None,
    network: bool = False,
    features: int = 11,
    budget: str | float | None = None,
    rate: int | None = None,
    channel: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "AudioTrainResult":
    """Train a classifier on labelled recordings, and measure its accuracy by cross-validation.

    Parameters
    ----------
    data
        A folder with one subfolder per class, a CSV file of paths and labels, or Raven tables.
    {options}

    Returns
    -------
    AudioTrainResult
        It has `model` and `accuracy`.

    Examples
    --------
    >>> import tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> recordings = simulate("audio", folder.name, runs=2, rows=2)
    >>> "tug" in audio_train(recordings, rate=2000).model.classes
    True
    """
    from leadline.jobs.audio.train import audio_train
    from leadline.report.audio import audio_train_page

    return replace(run_job(AudioTrainSettings, locals(), audio_train), page=audio_train_page)


@_job(DenoiseSettings)
def audio_denoise(
    data: Any = None,
    *,
    method: Literal["wiener", "emd-wavelet"] = "wiener",
    noise: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "DenoiseResult":
    """Denoise recordings. The result's `save` writes them with their original names and formats.

    Parameters
    ----------
    data
        Recordings, or folders or globs of them.
    {options}

    Returns
    -------
    DenoiseResult
        `removed` has the fraction of the power that was removed from each file.

    Examples
    --------
    >>> import tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> recordings = simulate("audio", folder.name, runs=2, rows=2)
    >>> list(audio_denoise(recordings / "tug").removed)
    ['pass_01.wav', 'pass_02.wav']
    """
    from leadline.jobs.audio.denoise import audio_denoise
    from leadline.report.audio import audio_denoise_page

    return replace(run_job(DenoiseSettings, locals(), audio_denoise), page=audio_denoise_page)


@_job(SurveySettings)
def audio_survey(
    data: Any = None,
    *,
    sensitivity: float | PathName | None = None,
    interval: str | float | None = None,
    millidecade: bool = False,
    ais: Paths = (),
    origin: str | None = None,
    channel: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "SurveyResult":
    """Measure sound levels, and find the ships that pass. This needs no model and no labels.

    Parameters
    ----------
    data
        Recordings, or folders or globs of them.
    {options}

    Returns
    -------
    SurveyResult
        It has the tables `levels`, `percentiles` and `passages`.

    Examples
    --------
    >>> import tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> site = simulate("audio", folder.name, site=True, runs=2, rows=200)
    >>> audio_survey(site / "recordings").passages.height
    2
    """
    from leadline.jobs.audio.survey import audio_survey
    from leadline.report.survey import survey_page

    return replace(run_job(SurveySettings, locals(), audio_survey), page=survey_page)


@user_errors()
def load(path: PathName) -> "Regressor | Cleaner | AudioClassifier":
    """Open a model file.

    Parameters
    ----------
    path
        The file, or the folder of the job that wrote it.

    Returns
    -------
    Model
        A `Regressor`, a `Cleaner` or an `AudioClassifier`. Each has `predict` and `stream`.
    """
    from leadline.models.loading import load

    return load(path)


@_job(PredictSettings)
def predict(
    model: "Model | Result | PathName",
    data: Any,
    *,
    steady: bool = False,
    explain: bool = False,
    total: str | None = None,
    least_confidence: float = 0.0,
    channel: int | None = None,
    time: str | None = None,
    run: str | None = None,
    group: str | None = None,
    missing: Values = (),
    dbc: Paths = (),
    rename: Names = (),
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    long: str | None = None,
    text: Names = (),
    number: Names = (),
    date_order: DateOrder | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    merge: bool | None = None,
    clock_offset: Names = (),
    interval: str | float | None = None,
    interpolate: bool = False,
    origin: str | None = None,
    weather: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "pl.DataFrame":
    """Apply a model to new data. By default, the data is read as the training data was.

    Parameters
    ----------
    model
        A model, a job's result, a model file, or the folder of the job that wrote it.
    data
        Files, folders, globs, URLs, frames, a list of those, or a list of rows as dicts.
    steady
        Treat each row as an operating point, and predict the steady-state value there.
    {options}

    Returns
    -------
    polars.DataFrame
        One row for each row of a log, or for each recording.

    Examples
    --------
    >>> rows = [{"speed": n % 17, "power": 3 * (n % 17)} for n in range(200)]
    >>> result = train(rows, "power", model="linear", history=False)
    >>> predict(result, [{"speed": 10}])["prediction"].round().to_list()
    [30.0]
    """
    options = {name: value for name, value in locals().items() if name not in ("model", "data")}
    return _fitted(model).predict(data, **options)


def _fitted(model: "Model | Result | PathName") -> Any:
    return load(model) if isinstance(model, str | PathLike) else getattr(model, "model", model)


@user_errors()
def export(model: "Model | Result | PathName", out: PathName, *, force: bool = False) -> None:
    """Export a model to ONNX, to run it one row at a time without Python.

    Parameters
    ----------
    model
        A model from `train`, its result, its file, or the folder that holds it.
    out
        The file to write, whose name ends in .onnx.
    force
        Overwrite a file that was edited, or that Leadline did not write.
    """
    from leadline.jobs.export import export_to

    export_to(str(out), _fitted(model), force)


@_job(ScoreSettings)
def score(
    model: "Model | Result | PathName",
    data: Any,
    *,
    truth: Paths = (),
    where: str | None = None,
    time: str | None = None,
    run: str | None = None,
    group: str | None = None,
    missing: Values = (),
    dbc: Paths = (),
    rename: Names = (),
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    long: str | None = None,
    text: Names = (),
    number: Names = (),
    date_order: DateOrder | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    merge: bool | None = None,
    clock_offset: Names = (),
    interval: str | float | None = None,
    interpolate: bool = False,
    origin: str | None = None,
    weather: PathName | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> "ScoreResult | AudioScoreResult":
    """Check whether a model is still as accurate on new data whose true values are known.

    Parameters
    ----------
    model
        A model from `train` or `audio_train`, its result, its file, or the folder that holds it.
    data
        Logs as for `predict`, or labelled recordings as for `audio_train`.
    {options}

    Returns
    -------
    ScoreResult
        `holds` says whether the model is still as accurate. `summary` has the figures.

    Examples
    --------
    >>> rows = [{"speed": n % 17, "power": 3 * (n % 17) + n % 3} for n in range(200)]
    >>> result = train(rows, "power", model="linear", history=False)
    >>> score(result, [row | {"power": row["power"] + 20} for row in rows]).holds
    False
    """
    options = {name: value for name, value in locals().items() if name not in ("model", "data")}
    from leadline.io.sources import paths_in
    from leadline.jobs.audio.score import audio_score
    from leadline.jobs.score import score
    from leadline.models.classifier import AudioClassifier
    from leadline.models.regressor import Regressor
    from leadline.report.score import audio_score_page, score_page

    fitted, given = _fitted(model), replace(resolve(ScoreSettings, options), data=paths_in(data))
    with workers(given.jobs, given.scheduler):
        if isinstance(fitted, AudioClassifier):
            return replace(audio_score(fitted, data, given), page=audio_score_page)
        if not isinstance(fitted, Regressor):
            raise InputError("Only a model from `train` or `audio train` can be scored.")
        settings = resolve(ScoreSettings, options, defaults=fitted.reading)
        return replace(score(fitted, data, settings, given), page=score_page)


@_job(SimulateSettings)
def simulate(
    kind: str,
    out: PathName,
    *,
    force: bool = False,
    runs: int | None = None,
    rows: int | None = None,
    reports: bool = False,
    site: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    config: PathName | None = None,
) -> Path:
    """Write simulated data.

    Parameters
    ----------
    kind
        One of agv, ship, passes and audio.
    out
        The folder to write into.
    force
        Overwrite files that were edited, or that Leadline did not write.
    {options}

    Returns
    -------
    pathlib.Path
        The folder.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     len(list(simulate("agv", folder, runs=2, rows=50).glob("*.csv")))
    2
    """
    options = {name: own for name, own in locals().items() if name not in ("kind", "out", "force")}
    from leadline.jobs.simulate import simulate

    if kind not in SIMULATIONS:
        raise unknown("simulation", kind, SIMULATIONS)
    simulate(kind, out, resolve(SimulateSettings, options), force)
    return Path(out)
