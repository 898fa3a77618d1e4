import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.seasonal import STL

from leadline import InputError
from leadline.signal import stl

WINDOWS = {"seasonal": st.sampled_from([3, 7, 35]), "trend": st.sampled_from([None, 41, 301])}
DEGREES = {f"{part}_deg": st.integers(0, 1) for part in ("seasonal", "trend", "low_pass")}
JUMPS = {f"{part}_jump": st.sampled_from([1, 1, 3]) for part in ("seasonal", "trend", "low_pass")}


@given(
    count=st.sampled_from([90, 257, 3000]),
    period=st.integers(2, 13),
    options=st.fixed_dictionaries(WINDOWS | DEGREES | JUMPS | {"robust": st.booleans()}),
)
def test_it_equals_statsmodels(count, period, options):
    y = np.random.default_rng(count).standard_t(3, count) + np.sin(np.arange(count))
    passes = {"outer_iter": 2} if options["robust"] else {}
    ours, theirs = stl(y, period, **options, **passes), STL(y, period, **options).fit(**passes)
    np.testing.assert_allclose(ours[:3], [theirs.trend, theirs.seasonal, theirs.resid], atol=1e-6)


def test_it_equals_the_original_fortran(shared):
    co2 = np.loadtxt(shared / "stl-reference/stl_co2.csv", delimiter=",")
    reference = pl.read_csv(shared / "stl-reference/stl_test_results.csv", infer_schema=False)
    reference = (
        reference.rename(str.strip).select(pl.all().str.strip_chars()).filter(scenario="baseline")
    )
    windows = {
        "seasonal": 35,
        "trend": 19,
        "low_pass": 13,
        "seasonal_jump": 4,
        "trend_jump": 2,
        "low_pass_jump": 2,
    }
    parts = stl(co2, 12, inner_iter=1, outer_iter=2, **windows)
    np.testing.assert_allclose(parts.trend, reference["trend"].cast(float), atol=1e-3)
    np.testing.assert_allclose(parts.seasonal, reference["season"].cast(float), atol=1e-3)


def test_a_table_equals_each_column_alone_and_gaps_are_refused():
    table = np.random.default_rng(0).normal(size=(200, 3))
    np.testing.assert_array_equal(stl(table, 10).trend[:, 1], stl(table[:, 1], 10).trend)
    with pytest.raises(InputError, match="missing"):
        stl([1, np.nan, 3, 4], 2)
