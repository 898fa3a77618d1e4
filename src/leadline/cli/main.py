"""The `leadline` command."""

import io
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import leadline
from leadline import api
from leadline.cli.options import OnceOnly, with_options
from leadline.cli.printing import complain, say, say_unread
from leadline.core.errors import InputError, listed
from leadline.core.options import user_errors
from leadline.core.settings import (
    AudioTrainSettings,
    CleanSettings,
    CommonSettings,
    DenoiseSettings,
    HullSettings,
    LogSettings,
    PredictSettings,
    ScoreSettings,
    SelectSettings,
    SimulateSettings,
    StudySettings,
    SurveySettings,
    TrainSettings,
)

if TYPE_CHECKING:
    from leadline.io.account import Account
    from leadline.jobs.result import Result

WRONG_INPUT, SOME_UNREAD, INTERRUPTED = 2, 3, 130

Inputs = Annotated[
    list[str] | None, typer.Argument(metavar="INPUT...", help="Files, folders or globs.")
]
Folder = Annotated[str, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A model.leadline file.")]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Overwrite files that were edited, or that Leadline did not write."
    ),
]

app = typer.Typer(
    help="Clean sensor logs, select sensors, train models, and analyse hydrophone recordings.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


audio = typer.Typer(
    help="Survey, classify and denoise hydrophone recordings.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.add_typer(audio, name="audio")


def _print_version(asked: bool) -> None:
    if asked:
        say(f"leadline {leadline.__version__}")
        raise typer.Exit


@app.callback()
def _main_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _finish(account: Account) -> None:
    say_unread(account)
    if account.failed:
        raise typer.Exit(SOME_UNREAD)


def _run(
    job: Callable[..., Result], inputs: list[str] | None, out: str, force: bool, options: dict
) -> None:
    from leadline.io.output.guard import Guard
    from leadline.io.provenance import REPORT, SETTINGS, manifest_of

    earlier = Guard(force=force).check_folder(out, [REPORT, SETTINGS])
    result = job(inputs or None, **options)
    report = result.save(out, force=force)
    say("\n".join([*result.warnings(), *result.verdict(), f"Report: {report}"]))
    if left := sorted(set(earlier.files) - set(manifest_of(out).files)):
        complain(f"These files are from an earlier job, not from this one: {listed(left)}.")
    _finish(result.account)


@app.command(cls=OnceOnly)
@with_options(CommonSettings)
def demo(out: Folder = "leadline-demo", force: Force = False, **options: Any) -> None:
    """Try the main commands on simulated data."""
    from leadline.demo import run_demo

    index, reports = run_demo(Path(out), force, **options)
    for report in reports:
        say(f"Report: {report}")
    say(f"Open {index}")


@app.command(cls=OnceOnly)
@with_options(LogSettings)
def inspect(
    inputs: Inputs = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **options: Any,
) -> None:
    """Show each file's format, time range and columns."""
    inspection = api.inspect(inputs or None, **options)
    if json:
        sys.stdout.buffer.write(f"{inspection.json()}\n".encode(errors="replace"))
    else:
        say(inspection.text(inspection))
    _finish(inspection.account)


@app.command(cls=OnceOnly)
@with_options(LogSettings)
def convert(
    inputs: Inputs = None,
    *,
    out: Annotated[
        str, typer.Option(metavar="FILE", help="A .parquet or .csv file, or - for standard output.")
    ],
    force: Force = False,
    **options: Any,
) -> None:
    """Convert logs to one CSV or Parquet table."""
    from leadline.jobs.convert import convert_to

    try:
        job = partial(convert_to, out, force)
        account = api.run_job(LogSettings, options | {"data": inputs or None}, job)
        for note in account.notes:
            complain(f"{note.file}: {note}.")
        _finish(account)
        sys.stdout.flush()
    except BrokenPipeError:
        os._exit(0)


@app.command(cls=OnceOnly)
@with_options(CleanSettings)
def clean(inputs: Inputs = None, *, out: Folder, force: Force = False, **options: Any) -> None:
    """Find sensor faults, and write the log without them."""
    _run(api.clean, inputs, out, force, options)


@app.command(cls=OnceOnly)
@with_options(HullSettings)
def hull(inputs: Inputs = None, *, out: Folder, force: Force = False, **options: Any) -> None:
    """Measure a ship's speed loss and what it costs."""
    _run(api.hull, inputs, out, force, options)


@app.command(cls=OnceOnly)
@with_options(TrainSettings)
def train(inputs: Inputs = None, *, out: Folder, force: Force = False, **options: Any) -> None:
    """Train a model, and measure its error by cross-validation."""
    _run(api.train, inputs, out, force, options)


@app.command(cls=OnceOnly)
@with_options(SelectSettings, without=("selector",))
def select(inputs: Inputs = None, *, out: Folder, force: Force = False, **options: Any) -> None:
    """Find the sensors that are needed to estimate a target."""
    _run(api.select, inputs, out, force, options)


@app.command(cls=OnceOnly)
@with_options(StudySettings)
def study(inputs: Inputs = None, *, out: Folder, force: Force = False, **options: Any) -> None:
    """Compare preprocessing, selection methods and models."""
    _run(api.study, inputs, out, force, options)


@audio.command("survey", cls=OnceOnly)
@with_options(SurveySettings)
def audio_survey(
    inputs: Inputs = None, *, out: Folder, force: Force = False, **options: Any
) -> None:
    """Measure sound levels, and find the ships that pass."""
    _run(api.audio_survey, inputs, out, force, options)


@audio.command("train", cls=OnceOnly)
@with_options(AudioTrainSettings)
def audio_train(
    inputs: Inputs = None, *, out: Folder, force: Force = False, **options: Any
) -> None:
    """Train a classifier on labelled recordings.

    Give a folder with one subfolder per class, a CSV file with the columns path and label, or
    Raven selection tables.
    """
    _run(api.audio_train, inputs, out, force, options)


@audio.command("denoise", cls=OnceOnly)
@with_options(DenoiseSettings)
def audio_denoise(
    inputs: Inputs = None, *, out: Folder, force: Force = False, **options: Any
) -> None:
    """Write a denoised copy of each recording."""
    _run(api.audio_denoise, inputs, out, force, options)


@app.command(cls=OnceOnly)
@with_options(PredictSettings)
def predict(
    model: ModelFile,
    inputs: Inputs,
    out: Annotated[
        str,
        typer.Option(
            metavar="FILE.csv",
            help="The file to write, - for standard output, or mqtt://HOST/TOPIC.",
        ),
    ],
    force: Force = False,
    # No setting, since in a settings file `steady` is the rule of `clean`.
    steady: Annotated[
        bool, typer.Option("--steady", help="Predict the steady-state value for each row's inputs.")
    ] = False,
    **options: Any,
) -> None:
    """Apply a model to new data.

    For a live feed, give - (standard input) or mqtt://HOST/TOPIC as the input.
    """
    from leadline.jobs.predict import predict_to

    try:
        _finish(predict_to(out, model, inputs or [], options, force, complain, steady))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os._exit(0)


@app.command(cls=OnceOnly)
@with_options(ScoreSettings)
def score(
    model: ModelFile, inputs: Inputs, out: Folder, force: Force = False, **options: Any
) -> None:
    """Check whether a model is still as accurate on new data."""
    _run(partial(api.score, model), inputs, out, force, options)


@app.command(cls=OnceOnly)
def export(
    model: ModelFile,
    out: Annotated[str, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    force: Force = False,
) -> None:
    """Export a model to ONNX, to run it without Python."""
    api.export(model, out, force=force)


@app.command(cls=OnceOnly)
@with_options(SimulateSettings)
def simulate(
    kind: Annotated[str, typer.Argument(metavar="|".join(api.SIMULATIONS))],
    out: Folder,
    force: Force = False,
    **options: Any,
) -> None:
    """Write simulated data."""
    say(f"Simulated data: {api.simulate(kind, out, force=force, **options)}")


cache = typer.Typer(
    help="Manage the cache of intermediate results.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(cache, name="cache")


@cache.command(cls=OnceOnly)
def clear() -> None:
    """Delete cached results and compiled code."""
    from leadline.core.cache import clear

    say(f"Freed {clear() / 2**20:,.1f} MB.")


def _drop_unwritten_output() -> None:
    """Or Python would try a full disk again as it ends, and change the exit status."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        os._exit(WRONG_INPUT)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with user_errors():
            try:
                app(prog_name="leadline")
            finally:
                sys.stdout.flush()
    except InputError as error:
        complain(f"Error: {error.args[0]}")
        _drop_unwritten_output()
        sys.exit(WRONG_INPUT)
    except KeyboardInterrupt:
        os._exit(INTERRUPTED)
