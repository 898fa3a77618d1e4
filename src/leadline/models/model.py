"""A fitted chain together with how its input is read: what a model file holds."""

import io
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from leadline.core import storage
from leadline.core.errors import InputError, without_secrets
from leadline.core.execution import parallel_map, workers
from leadline.core.log import Log, concat
from leadline.core.names import find
from leadline.core.records import Array, Record
from leadline.core.resolving import as_plain, narrowed, resolve
from leadline.core.settings import Guesses, PredictSettings, ReadSettings
from leadline.core.step import WHOLE_RUN, Step
from leadline.io.account import Account
from leadline.io.archives import as_archive
from leadline.io.locations import is_url
from leadline.io.output.guard import MODEL, replacing
from leadline.io.output.lines import lines_of, times_of
from leadline.io.output.spool import Spool
from leadline.io.reader import assemble, read_tables
from leadline.io.sources import Data, Source, find_sources
from leadline.io.table import Table
from leadline.models.runner import Runner
from leadline.preparation.encoding import derived

_FOR_FITTING_ONLY = {
    *("data", "seed", "jobs", "scheduler"),
    *("weather", "input", "exclude", "where", "clock_offset", "time"),
}


class Model(Record):
    """Anything that `leadline.load` returns."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, whole or not at all."""
        with replacing(fspath(path)) as file:
            storage.write(self, file)

    def predict(self, data: Data, **options: Any) -> pl.DataFrame:
        """Apply the model to files, folders, globs or frames. Options are those of reading."""
        lines, account = self.predict_what_can_be_read(data, options)
        for name, cause in account.failed.items():
            raise InputError(f"{name}: {cause}")
        return lines

    def predict_what_can_be_read(
        self, data: Data, options: dict[str, Any]
    ) -> tuple[pl.DataFrame, Account]:
        raise NotImplementedError

    def stream(self, **options: Any) -> Any:
        """An object whose `push` takes a row or block at a time. `state` names a saved history."""
        raise NotImplementedError

    @cached_property
    def fingerprint(self) -> str:
        storage.write(self, content := io.BytesIO(), compressed=False)
        return storage.fingerprint(content)

    def self_test(self) -> None:
        """Use the model once, so that damage shows when it is loaded rather than mid-job."""
        raise NotImplementedError


class LogModel(Model):
    """`inputs` are the columns that it needs, and `reading` the settings they were read with.

    `interval` is the usual time between rows in training.
    """

    step: Step
    inputs: tuple[str, ...]
    reading: dict[str, Any]
    interval: float

    def columns(self, output: Log) -> dict[str, Array | pl.Series]:
        """What follows `file`, `row` and `time` on a line of output."""
        raise NotImplementedError

    def settings(self, options: dict[str, Any]) -> PredictSettings:
        return resolve(PredictSettings, options, defaults=self.reading)

    def stream(self, **options: Any) -> Any:
        from leadline.models.stream import Stream

        return Stream(self, self.settings(options))

    def predict_what_can_be_read(
        self, data: Data, options: dict[str, Any]
    ) -> tuple[pl.DataFrame, Account]:
        account = Account()
        return pl.concat(self.line_blocks(data, options, account), how="vertical_relaxed"), account

    def line_blocks(
        self, data: Data, options: dict[str, Any], account: Account, leave_out: tuple[str, ...] = ()
    ) -> Iterator[pl.DataFrame]:
        """The lines of output: at once, or for an archive in blocks."""
        settings, sources = self.settings(options), find_sources(data, leave_out)
        if not settings.weather and any(name.startswith("hindcast ") for name in self.inputs):
            raise InputError("The model uses a hindcast. Give one for these logs with --weather.")
        with workers(settings.jobs, settings.scheduler):
            if self.step.lookahead < WHOLE_RUN and (archive := as_archive(sources, settings)):
                pieces = archive.logs(self.inputs, account, "Predicting", required=True)
                spool = Spool(archive.paths)
                for output in Runner(self.step, self.interval, settings).through(pieces):
                    spool.add(lines_of(output, self.columns(output)))
                yield from spool.drain()
                return
            tables = read_tables(sources, settings, account)
            log = assemble(tables, self.suited(settings, tables), account, self.inputs).log
            runs = log.select(self.inputs).each_run()
            output = concat(parallel_map(self.step.run, runs, "Predicting"))
        yield lines_of(output, self.columns(output), account.paths)

    def suited(self, settings: ReadSettings, tables: list[Table]) -> ReadSettings:
        """The settings less the run and group columns that only the training files had."""
        for table in tables:
            if settings.guessed.time and not table.guesses.time:
                raise InputError(
                    f"{table.name}: the model needs the time, which was in column "
                    f"{'+'.join(settings.guessed.time)!r}. Name this file's with --time."
                )
        absent = {
            option: None
            for option in ("run", "group")
            if (name := getattr(settings, option)) == self.reading.get(option) is not None
            and name not in ("file", "folder")
            and not all(find(name, table.log.channels) for table in tables)
        }
        return replace(settings, **absent)  # type: ignore[arg-type]

    def self_test(self) -> None:
        text = self.settings({}).guessed.text
        blank = {name: np.full(2, None) if name in text else np.ones(2) for name in self.inputs}
        output = self.step.run(Log.of(blank, np.arange(2.0)))
        lines_of(output, self.columns(output))


class Regressor(LogModel, saved_as="estimator"):
    """Estimates `targets` from sensors. `rmse` is each one's error on held-out runs.

    With a `horizon` it forecasts them that many seconds ahead.
    """

    targets: tuple[str, ...]
    rmse: tuple[float, ...]
    horizon: float | None = None

    def columns(self, output: Log) -> dict[str, Array | pl.Series]:
        several = len(self.targets) > 1
        columns: dict[str, Array | pl.Series] = {
            f"{target}_{name}" if several else name: output.results[derived(target, name)]
            for names in (("prediction", "lower", "upper"), ("outside", "missing"))
            for target in self.targets
            for name in names
        }
        if self.horizon:
            columns["forecast_time"] = times_of(output, output.time + self.horizon)
        return columns

    def __repr__(self) -> str:
        errors = ", ".join(
            f"{t} (RMSE {e:.3g})" for t, e in zip(self.targets, self.rmse, strict=True)
        )
        return f"<Leadline model of {errors} from {', '.join(self.inputs)}>"


def reading_of(settings: ReadSettings, guesses: Guesses, inputs: tuple[str, ...]) -> dict[str, Any]:
    """How later files are to be read: as these were, where they leave it open."""
    guesses = replace(
        guesses,
        text=tuple(name for name in guesses.text if name in inputs),
        numbers=tuple(name for name in guesses.numbers if name in inputs),
        date_order=settings.date_order or guesses.date_order,
    )
    plain = as_plain(replace(narrowed(settings, ReadSettings), guessed=guesses))
    kept = {name: value for name, value in plain.items() if name not in _FOR_FITTING_ONLY}
    return kept if guesses.time else kept | {"time": "none"}


def load(path: str | PathLike[str]) -> Model:
    """Open a model file, or the one in a job's folder."""
    location = fspath(Path(path, MODEL) if Path(path).is_dir() else path)
    path = without_secrets(location)
    if not is_url(location) and not Path(location).is_file():
        raise InputError(
            f"{path}: there is no such file. Name the model.leadline that a job wrote."
        )
    try:
        with Source(path, address=location).open() as file:
            model, fingerprint = storage.read(file), storage.fingerprint(file)
        storage.check_types(model, Model)
        with np.errstate(all="ignore"):
            model.self_test()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except storage.DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a Leadline model ({error}). Copy it again, or retrain."
        ) from None
    # As it was saved, before any upgrade: a stream's state names its model by this.
    vars(model)["fingerprint"] = fingerprint
    return model
