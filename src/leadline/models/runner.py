"""A step applied to the chunks that the reader gives, with each run's state carried on."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from leadline.core import cache
from leadline.core.execution import parallel_map
from leadline.core.log import Log, concat
from leadline.core.step import Step

States = dict[str, Any]  # by the name of the run


def advance(
    step: Step, states: States, chunks: Sequence[Log], label: str | None = None
) -> list[Log]:
    """The output that chunks of different runs make ready. `states` are brought up to date."""
    turns = [(chunk, states.pop(chunk.run_name, None)) for chunk in chunks]
    outputs: list[Log] = []
    for chunk, (ready, state) in zip(
        chunks, parallel_map(partial(_apply, step), turns, label), strict=True
    ):
        if not chunk.ends_run:
            states[chunk.run_name] = state
        outputs += filter(len, ready)
    return outputs


def _apply(step: Step, turn: tuple[Log, Any]) -> tuple[list[Log], Any]:
    chunk, state = turn
    outputs, state = [], step.start() if state is None else state
    for output, state in step.in_chunks(chunk, state) if len(chunk) or step.lookahead else ():  # noqa: B007, B020
        outputs.append(output)
    return outputs, state


def through_batches(
    step: Step, batches: Iterable[list[Log]], label: str, cached: bool
) -> Iterator[Log]:
    """Each batch's output. If `cached`, its work is kept by its content and the state before it."""
    states: States = {}
    key = cache.key_of(step) if cached else ""
    for chunks in batches:
        # Each key includes the one before, and so stands for the incoming states.
        if cached and (done := cache.recall(key := cache.key_of(key, chunks))):
            outputs, states = done
        else:
            outputs = advance(step, states, chunks, label)
            if cached:
                cache.keep(key, (outputs, states))
        if outputs:
            yield concat(outputs)
    if cached:
        cache.trim()
