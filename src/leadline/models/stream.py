"""A model fed a row or a block at a time, through the same chain as files."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from leadline.audio.sound import Sound
from leadline.core import storage
from leadline.core.errors import InputError
from leadline.core.log import Log, Mark, concat
from leadline.core.settings import PredictSettings
from leadline.core.step import WHOLE_RUN
from leadline.io.feed import Feed
from leadline.io.formats.registry import read_cells
from leadline.io.locations import is_url
from leadline.io.output.guard import replacing
from leadline.io.output.lines import lines_of
from leadline.io.sources import find_sources
from leadline.models.classifier import AudioClassifier
from leadline.models.model import LogModel, Model
from leadline.models.runner import Runner


def _local(state: str | PathLike[str]) -> Path:
    if is_url(state):
        raise InputError("A stream's state is kept in a local file. Give a path, not a URL.")
    return Path(state)


class _Resumable:
    model: Model

    def _state(self) -> Any:
        raise NotImplementedError

    def save(self, path: str | PathLike[str]) -> None:
        """Write the stream's history, for `model.stream(state=path)` to go on from."""
        with replacing(_local(path)) as file:
            storage.write((self.model.fingerprint, self._state()), file, compressed=False)

    def _saved(self, path: str | None) -> Any:
        if path is None or not _local(path).exists():
            return None
        try:
            fingerprint, state = storage.read(Path(path))
        except storage.DAMAGE:
            raise InputError(
                f"{path} is not a stream's state, or is damaged. Remove it to start afresh."
            ) from None
        if fingerprint != self.model.fingerprint:
            raise InputError(f"{path} is the state of another model. Remove it to start afresh.")
        return state


class Stream(_Resumable):
    """Each method returns the lines that became ready. `notes` says what was amiss in that call."""

    model: LogModel

    def __init__(self, model: LogModel, settings: PredictSettings) -> None:
        if model.step.lookahead == WHOLE_RUN or settings.interpolate:
            raise InputError(
                "This is a whole-run model: STL denoising or --interpolate uses later rows, so it "
                "cannot answer live. Give it files, or train without that step."
            )
        if settings.interval or settings.long or settings.guessed.long or settings.transpose:
            raise InputError(
                "This model's rows are resampled or assembled from a whole file, so it cannot "
                "answer live."
            )
        self.model, self.notes = model, list[str]()
        self._feed = Feed("-", settings, model.inputs)
        self._runner, self._silent = Runner(model.step, model.interval, settings), {""}
        if (saved := self._saved(settings.state)) is not None:
            self._feed.rows, self._runner.runs = saved

    def _state(self) -> Any:
        return self._feed.rows, self._runner.runs

    def push(self, data: Mapping[str, Any] | Any) -> pl.DataFrame:
        """One row as a mapping from names to values, or several as a pandas or polars frame."""
        self._feed.notes = []
        rows = self._feed.records([data]) if isinstance(data, Mapping) else None
        if rows is None:
            frame = pl.DataFrame([dict(data)]) if isinstance(data, Mapping) else data
            if len(frame):
                rows = self._feed.cells(read_cells(find_sources(frame)[0], self._feed.settings))
        return self._lines([] if rows is None else self._runner.push(rows))

    def push_lines(self, data: bytes, last: bool = False) -> pl.DataFrame:
        """Whole lines of CSV, its header first, or of JSON Lines or NMEA."""
        rows = self._feed.lines(data, last)
        return self._lines([] if rows is None else self._runner.push(rows))

    def close(self) -> pl.DataFrame:
        """End the stream, and get the lines that were waiting for later rows."""
        self._feed.notes = []
        return self._lines(self._runner.flush())

    def _lines(self, outputs: list[Log]) -> pl.DataFrame:
        self.notes = [str(note) for note in self._feed.notes]
        self.notes += [f"row {row} had a wrong time" for row in self._runner.wild]
        self._runner.wild = []
        if not outputs:
            return pl.DataFrame()
        output = concat(outputs)
        for mark, words in ((Mark.OUT_OF_ORDER, "is late"), (Mark.WRONG_TIME, "has a wrong time")):
            self.notes += [
                f"row {row} {words}, and was taken as the next in line"
                for row in output.row[output.marked(mark)][:20]
            ]
        silent = {own[-1] or "" for name, own in output.results.items() if name.endswith("missing")}
        self.notes += [
            f"no readings from {names}; the answer is degraded"
            for names in silent - self._silent - {""}
        ]
        self._silent = silent
        return lines_of(output, self.model.columns(output))


class AudioStream(_Resumable):
    """Takes one channel at `rate`, and gives a line per segment, as in the timeline."""

    model: AudioClassifier

    def __init__(self, model: AudioClassifier, settings: PredictSettings, rate: int | None) -> None:
        import soxr

        own = model.segments.rate
        self.model, self._settings, self.notes = model, settings, list[str]()
        self._resampler = None
        if rate not in (None, own):
            self._resampler = soxr.ResampleStream(rate, own, 1, "float64")
        self._chain_state = self._saved(settings.state) or model.step.start()

    def _state(self) -> Any:
        return self._chain_state

    def push(self, samples: ArrayLike, last: bool = False) -> pl.DataFrame:
        block = np.array(samples, float)
        if block.ndim == 2:
            channel = min(self._settings.channel or self.model.channel or 1, block.shape[1])
            block = np.ascontiguousarray(block[:, channel - 1])
        self.notes = []
        if not np.isfinite(block).all():
            self.notes.append("samples that are not numbers were taken as zero")
        block = np.nan_to_num(block, posinf=0, neginf=0)
        if self._resampler:
            block = self._resampler.resample_chunk(block, last=last)
        output, self._chain_state = self.model.step.apply(Sound(block, last), self._chain_state)
        return self.model.lines(output, self._settings) if len(output) else pl.DataFrame()

    def close(self) -> pl.DataFrame:
        return self.push([], last=True)
