"""Every step gives the same result however its input is cut, and after saving and loading."""

import importlib
import io
import pkgutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import onnxruntime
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
from leadline.core.step import Chain, Step
from leadline.io.reader import read
from leadline.models.export import first_row, serialised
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


def exportable_beginnings():
    """Each chain up to each of its steps that has a graph."""
    for name in (name for name in CASES if not name.startswith("listener")):
        model = leadline.load(FOLDER / f"{name}.leadline")
        run = read(input_of(name), model.settings({}, {})).log.select(model.inputs)
        for chain in getattr(model, "chains", {}).values():
            for count, step in enumerate(chain.steps, 1):
                try:
                    (beginning := Chain(chain.steps[:count])).graph(first_row(model.inputs, {}))
                except leadline.InputError:
                    break
                yield pytest.param(beginning, run, id=f"{name}-{step.saved_as}")


@pytest.mark.parametrize(("chain", "run"), list(exportable_beginnings()))
def test_a_steps_graph_gives_what_it_applies(chain, run):
    run = run.with_channels({name: values.copy() for name, values in run.channels.items()})
    next(iter(run.channels.values()))[[0, 7, 8]] = None
    applied, row = chain.run(run), chain.graph(first_row(tuple(run.channels), {}))
    expected = {
        n: v for n, v in applied.results.items() if v.dtype.kind == "f" and n in row.results
    }
    outputs = {name: row.results[name] for name in expected}
    if numeric := applied.numeric():
        expected["channels"], outputs["channels"] = (
            applied.matrix(numeric),
            row.channels.take(numeric),
        )
    sizes = {name: values[0].size for name, values in expected.items()} | {
        "values": len(run.channels)
    }
    session = onnxruntime.InferenceSession(serialised(row.graph, outputs, sizes, {}))
    codes = {name: row.graph.labels.get(name, []) for name in run.channels}
    state = np.zeros(row.graph.state_size)
    for number, time in enumerate(run.clock):
        values = [as_number(own[number], codes[name]) for name, own in run.channels.items()]
        feed = {"values": np.array(values, float), "time": np.array([time]), "state": state}
        *answers, state = session.run([*outputs, "next_state"], feed)
        for answer, (name, own) in zip(answers, expected.items(), strict=True):
            np.testing.assert_allclose(answer, own[number], rtol=1e-4, atol=1e-4, err_msg=name)


def as_number(value, labels):
    if isinstance(value, str):
        return labels.index(value) if value in labels else -1
    return value


def test_every_step_with_a_graph_is_held_to_it():
    held = {type(step) for case in exportable_beginnings() for step in case.values[0].steps}
    kinds = {kind for kind in REGISTRY.values() if issubclass(kind, Step) and "graph" in vars(kind)}
    assert kinds - held == {Chain}


def test_every_kind_of_record_is_in_a_frozen_model():
    for module in pkgutil.walk_packages(leadline.__path__, "leadline."):
        importlib.import_module(module.name)
    stored = "".join(str(encode(leadline.load(FOLDER / f"{name}.leadline"), [])) for name in CASES)
    only_in_states = {"log", "run", "file", "sound", "run-state", "clock", "stream-state", "shares"}
    assert {name for name in REGISTRY if f"'record': '{name}'" not in stored} == only_in_states
