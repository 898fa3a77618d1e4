from dataclasses import replace

import numpy as np

from leadline.core.log import Log
from leadline.preparation.encoding import derived
from leadline.preparation.history import ELAPSED, History

PLAN = History(("x",), np.zeros(1), (), 1.0, (2.0, 5.0, 20.0), lags=6, opening=10.0, longest=300.0)
HISTORY = replace(PLAN, features=tuple(PLAN.places))


def described(time, values, history=HISTORY):
    channels = history.run(Log.of({"x": values}, time)).channels
    return lambda part: channels[derived("x", part)]


def test_features_equal_their_definitions_on_an_uneven_clock():
    random = np.random.default_rng(0)
    time, values = np.cumsum(random.uniform(0.2, 3, 30)), random.normal(size=30)
    feature, covered = described(time, values), np.diff(time, prepend=time[0] - 1)
    weights = covered * np.exp((time - time[-1]) / 5)
    mean = np.average(values, weights=weights)
    opening = time - time[0] <= 10
    expected = {
        "now": values[-1],
        "mean 2": mean,
        "change 2": values[-1] - mean,
        "spread 2": np.sqrt(np.average((values - mean) ** 2, weights=weights)),
        "rise": mean - np.average(values[opening], weights=covered[opening]),
        "filter 3": feature("mean 3")[-1] * (1 - np.exp(-(np.ptp(time) + 1) / 20)),
    }
    for part, value in expected.items():
        np.testing.assert_allclose(feature(part)[-1], value, rtol=1e-5)


def test_lags_are_exact_whatever_the_jitter():
    random = np.random.default_rng(0)
    values, time = random.normal(size=200), np.arange(200) + random.uniform(-0.1, 0.1, 200)
    for lag in (1, 6):
        expected = np.concatenate([np.full(lag, values[0]), values[:-lag]])
        np.testing.assert_allclose(described(time, values)(f"lag {lag}"), expected, rtol=1e-6)


def test_the_past_is_measured_in_time_not_rows():
    for step in (0.25, 1, 2):
        time = np.arange(0, 200.01, step)
        assert abs(described(time, time)("lag 6")[-1] - 194) <= 0.5
        assert abs(described(time, time)("mean 3")[-1] - 180) < 1.1


def test_a_relative_channel_does_not_show_its_level():
    time, relative = np.arange(50.0), replace(HISTORY, relative="x")
    low, high = (relative.run(Log.of({"x": np.sin(time) + level}, time)) for level in (0, 500))
    np.testing.assert_allclose(low.matrix(), high.matrix(), atol=1e-5)


def test_an_endless_run_stays_in_range():
    time = np.arange(50_000.0)
    channels = HISTORY.run(Log.of({"x": time}, time)).channels
    assert channels[ELAPSED][-1] == 300 and channels[derived("x", "rise")][-1] < 300
