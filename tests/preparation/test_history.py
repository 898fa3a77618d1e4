import numpy as np

from leadline.core.log import Log
from leadline.preparation.encoding import derived
from leadline.preparation.history import History

HISTORY = History(
    ("x",), np.zeros(1), (2.0, 5.0, 20.0, 50.0), step=1.0, opening=10.0, longest=300.0
)


def described(time, values):
    channels = HISTORY.run(Log.of({"x": values}, time)).channels
    return lambda part: channels[derived("x", part)]


def test_features_equal_their_definitions_on_an_uneven_clock():
    random = np.random.default_rng(0)
    time, values = np.cumsum(random.uniform(0.2, 3, 80)), random.normal(size=80)
    feature, covered = described(time, values), np.diff(time, prepend=time[0] - 1)
    weights = covered * np.exp((time - time[-1]) / 5)
    mean = np.average(values, weights=weights)
    opening = time - time[0] <= 10
    expected = {
        "mean 2": mean,
        "spread": np.sqrt(np.average((values - mean) ** 2, weights=weights)),
        "start": np.average(values[opening], weights=covered[opening]),
        "total": covered @ values,
    }
    for part, value in expected.items():
        np.testing.assert_allclose(feature(part)[-1], value, rtol=1e-5)


def test_the_past_is_measured_in_time_not_rows():
    slow, fast = np.arange(0, 200.01, 1), np.arange(0, 200.01, 0.25)
    means = [described(time, np.sin(time / 30))("mean 3")[-1] for time in (slow, fast)]
    np.testing.assert_allclose(*means, atol=0.02)


def test_an_endless_run_stays_in_range():
    total = described(np.arange(50_000.0), np.ones(50_000))("total")
    assert total[-1] < 1.01 * HISTORY.longest
