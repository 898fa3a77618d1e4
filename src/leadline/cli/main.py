"""The `leadline` command."""

import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leadline import api
from leadline.cli.options import with_options
from leadline.cli.printing import complain, say, say_unread
from leadline.core.errors import InputError
from leadline.core.settings import (
    AudioTrainSettings,
    CleanSettings,
    CommonSettings,
    DenoiseSettings,
    PredictSettings,
    ReadSettings,
    SelectSettings,
    SimulateSettings,
    StudySettings,
    TrainSettings,
)

if TYPE_CHECKING:
    from leadline.io.account import Account
    from leadline.results import Result

WRONG_INPUT, SOME_UNREAD, INTERRUPTED = 2, 3, 130

Inputs = Annotated[
    list[str] | None, typer.Argument(metavar="INPUT...", help="Files, folders or globs.")
]
Folder = Annotated[str, typer.Option("--out", metavar="DIR", help="The folder for the results.")]

app = typer.Typer(
    help="From sensor logs to clean data, the sensors that matter, and models whose error holds.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


audio = typer.Typer(
    help="Work on hydrophone recordings.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(audio, name="audio")


def _finish(account: "Account") -> None:
    say_unread(account)
    if account.failed:
        raise typer.Exit(SOME_UNREAD)


def _run(
    job: Callable[..., "Result"], inputs: list[str] | None, out: str, options: dict[str, Any]
) -> None:
    from leadline.io.output.guard import REPORT, SETTINGS, check_destination

    check_destination(Path(out), [REPORT, SETTINGS])
    result = job(inputs or None, **options)
    report = result.save(out)
    say(repr(result))
    say(f"Report: {report}")
    _finish(result.findings.account)


@app.command()
@with_options(CommonSettings)
def demo(out: Folder = "leadline-demo", **options: Any) -> None:
    """Run every job on simulated data."""
    from leadline.demo import run_demo

    index, reports = run_demo(Path(out), **options)
    for report in reports:
        say(f"Report: {report}")
    say(f"Open {index}")


@app.command()
@with_options(ReadSettings)
def inspect(
    inputs: Inputs = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **options: Any,
) -> None:
    """Show what is understood of each file."""
    inspection = api.inspect(inputs or None, **options)
    say(inspection.json() if json else repr(inspection))
    _finish(inspection.account)


@app.command()
@with_options(CleanSettings)
def clean(inputs: Inputs = None, *, out: Folder, **options: Any) -> None:
    """Find sensor faults, name the sensor, and keep the rare but sound rows."""
    _run(api.clean, inputs, out, options)


@app.command()
@with_options(TrainSettings)
def train(inputs: Inputs = None, *, out: Folder, **options: Any) -> None:
    """Fit a model, and state its error on runs that it has not seen."""
    _run(api.train, inputs, out, options)


@app.command()
@with_options(SelectSettings, without=("selector",))
def select(inputs: Inputs = None, *, out: Folder, **options: Any) -> None:
    """Find the few sensors that matter, and say why the others do not."""
    _run(api.select, inputs, out, options)


@app.command()
@with_options(StudySettings)
def study(inputs: Inputs = None, *, out: Folder, **options: Any) -> None:
    """Compare a grid of preparations, selectors and models."""
    _run(api.study, inputs, out, options)


@audio.command("train")
@with_options(AudioTrainSettings)
def audio_train(inputs: Inputs = None, *, out: Folder, **options: Any) -> None:
    """Fit a classifier to a folder per class, a CSV of path,label, or Raven tables."""
    _run(api.audio_train, inputs, out, options)


@audio.command("denoise")
@with_options(DenoiseSettings)
def audio_denoise(inputs: Inputs = None, *, out: Folder, **options: Any) -> None:
    """Write each recording again with less noise."""
    _run(api.audio_denoise, inputs, out, options)


@app.command()
@with_options(PredictSettings, without=("input", "exclude", "where"))
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model.leadline file.")],
    inputs: Inputs,
    out: Annotated[str, typer.Option(metavar="FILE.csv", help="The file to write, or - to print.")],
    **options: Any,
) -> None:
    """Apply a model to new data; an input of - reads a live feed from standard input."""
    from leadline.jobs.predict import predict_to

    try:
        _finish(predict_to(out, model, inputs or [], options, complain))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os._exit(0)


@app.command()
@with_options(SimulateSettings)
def simulate(
    kind: Annotated[str, typer.Argument(metavar="|".join(api.SIMULATIONS))],
    out: Folder,
    **options: Any,
) -> None:
    """Write simulated data."""
    say(f"Simulated data: {api.simulate(kind, out, **options)}")


cache = typer.Typer(help="The cache of finished work.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(cache, name="cache")


@cache.command()
def clear() -> None:
    """Remove all cached work."""
    from leadline.core.cache import clear

    say(f"Freed {clear() / 2**20:,.1f} MB.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="leadline")
    except InputError as error:
        complain(f"Error: {error}")
        sys.exit(WRONG_INPUT)
    except KeyboardInterrupt:
        os._exit(INTERRUPTED)
