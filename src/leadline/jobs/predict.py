"""`predict`: a model's lines written to a file or to standard output."""

import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from leadline.chain.listener import Listener, as_raven_table
from leadline.chain.model import LogModel, Model, load
from leadline.errors import InputError, without_secrets
from leadline.io.audio import is_audio
from leadline.io.exporting import write_csv
from leadline.io.locations import is_url, reaching
from leadline.io.reading import Account
from leadline.io.sources import Source, find_sources
from leadline.io.writing import check_not_input, replacing
from leadline.settings import PredictSettings, resolve

_OUR_HEADERS = ("file,row,", "file,label,", "file,start,", "Selection\t")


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
            _check_not_a_log(Path(path), inputs, model)
    if len(paths) > 1 and (inputs == ["-"] or not isinstance(model, Listener)):
        raise InputError("--timeline and --passages are for audio files.")
    if inputs == ["-"]:
        _live(model, options, out, resumed=bool(settings.state), tell=tell)
    elif isinstance(model, LogModel):
        with _output(out) as file:
            for number, lines in enumerate(model.line_blocks(inputs, options, account, (out,))):
                write_csv(lines, file, header=not number)
    elif isinstance(model, Listener):
        tables, account = model.listen(inputs, options, tuple(paths.values()))
        for table, path in paths.items():
            raven = table == "passages" and path.lower().endswith(".txt")
            lines = as_raven_table(tables[table], model.segments.rate) if raven else tables[table]
            with _output(path) as file:
                write_csv(lines, file, separator="\t" if raven else ",")
    return account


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
        head = system.head(path, 2**12).decode(errors="replace")
    # cleaned.csv starts as our lines do, and is data.
    if not head.startswith(_OUR_HEADERS) or (
        head.startswith("file,row,") and not re.match(r".*(prediction,|,faulty,score,)", head)
    ):
        raise InputError(
            f"{without_secrets(url)} holds data that would be lost. Choose another --out."
        )


def _check_not_a_log(out: Path, inputs: list[str], model: Model) -> None:
    """Earlier output may be replaced; an input, or data that the model could read, may not."""
    if not out.is_file():
        return
    with out.open("rb") as file:
        head = file.read(2**16).decode(errors="replace")
    if head.startswith(_OUR_HEADERS):
        return
    if inputs != ["-"]:
        check_not_input(out, [source.name for source in find_sources(inputs)])
    named = isinstance(model, LogModel) and all(name in head for name in model.inputs)
    if (named and head.count("\n") > 1) or is_audio(Source(str(out))):
        raise InputError(f"{out} holds data that would be lost. Choose another --out.")
