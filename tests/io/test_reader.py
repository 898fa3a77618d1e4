"""One messy log gives the same answers whole, in pieces and row by row."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from trips import QUICK, START, trip, write

import leadline

ANSWERS = ["prediction", "lower", "upper"]


@pytest.fixture(scope="module")
def model():
    """Its target lags, so any difference in the order or the timing of rows shows."""
    heat = pl.col("power").ewm_mean(half_life=8)
    trips = [trip(seed).with_columns(heat=heat, unit=seed).drop("power") for seed in range(6)]
    return leadline.train(pl.concat(trips), "heat", run="unit", **QUICK).model


def messy_unit(random, unit, dated):
    """Its rows as they arrive. `early` marks those that only later rows explain."""
    rows, offset = [], 0
    for _ in range(random.integers(1, 4)):  # each is a restart
        run = trip(random.integers(1000), random.integers(40, 260)).drop("power").to_dicts()
        run, arrived, at = [row | {"unit": unit, "early": False} for row in run], [], 0
        while at < len(run):
            fault = random.choice(7, p=[0.88, *[0.02] * 6]) if 12 < at < len(run) - 12 else 0
            block = [
                row | {"time": row["time"] + offset} for row in run[at : at + (8 if fault else 1)]
            ]
            if fault == 1:
                block[0][random.choice(["speed", "load"])] = random.choice([9999.0, -999.0, None])
            elif fault == 2:
                block[1:1] = arrived[-random.integers(1, 6) :]
            elif fault == 3:
                by = random.integers(1, 6)
                block[: by + 1] = [*(row | {"early": True} for row in block[1 : by + 1]), block[0]]
            elif fault == 4:
                block[0] |= {"time": random.choice([None, -(10**6), 10**6]), "early": True}
            elif fault in (5, 6) and at > 40:
                jump = 500 if fault == 5 else -random.integers(5, 12) * (offset == 0)
                block, offset = [row | {"time": row["time"] + jump} for row in block], offset + jump
                for row in block[: 3 * (jump < 0)]:
                    row["early"] = True
            arrived, at = arrived + block, at + (8 if fault else 1)
        rows, offset = rows + arrived, 0
    moment = (
        (lambda t: t if t is None else START + timedelta(seconds=int(t)))
        if dated
        else (lambda t: t)
    )
    return [row | {"time": moment(row["time"])} for row in rows]


def messy_log(seed):
    random = np.random.default_rng(seed)
    dated = random.random() < 0.5
    units = [messy_unit(random, unit, dated) for unit in range(random.integers(1, 4))]
    turns = np.repeat(np.arange(len(units)), [len(rows) for rows in units])
    turns = random.permutation(turns) if random.random() < 0.5 else turns
    queues = [iter(rows) for rows in units]
    return pl.from_dicts([next(queues[turn]) for turn in turns], infer_schema_length=None)


def streamed(push, parts, stream):
    lines = [*map(push, parts), stream.close()]
    return pl.concat([part for part in lines if part.height], how="vertical_relaxed").sort("row")


@settings(max_examples=2)
@given(seed=st.integers(0, 10**6), piece=st.integers(300, 3000))
def test_whole_in_pieces_and_row_by_row_agree(model, tmp_path, seed, piece):
    log, path = messy_log(seed), tmp_path / "log.csv"
    early, log = log["early"], log.drop("early")
    log.write_csv(path)
    whole = model.predict(path)
    assert whole["row"].to_list() == list(range(log.height))
    assert whole["prediction"].is_between(30, 110).all()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("leadline.io.reader.HOLD_ROWS", 20)
        patch.setenv("LEADLINE_WHOLE_MB", str(piece / 2**20))
        assert_frame_equal(model.predict(path), whole, abs_tol=1e-3)

    by_row, by_line = model.stream(), model.stream()
    for live in (
        streamed(by_row.push, log.to_dicts(), by_row),
        streamed(by_line.push_lines, path.read_bytes().splitlines(keepends=True), by_line),
    ):
        # No feed can know that a row is still to come, or that a time will turn out to be wrong.
        assert_frame_equal(
            live[ANSWERS].filter(~early), whole[ANSWERS].filter(~early), abs_tol=1e-3
        )


def test_late_rows_and_restarts_are_read_as_the_clean_log(model):
    runs = [trip(seed).with_columns(unit=0) for seed in (7, 8)]
    order = [*range(140), 141, 142, 140, *range(143, 150), 151, 150, *range(152, 300)]
    lines = model.predict(pl.concat(runs)[order])["prediction"]
    clean = pl.concat(model.predict(run) for run in runs)["prediction"]
    assert lines.to_list() == pytest.approx(clean[order].to_list())


def test_a_restart_at_rest_is_no_duplicate():
    runs = [trip(seed).with_columns(pl.exclude("time") * (pl.col("time") > 5)) for seed in (1, 2)]
    assert [run["rows"] for run in leadline.inspect(pl.concat(runs)).runs] == [150, 150]


def test_overlapping_files_give_the_same_answers_in_pieces(model, here, in_pieces):
    log = trip(1, 3000, dated=True)
    for name, rows in (("b", log[:1500]), ("a", log[700:2200]), ("c", log[2000:])):
        write(f"logs/{name}.csv", rows)
    whole = model.predict("logs")
    in_pieces(0.05)
    assert_frame_equal(model.predict("logs"), whole, abs_tol=1e-3)
    assert [run["rows"] for run in leadline.inspect("logs").runs] == [4000]


@pytest.mark.parametrize(
    ("spelling", "options"),
    [("%H:%M:%S", {}), ("%M:%S.0", {}), ("%Y-%m-%d %H:%M:%S", {"timezone": "Europe/Oslo"})],
)
def test_time_runs_on_from_line_to_line(model, here, spelling, options):
    """Across midnight, the full hour, and the hour that autumn repeats."""
    moments = pl.lit(START.replace(month=10, day=26, hour=21)) + pl.duration(minutes=pl.col("time"))
    local = moments.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Oslo")
    path = write("a.csv", trip(1, 330).with_columns(time=local.dt.strftime(spelling)))
    stream = model.stream(**options)
    live = streamed(stream.push_lines, Path(path).read_bytes().splitlines(keepends=True), stream)
    assert_frame_equal(live.drop("file"), model.predict(path, **options).drop("file"), abs_tol=1e-3)
