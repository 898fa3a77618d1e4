"""`predict`: a model's lines written to a file or to standard output."""

import sys
from pathlib import Path
from typing import Any

from leadline.chain.model import load
from leadline.io.reading import Account
from leadline.io.sources import find_sources
from leadline.io.writing import check_not_input, replacing, write_csv


def predict_to(out: str, model_path: Path, inputs: list[str], options: dict[str, Any]) -> Account:
    model = load(model_path)
    check_not_input(Path(out), [str(model_path), *inputs])
    if out != "-":
        _check_not_a_log(Path(out), inputs)
    lines, account = model.predict_what_can_be_read(inputs, options, leave_out=(out,))
    if out == "-":
        write_csv(lines, sys.stdout.buffer)
    else:
        with replacing(Path(out)) as file:
            write_csv(lines, file)
    return account


def _check_not_a_log(out: Path, inputs: list[str]) -> None:
    """Inside an input folder, only earlier predictions may be replaced."""
    if out.is_file():
        with out.open("rb") as file:
            earlier = file.read(10).startswith((b"file,row,", b"file,label"))
        if not earlier:
            check_not_input(out, [source.name for source in find_sources(inputs)])
