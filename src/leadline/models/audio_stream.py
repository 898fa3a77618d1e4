"""An audio model fed a block of samples at a time."""

from collections.abc import Callable
from os import PathLike

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from leadline.audio.sound import Sound
from leadline.core.log import Log
from leadline.core.settings import PredictSettings
from leadline.core.step import Chain
from leadline.models.stream_state import Saved, save_state, saved_state


class AudioStream:
    """Gives the `lines` of each segment. `rates` are those of the samples and of the model."""

    def __init__(
        self,
        step: Chain,
        lines: Callable[[Log], pl.DataFrame],
        model: Saved,
        settings: PredictSettings,
        rates: tuple[int, int],
    ) -> None:
        import soxr

        self._step, self._lines, self._model = step, lines, model
        self._channel, self.notes = settings.channel or 1, list[str]()
        self._resampler = soxr.ResampleStream(*rates, 1, "float64") if len({*rates}) > 1 else None
        self._state = saved_state(settings.state, model) or step.start()

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the stream's history, for `model.stream(state=path)` to go on from."""
        save_state(path, self._model, self._state, force)

    def push(self, samples: ArrayLike, last: bool = False) -> pl.DataFrame:
        block = np.array(samples, float)
        if block.ndim == 2:
            block = np.ascontiguousarray(block[:, min(self._channel, block.shape[1]) - 1])
        self.notes = []
        if not np.isfinite(block).all():
            self.notes.append("samples that are not numbers were taken as zero")
        block = np.nan_to_num(block, posinf=0, neginf=0)
        if self._resampler:
            block = self._resampler.resample_chunk(block, last=last)
        output, self._state = self._step.apply(Sound(block, last), self._state)
        return self._lines(output) if len(output) else pl.DataFrame()

    def close(self) -> pl.DataFrame:
        return self.push([], last=True)
