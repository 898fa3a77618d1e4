"""A chunk of one channel of sound, and recordings passed through steps."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from leadline.core.records import Floats, Record
from leadline.core.step import Step


class Sound(Record, saved_as="sound"):
    """`ends_run` is false on a chunk that more of its recording will follow."""

    samples: Floats
    ends_run: bool = True

    def __len__(self) -> int:
        return len(self.samples)


def sounds(blocks: Iterable[Floats]) -> Iterator[Sound]:
    yield from (Sound(block, ends_run=False) for block in blocks)
    yield Sound(np.empty(0))


def through(step: Step, blocks: Iterable[Floats]) -> Iterator[Any]:
    state = step.start()
    for sound in sounds(blocks):
        output, state = step.apply(sound, state)
        yield output
