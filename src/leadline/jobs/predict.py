"""`predict`: a model's lines written to a file or to standard output."""

import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

import polars as pl

from leadline.audio.raven import as_raven_table
from leadline.core.errors import InputError, without_secrets
from leadline.core.resolving import resolve
from leadline.core.settings import PredictSettings
from leadline.io.account import Account
from leadline.io.formats.audio import is_audio
from leadline.io.locations import is_url, reaching
from leadline.io.output.guard import check_not_input, replacing
from leadline.io.output.tables import write_csv
from leadline.io.sources import Source, find_sources
from leadline.models.classifier import AudioClassifier
from leadline.models.model import LogModel, Model, load

# cleaned.csv starts as the lines of logs do, but it is data.
_OUR_HEADER = re.compile(
    r"file,row,time,(.*prediction\"?,.*lower\"?,.*upper|faulty,score,)|file,label,|file,start,|"
    r"Selection\t"
)
_HEAD_BYTES = 2**16
_MOSTLY_NEW = 0.2  # share of rows


def predict_to(
    out: str,
    model_path: str,
    inputs: list[str],
    options: dict[str, Any],
    tell: Callable[[str], None],
) -> Account:
    model, settings, account = load(model_path), resolve(PredictSettings, options), Account()
    outputs = {"recordings": out, "timeline": settings.timeline, "passages": settings.passages}
    paths = {table: path for table, path in outputs.items() if path}
    for path in set(paths.values()) - {"-"}:
        check_not_input(Path(path), [model_path, *inputs])
        if is_url(path):
            _check_remote(path)
        else:
            _check_local(
                Path(path), inputs, model, added_to=inputs == ["-"] and bool(settings.state)
            )
    if len(paths) > 1 and (inputs == ["-"] or not isinstance(model, AudioClassifier)):
        raise InputError("--timeline and --passages are for audio files.")
    if inputs == ["-"]:
        _live(model, options, out, resumed=bool(settings.state), tell=tell)
    elif isinstance(model, LogModel):
        rows = outside = 0
        with _output(out) as file:
            for number, lines in enumerate(model.line_blocks(inputs, options, account, (out,))):
                write_csv(lines, file, header=not number)
                rows, outside = rows + lines.height, outside + _outside(lines)
        if outside > _MOSTLY_NEW * rows:
            tell(
                f"{outside / rows:.0%} of the rows lie outside what training saw, so the stated "
                "error may not hold. The column `outside` names the sensors."
            )
    elif isinstance(model, AudioClassifier):
        tables, account = model.listen(inputs, options, tuple(paths.values()))
        for table, path in paths.items():
            raven = table == "passages" and path.lower().endswith(".txt")
            lines = tables[table]
            if raven:
                lines = as_raven_table(lines, tables["lengths"], model.segments.rate)
            with _output(path) as file:
                write_csv(lines, file, separator="\t" if raven else ",")
    return account


def _outside(lines: pl.DataFrame) -> int:
    columns = lines.select(pl.selectors.ends_with("outside").is_not_null())
    return int(columns.to_numpy().any(axis=1).sum())


def _live(
    model: Model, options: dict[str, Any], out: str, resumed: bool, tell: Callable[[str], None]
) -> None:
    """A file is written as the lines come, and a stream that has a state adds to it."""
    from leadline.jobs.live import predict_live

    if resumed and is_url(out):
        raise InputError("With --state the output is added to, so --out must be a local file or -.")
    if out == "-" or is_url(out):
        with _output(out) as file:
            return predict_live(model, options, file, True, tell)
    try:
        file = Path(out).open("ab" if resumed else "wb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}.") from None
    with file:
        return predict_live(model, options, file, not file.tell(), tell)


def _output(path: str) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdout.buffer) if path == "-" else replacing(path)


def _check_remote(url: str) -> None:
    """Two URLs may name one file, so nothing remote is replaced but earlier predictions."""
    with reaching(url) as (system, path):
        if not system.isfile(path) or not system.size(path):
            return
        head = system.head(path, _HEAD_BYTES).decode(errors="replace")
    if not _OUR_HEADER.match(head):
        raise InputError(
            f"{without_secrets(url)} holds data that would be lost. Choose another --out."
        )


def _check_local(out: Path, inputs: list[str], model: Model, added_to: bool) -> None:
    """Earlier output may be replaced or added to; data that the model could read, neither."""
    if not out.is_file():
        return
    with out.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode(errors="replace")
    if not head or _OUR_HEADER.match(head):
        return
    if inputs != ["-"]:
        check_not_input(out, [source.name for source in find_sources(inputs)])
    if added_to:
        raise InputError(f"{out} holds no earlier predictions to add to. Choose another --out.")
    named = isinstance(model, LogModel) and all(name in head for name in model.inputs)
    if (named and head.count("\n") > 1) or is_audio(Source(str(out))):
        raise InputError(f"{out} holds data that would be lost. Choose another --out.")
