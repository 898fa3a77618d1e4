"""Writing that loses nothing: whole files or none, and never over a file that is not ours."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

from leadline.core.errors import InputError, without_secrets
from leadline.io.locations import is_url, mirrored

SUMMARY, REPORT, SETTINGS, MODEL = "summary.json", "report.html", "settings.toml", "model.leadline"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` only once all of them are written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".leadline-", dir=folder) as scratch:
            yield Path(scratch)
            files = [path for path in Path(scratch).rglob("*") if path.is_file()]
            # The summary goes first, because it is what marks the others as ours.
            for file in sorted(files, key=lambda path: path.name != SUMMARY):
                destination = folder / file.relative_to(scratch)
                destination.parent.mkdir(parents=True, exist_ok=True)
                file.replace(destination)
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}.") from None


@contextmanager
def replacing(path: Path | str) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all."""
    if is_url(path):
        folder, _, name = str(path).rpartition("/")
        with mirrored(folder, [name]) as local, (local / name).open("wb") as file:
            yield file
        return
    if (path := Path(path)).is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
        with path.open("wb") as device:
            yield device
        return
    with staged(path.parent) as scratch, (scratch / path.name).open("wb") as file:
        yield file


@contextmanager
def writing_into(
    folder: Path | str,
    summary: dict[str, Any],
    names: Sequence[str],
    inputs: Iterable[str] = (),
    data: Sequence[str] = (),
) -> Iterator[Path]:
    """A scratch folder for a job's files. Its summary lists them, to mark them as ours."""
    if is_url(folder):
        start = without_secrets(str(folder)).rstrip("/")
        if clash := {f"{start}/{name}" for name in names}.intersection(inputs):
            raise InputError(
                f"{min(clash)} is an input, and inputs are never written to. Change --out."
            )
        with (
            mirrored(str(folder), [SUMMARY, *names], SUMMARY) as local,
            writing_into(local, summary, names, data=data) as scratch,
        ):
            yield scratch
        return
    check_destination(folder := Path(folder), names, inputs)
    earlier = _manifest(folder)
    ours = {
        "version": version("leadline"),
        "files": sorted({SUMMARY, *names, *earlier.get("files", ())}),
        "data": sorted({*data, *earlier.get("data", ())}),
    }
    with staged(folder) as scratch:
        (scratch / SUMMARY).write_text(to_json(summary | {"leadline": ours}), "utf-8")
        yield scratch


def to_json(value: Any) -> str:
    """Strict JSON, in which NaN is null."""
    text = json.dumps(value, default=lambda number: number.tolist())
    return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=1, ensure_ascii=False)


def _listing(summary: bytes) -> dict[str, list[str]]:
    try:
        ours = json.loads(summary)["leadline"]
        return {key: [str(name) for name in ours[key]] for key in ("files", "data")}
    except (ValueError, KeyError, TypeError):
        return {}


def _summary_in(folder: Path) -> bytes:
    path = folder / SUMMARY
    return path.read_bytes() if os.access(path, os.R_OK) and path.is_file() else b""


def _manifest(folder: Path) -> dict[str, list[str]]:
    return _listing(_summary_in(folder))


def results_listed(summary: bytes) -> list[str]:
    """The files that a job's summary says it wrote, other than data to be read."""
    ours = _listing(summary)
    return [name for name in ours.get("files", ()) if name not in ours["data"]]


def results_in(folder: Path) -> set[Path]:
    return {folder / name for name in results_listed(_summary_in(folder))}


def check_destination(folder: Path, names: Iterable[str], inputs: Iterable[str] = ()) -> None:
    """Refuse to write where a file of the user's would be lost."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out takes a folder.")
    ours, inputs = _manifest(folder).get("files", []), list(inputs)
    for name in (SUMMARY, *names):
        check_not_input(path := folder / name, inputs)
        if path.exists() and name not in ours:
            raise InputError(
                f"{path} was not written by Leadline and would be replaced. "
                "Move it, or choose another --out."
            )


def check_not_input(path: Path, inputs: Iterable[str]) -> None:
    if path.is_file() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise InputError(f"{path} is an input, and inputs are never written to. Change --out.")
