"""The public functions. Each takes the options of its command, with `_` for `-`.

Heavy libraries are imported when a function is first called, so that `import leadline` is quick.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.errors import InputError, unknown
from leadline.core.execution import workers
from leadline.core.resolving import resolve
from leadline.core.settings import (
    AudioTrainSettings,
    CleanSettings,
    DenoiseSettings,
    ReadSettings,
    SelectSettings,
    Settings,
    SimulateSettings,
    StudySettings,
    TrainSettings,
)

if TYPE_CHECKING:
    import polars as pl

    from leadline.models.model import Model
    from leadline.results import Inspected, Result

PathName = str | PathLike[str]
SIMULATIONS = ("agv", "ship", "passes", "audio")


def _settled(kind: type[Settings], data: Any, options: dict[str, Any]) -> tuple[Any, Settings]:
    """The data and settings of a job. Data may come from the settings file."""
    from leadline.io.sources import paths_in

    settings = resolve(kind, options)
    if data is None:
        return list(settings.data), settings
    return data, replace(settings, data=paths_in(data))


def _result(
    job: Callable, page: Callable, kind: type[Settings], data: Any, options: dict[str, Any]
) -> "Result":
    from leadline.results import Result

    data, settings = _settled(kind, data, options)
    with workers(settings.jobs, settings.scheduler):
        return Result(job(data, settings), page)


def inspect(data: Any = None, **options: Any) -> "Inspected":
    """Say what is understood of each file: format, time, columns, and what was set aside."""
    from leadline.jobs.inspect import inspect
    from leadline.results import Inspected

    data, settings = _settled(ReadSettings, data, options)
    with workers(settings.jobs, settings.scheduler):
        return Inspected(inspect(data, settings))


def clean(data: Any = None, **options: Any) -> "Result":
    """Find the faulty values in a log, name their sensors, and keep the rare but sound rows.

    >>> from leadline.simulation.ship import simulate_ship
    >>> log = simulate_ship(rows=3000)["ship_1.csv"]
    >>> clean(log).tables["flags.csv"].columns
    ['file', 'row', 'time', 'faulty', 'score', 'reasons', 'sensor', 'steady']
    """
    from leadline.jobs.clean import clean
    from leadline.jobs.fleet import clean_fleet
    from leadline.report.clean import clean_page
    from leadline.report.fleet import fleet_page
    from leadline.results import save_as

    if resolve(CleanSettings, options).by:
        job = partial(clean_fleet, save=partial(save_as, clean_page))
        return _result(job, fleet_page, CleanSettings, data, options)
    return _result(clean, clean_page, CleanSettings, data, options)


def train(data: Any = None, target: str | list[str] | None = None, **options: Any) -> "Result":
    """Fit a model of `target`, and state its error on runs that it has not seen.

    >>> from leadline.simulation.agv import simulate_agv
    >>> shifts = list(simulate_agv(runs=5, rows=200).values())
    >>> result = train(shifts[:4], target="power [W]", input=["speed [m/s]", "load [kg]"])
    >>> result.summary["validation"]["learned"]
    True
    >>> result.model.predict(shifts[4]).columns[:6]
    ['file', 'row', 'time', 'prediction', 'lower', 'upper']
    """
    from leadline.jobs.train import train
    from leadline.report.train import train_page

    return _result(train, train_page, TrainSettings, data, options | {"target": target})


def select(data: Any = None, target: str | None = None, **options: Any) -> "Result":
    """Find the few sensors that give the same error as all, and say why each other one goes."""
    from leadline.jobs.select import select
    from leadline.report.select import select_page

    return _result(select, select_page, SelectSettings, data, options | {"target": target})


def study(data: Any = None, target: str | None = None, **options: Any) -> "Result":
    """Compare a grid of preparations, selectors and models on the same honest folds."""
    from leadline.jobs.study import study
    from leadline.report.study import study_page

    return _result(study, study_page, StudySettings, data, options | {"target": target})


def audio_train(data: Any = None, **options: Any) -> "Result":
    """Fit a classifier of labelled recordings, and state its accuracy on sources never heard."""
    from leadline.jobs.audio_train import audio_train
    from leadline.report.audio import audio_train_page

    return _result(audio_train, audio_train_page, AudioTrainSettings, data, options)


def audio_denoise(data: Any = None, **options: Any) -> "Result":
    """Denoise recordings. `save` writes each under its own name, in its own format."""
    from leadline.jobs.audio_denoise import audio_denoise
    from leadline.report.audio import audio_denoise_page

    if resolve(DenoiseSettings, options).scheduler:
        raise InputError(
            "audio denoise writes its files here, so it takes --jobs and not --scheduler."
        )
    return _result(audio_denoise, audio_denoise_page, DenoiseSettings, data, options)


def load(path: PathName) -> "Model":
    """Open a model file, or the one in a job's folder."""
    from leadline.models.model import load

    return load(path)


def predict(model: "Model | Result | PathName", data: Any, **options: Any) -> "pl.DataFrame":
    """Apply a model, a job's result or a model file to new data."""
    from leadline.results import Result

    if isinstance(model, str | PathLike):
        model = load(model)
    return (model.model if isinstance(model, Result) else model).predict(data, **options)


def simulate(kind: str, out: PathName, **options: Any) -> Path:
    """Write simulated data into the folder `out`, and return it."""
    from leadline.jobs.simulate import simulate

    if kind not in SIMULATIONS:
        raise unknown("simulation", kind, SIMULATIONS)
    simulate(kind, Path(out), resolve(SimulateSettings, options))
    return Path(out)
