"""Every step gives the same result however its input is cut, and after saving and loading."""

import io
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from frozen_models import CASES, FOLDER, input_of
from hypothesis import given, settings
from hypothesis import strategies as st

import leadline
from leadline.audio.sound import Sound
from leadline.core import storage
from leadline.core.log import concat
from leadline.core.records import REGISTRY, encode
from leadline.core.step import Chain
from leadline.io.reader import read
from leadline.regression.targets import PerTarget


def steps_with_inputs(step, chunk):
    """The step and every step inside it, each with the whole run that reaches it."""
    yield step, chunk
    if isinstance(step, PerTarget):
        for chain in step.chains.values():
            yield from steps_with_inputs(chain, chunk)
    if isinstance(step, Chain):
        for inner in step.steps:
            yield from steps_with_inputs(inner, chunk)
            chunk = inner.apply(chunk, inner.start())[0]


def all_cases():
    for name in CASES:
        model = leadline.load(FOLDER / f"{name}.leadline")
        if name.startswith("listener"):
            sound = Sound(soundfile.read(input_of(name))[0][:9000])
            steps = [
                replace(step, block=2000) if hasattr(step, "block") else step
                for step in model.step.steps
            ]
            for step, chunk in steps_with_inputs(Chain(tuple(steps)), sound):
                yield pytest.param(step, chunk, id=f"{name}-{step.saved_as}")
            continue
        run = read(input_of(name), model.settings({}, {})).log.select(model.inputs)
        holed = {name: values.copy() for name, values in run.channels.items()}
        next(iter(holed.values()))[[0, 7, 8]] = None
        for step, chunk in steps_with_inputs(model.step, run.with_channels(holed)):
            yield pytest.param(step, chunk, id=f"{name}-{step.saved_as}")


def saved(value):
    storage.write(value, file := io.BytesIO(), compressed=False)
    return file.getvalue()


def reloaded(value):
    return storage.read(io.BytesIO(saved(value)))


def assert_same(parts, theirs):
    if isinstance(theirs, Sound):
        return np.testing.assert_allclose(
            np.concatenate([part.samples for part in parts]), theirs.samples
        )
    ours = concat([part for part in parts if len(part)])
    assert ours.row.tolist() == theirs.row.tolist()
    for mine, other in ((ours.channels, theirs.channels), (ours.results, theirs.results)):
        assert list(mine) == list(other)
        for name, values in mine.items():
            if values.dtype.kind == "f":
                np.testing.assert_allclose(values, other[name], rtol=1e-4, atol=1e-4, err_msg=name)
            else:
                assert values.tolist() == other[name].tolist(), name
    return None


@pytest.mark.parametrize(("step", "run"), list(all_cases()))
@settings(max_examples=6)
@given(shares=st.lists(st.floats(0, 1), max_size=4))
def test_any_chunking_and_saving_give_the_same_result(step, run, shares):
    whole = step.apply(run, step.start())[0]
    cuts = [0, *sorted(int(share * len(run)) for share in shares), len(run)]
    loaded, outputs = reloaded(step), []
    state = loaded.start()
    for number, (start, stop) in enumerate(pairwise(cuts), 2):
        chunk = (
            Sound(run.samples[start:stop])
            if isinstance(run, Sound)
            else run.take(slice(start, stop))
        )
        chunk = replace(chunk, ends_run=number == len(cuts))
        before = saved(state)
        output, after = loaded.apply(chunk, state)
        assert saved(state) == before, "the step changed its state in place"
        outputs.append(output)
        if type(output) is type(run):
            assert sum(map(len, outputs)) >= stop - step.lookahead
        state = reloaded(after)
    assert_same(outputs, whole)


def test_every_kind_of_record_is_in_a_frozen_model():
    stored = "".join(str(encode(leadline.load(FOLDER / f"{name}.leadline"), [])) for name in CASES)
    only_in_states = {"log", "run", "file", "sound", "run-state", "clock", "stream-state"}
    assert {name for name in REGISTRY if f"'record': '{name}'" not in stored} == only_in_states
