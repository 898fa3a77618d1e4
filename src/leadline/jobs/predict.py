"""`predict`: a model's lines written to a file or to standard output."""

import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from leadline.chain.listener import Listener, as_raven_table
from leadline.chain.model import LogModel, Model, load
from leadline.errors import InputError
from leadline.io.audio import is_audio
from leadline.io.reading import Account
from leadline.io.sources import Source, find_sources
from leadline.io.writing import check_not_input, replacing, write_csv
from leadline.settings import PredictSettings, resolve


def predict_to(out: str, model_path: Path, inputs: list[str], options: dict[str, Any]) -> Account:
    model, settings = load(model_path), resolve(PredictSettings, options)
    outputs = {"recordings": out, "timeline": settings.timeline, "passages": settings.passages}
    paths = {table: path for table, path in outputs.items() if path}
    for path in set(paths.values()) - {"-"}:
        check_not_input(Path(path), [str(model_path), *inputs])
        _check_not_a_log(Path(path), inputs, model)
    if isinstance(model, Listener):
        tables, account = model.listen(inputs, options, tuple(paths.values()))
    elif len(paths) > 1:
        raise InputError("--timeline and --passages are for audio models.")
    else:
        lines, account = model.predict_what_can_be_read(inputs, options, (out,))
        tables = {"recordings": lines}
    for table, path in paths.items():
        with _output(path) as file:
            if table == "passages" and path.lower().endswith(".txt"):
                assert isinstance(model, Listener)
                write_csv(as_raven_table(tables[table], model.segments.rate), file, separator="\t")
            else:
                write_csv(tables[table], file)
    return account


def _output(path: str) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdout.buffer) if path == "-" else replacing(Path(path))


def _check_not_a_log(out: Path, inputs: list[str], model: Model) -> None:
    """Earlier output may be replaced; an input, or data that the model could read, may not."""
    if not out.is_file():
        return
    with out.open("rb") as file:
        head = file.read(2**16).decode(errors="replace")
    if head.startswith(("file,row,", "file,label,", "file,start,", "Selection\t")):
        return
    if inputs != ["-"]:
        check_not_input(out, [source.name for source in find_sources(inputs)])
    named = isinstance(model, LogModel) and all(name in head for name in model.inputs)
    if (named and head.count("\n") > 1) or is_audio(Source(str(out))):
        raise InputError(f"{out} holds data that would be lost. Choose another --out.")
