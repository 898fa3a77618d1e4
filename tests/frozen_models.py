"""The frozen model files: small, made from simulated data, and never made again.

`python tests/frozen_models.py` adds the cases that have no file yet.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

import leadline
from leadline.io.output.tables import write_table
from leadline.simulation.agv import simulate_agv
from leadline.simulation.ship import simulate_ship

FOLDER = Path(__file__).parent / "frozen"


def engines(count, seed=0):
    """Engines that wear out while they switch between three operating conditions."""
    random, frames = np.random.default_rng(seed), []
    for unit in range(count):
        life = random.integers(50, 90)
        wear = (np.arange(life) / life) ** 2
        setting = random.integers(3, size=life)
        sensors = {
            f"s{i}": 100 * (setting + i) ** 2 + 3 * wear + random.normal(0, 0.3, life)
            for i in range(3)
        }
        left = np.arange(life)[::-1]
        frames.append(
            pl.DataFrame(
                {
                    "unit": unit,
                    "cycle": np.arange(life),
                    "setting": setting,
                    **sensors,
                    "left": left,
                }
            )
        )
    return pl.concat(frames)


def _power(**options):
    *seen, new = simulate_agv(runs=4, rows=100).values()
    inputs = ["speed [m/s]", "mode", "heading [deg]"]
    return leadline.train(
        seen, "power [W]", **{"input": inputs, "budget": 0} | options
    ).model, new.head(40)


CASES = {
    "blend": _power,
    "conditions": lambda: (
        leadline.train(engines(13), "left", run="unit").model,
        engines(1, 1),
    ),
    "neighbours": lambda: _power(model="k-neighbours"),
    "svr": lambda: _power(model="svr"),
}


def _cleaner(**options):
    log = simulate_ship(rows=900)["ship_1.csv"].drop("^(wind|wave).*$")
    return leadline.clean(log, **options).model, log[300:460]


def _heading():
    *seen, new = simulate_agv(runs=4, rows=200).values()
    model = leadline.train(seen, "heading [deg]", input="x [m]", model="linear").model
    return model, new.head(30)


def _time_left():
    *seen, new = simulate_agv(runs=6, rows=200).values()
    until = "state_of_charge < 50"
    return leadline.train(seen, until=until, input="speed [m/s]", model="linear").model, new.head(
        30
    )


def _unheard():
    """One sensor comes late, and another brings a code that training did not have."""
    model, log = _power(model="ridge", selector="none")
    row = pl.int_range(pl.len())
    speed = pl.when(row == 30).then(9999.0).otherwise("speed [m/s]").alias("speed [m/s]")
    return model, log.with_columns(speed, pl.when(row >= 5).then("heading [deg]"))


def _listener(**options):
    with tempfile.TemporaryDirectory() as folder:
        leadline.simulate("audio", folder, runs=2, rows=2)
        model = leadline.audio_train(f"{folder}/[ft][eu]*", rate=2000, **options).model
        samples, rate = soundfile.read(f"{folder}/tug/pass_01.wav")
    return model, lambda path: soundfile.write(path, samples, rate, "PCM_16")


CASES |= {
    "recipe": lambda: _power(recipe="multisensor", selector="none", period=10),
    "repair": lambda: _power(
        fill="regression", outliers="dbscan", repair="log", scale="robust", model="ridge"
    ),
    "forecast": lambda: _power(horizon="5s", model="gru", units=4, epochs=2, window=3),
    "angle": _heading,
    "angle-stack": _heading,
    "conditions-stack": lambda: (
        leadline.train(engines(13), "left", run="unit", model="ridge").model,
        engines(1, 1),
    ),
    "horizons": lambda: _power(horizon=["5s", "20s"], model="linear"),
    "until": _time_left,
    "unheard": _unheard,
    "stack": _power,
    "cleaner-ranges": lambda: _cleaner(method="pca"),
    "cleaner": _cleaner,
    "cleaner-detector-2": _cleaner,
    "named-detectors": _cleaner,
    "nl-pca": lambda: _cleaner(method="nl-pca", steady="iso-19030"),
    "listener": lambda: _listener(segment="0.5s"),
    "listener-stated": lambda: _listener(segment="0.5s"),
    "listener-reaches": lambda: _listener(segment="0.5s"),
    "listener-ranges": lambda: _listener(segment="0.5s"),
    "listener-recipe": lambda: _listener(recipe="emd-wavelet", segment=400, budget=0),
}


def freeze(name):
    model, data = CASES[name]()
    model.save(FOLDER / f"{name}.leadline")
    if isinstance(data, pl.DataFrame):
        write_table([data], FOLDER / f"{name}.input.csv")
    else:
        data(FOLDER / f"{name}.input.wav")
    lines = model.predict(input_of(name)).drop("file")
    write_table([lines], FOLDER / f"{name}.expected.csv")


def input_of(name):
    return next(FOLDER.glob(f"{name}.input.*"))


if __name__ == "__main__":
    for case in CASES:
        if not (FOLDER / f"{case}.leadline").exists():
            freeze(case)
