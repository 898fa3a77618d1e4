"""Archives, fleets, clusters and remote files. The servers run on loopback, started here."""

import os
import threading
from datetime import datetime

import fsspec
import polars as pl
import pytest
from distributed import Client, LocalCluster
from frozen_models import FOLDER, input_of
from moto.server import ThreadedMotoServer
from polars.testing import assert_frame_equal

import leadline
from leadline.core import cache
from leadline.core.execution import parallel_map, workers
from leadline.core.settings import CleanSettings
from leadline.io.output.guard import writing_into
from leadline.jobs import clean as cleaning_job
from leadline.jobs.sampling import read_sample
from leadline.models.runner import Runner
from leadline.simulation.agv import simulate_agv
from leadline.simulation.ship import simulate_ship

POWER = "power [W]"
LOG = simulate_ship(rows=6000)["ship_1.csv"].with_columns(note=pl.lit("at sea"))


@pytest.fixture
def in_pieces(monkeypatch):
    return lambda megabytes=0.2: monkeypatch.setenv("LEADLINE_WHOLE_MB", str(megabytes))


@pytest.mark.parametrize("writer", ["write_csv", "write_parquet", "write_ndjson"])
def test_pieces_leave_no_seams(tmp_path, in_pieces, writer):
    getattr(LOG, writer)(path := tmp_path / "log.parquet")
    model = leadline.clean(path).model
    flags, described = model.predict(path), leadline.inspect(path).files[0]
    in_pieces(0.1)
    assert_frame_equal(model.predict(path), flags, abs_tol=1e-4)
    again = leadline.inspect(path).files[0]
    assert (again["rows"], again["time"]) == (6000, described["time"])
    for key in ("min", "max", "mean", "missing"):
        assert [c[key] for c in again["columns"]] == pytest.approx(
            [c[key] for c in described["columns"]]
        )


@pytest.mark.parametrize("parquet", [False, True])
def test_an_archive_is_cleaned_from_a_sample_and_written_whole(tmp_path, in_pieces, parquet):
    LOG.write_csv(tmp_path / "log.csv")
    in_pieces(0.4)
    result = leadline.clean(tmp_path / "log.csv", parquet=parquet)
    assert "sample" in str(result)
    out = result.save(tmp_path / "out").parent
    cleaned = (
        pl.read_parquet(out / "cleaned.parquet") if parquet else pl.read_csv(out / "cleaned.csv")
    )
    assert cleaned.columns[3:] == LOG.columns[1:] and cleaned["row"].to_list() == list(range(6000))
    assert (
        cleaned["shaft_power [kW]"].null_count()
        == result.summary["values_removed"]["shaft_power [kW]"]
    )
    assert pl.read_csv(out / "flags.csv")["faulty"].equals(result.model.predict(LOG)["faulty"])


def test_a_new_file_costs_only_its_own_work(tmp_path, in_pieces, monkeypatch, power_model):
    (shift,) = simulate_agv(runs=1, rows=3000).values()
    for number in range(5):
        shift[500 * number :][:500].write_csv(tmp_path / f"{number}.csv")
    in_pieces(0.25)
    power_model.model.predict(tmp_path)
    shift[2500:].write_csv(tmp_path / "5.csv")
    pushed, push = [], Runner.push
    monkeypatch.setattr(
        Runner, "push", lambda self, log: pushed.append(len(log)) or push(self, log)
    )
    lines = power_model.model.predict(tmp_path)
    assert sum(pushed) == 500
    assert_frame_equal(
        lines.drop("file", "row"),
        power_model.model.predict(shift).drop("file", "row"),
        abs_tol=1e-4,
    )


def test_the_cache_has_a_limit_and_can_be_cleared(monkeypatch, command):
    cache.keep("old", "x" * 5000)
    os.utime(cache.cache_folder("work") / "old", (0, 0))
    cache.keep("new", "x" * 5000)
    monkeypatch.setenv("LEADLINE_CACHE_GB", str(8000 / 2**30))
    cache.trim()
    assert cache.recall("old") is None and cache.recall("new")
    assert command("cache", "clear")[0] == 0 and cache.recall("new") is None


def test_train_fits_on_a_sample_and_scores_every_row(tmp_path, in_pieces):
    leadline.simulate("agv", tmp_path, runs=5, rows=1500)
    in_pieces(0.2)
    result = leadline.train(
        tmp_path, POWER, input=["speed [m/s]", "load [kg]"], model="ridge", budget=0
    )
    validation = result.summary["validation"]
    assert "sample" in str(result) and result.summary["rows"] < 7500 == validation["rows"]
    assert validation["rmse"] < 0.6 * validation["baseline_rmse"]


def test_a_fleet_is_ranked_and_one_bad_file_does_not_end_it(tmp_path, command):
    for ship, faults in (("sound", False), ("troubled", True)):
        (tmp_path / "fleet" / ship).mkdir(parents=True)
        simulate_ship(rows=3000, faults=faults)["ship_1.csv"].write_csv(
            tmp_path / "fleet" / ship / "log.csv"
        )
    (tmp_path / "fleet/sound/broken.csv").write_bytes(bytes(range(256)))
    status, _, errors = command(
        "clean", tmp_path / "fleet", "--by", "folder", "--out", tmp_path / "out"
    )
    assert status == 3 and "broken.csv" in errors
    assert pl.read_csv(tmp_path / "out/fleet.csv")["ship"].to_list() == ["troubled", "sound"]
    assert pl.read_csv(tmp_path / "out/sound/flags.csv").height == 3000
    both = pl.concat(LOG.head(500).with_columns(ship=pl.lit(name)) for name in ("../a", "b"))
    assert leadline.clean(both, by="ship").tables["fleet.csv"]["folder"].sort().to_list() == [
        "ship_a",
        "ship_b",
    ]


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as started:
        yield started


def test_a_cluster_gives_the_same_model_even_if_a_worker_dies(cluster, power_model, shifts):
    with Client(cluster, set_as_default=False) as client:
        pids = list(client.run(os.getpid).values())
    with workers(scheduler=cluster.scheduler_address):
        assert set(parallel_map(lambda _: os.getpid(), range(9), "Asking")) <= set(pids)
    threading.Timer(1.0, os.kill, (pids[0], 9)).start()
    inputs = ["speed [m/s]", "load [kg]", "mode"]
    result = leadline.train(shifts[:5], POWER, input=inputs, scheduler=cluster.scheduler_address)
    assert result.model.fingerprint == power_model.model.fingerprint


def test_s3_in_and_out_with_no_credential_left_behind(monkeypatch, command, shifts):
    import s3fs

    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    environment = {
        "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "EC2_METADATA_DISABLED": "true",
    }
    environment |= {
        "ACCESS_KEY_ID": "key",
        "SECRET_ACCESS_KEY": "hush-hush",
        "DEFAULT_REGION": "eu-north-1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    try:
        store = s3fs.S3FileSystem(use_listings_cache=False)
        store.mkdir("fleet", region_name="eu-north-1")
        for number, shift in enumerate(shifts[:3]):
            store.pipe(f"fleet/logs/{number}.csv", shift.write_csv().encode())
        for _ in range(2):
            assert (
                command(
                    "train",
                    "s3://fleet/logs",
                    "--target",
                    POWER,
                    "--model",
                    "linear",
                    "--out",
                    "s3://fleet/logs/out",
                )[0]
                == 0
            )
        assert (
            command(
                "predict",
                "s3://fleet/logs/out/model.leadline",
                "s3://fleet/logs/*.csv",
                "--out",
                "s3://fleet/p.csv",
            )[0]
            == 0
        )
        assert pl.read_csv(store.cat("fleet/p.csv")).height == 900
        assert not any(b"hush-hush" in store.cat(name) for name in store.find("fleet"))
        assert command("inspect", "s3://fleet/none")[0] == 2
    finally:
        server.stop()


def test_credentials_in_a_url_reach_no_settings_file():
    from leadline.core.resolving import as_plain
    from leadline.core.settings import TrainSettings

    plain = as_plain(
        TrainSettings(data=("ftp://ann:hush@host/a.csv",), truth=("https://host/b?sig=hush",))
    )
    assert (plain["data"], plain["truth"]) == (("ftp://host/a.csv",), ("https://host/b",))


def test_the_cache_keeps_to_its_limit_while_a_job_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("LEADLINE_CACHE", str(tmp_path))
    monkeypatch.setenv("LEADLINE_CACHE_GB", str(20_000 / 2**30))
    for number in range(12):
        cache.keep(str(number), "x" * 5000)
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "work").iterdir()) <= 20_000


def test_a_remote_input_is_never_written_to(tmp_path, command):
    log = input_of("blend").read_bytes()
    (tmp_path / "log.csv").write_bytes(log)
    folder, model = f"file://{tmp_path}", FOLDER / "blend.leadline"
    for out, status in (("log.csv", 2), ("lines.csv", 0), ("lines.csv", 0)):
        assert command("predict", model, input_of("blend"), "--out", f"{folder}/{out}")[0] == status
    assert (tmp_path / "log.csv").read_bytes() == log
    with (
        pytest.raises(leadline.InputError, match="is an input"),
        writing_into(folder, {}, ["cleaned.csv"], [f"{folder}/cleaned.csv"]),
    ):
        pass


def test_parquet_in_pieces_goes_through_fsspec_and_damage_is_named(tmp_path, in_pieces):
    LOG.write_parquet(path := tmp_path / "log.parquet")
    fsspec.filesystem("memory").pipe("/pieces/log.parquet", path.read_bytes())
    in_pieces(0.3)
    assert leadline.inspect("memory://pieces/log.parquet").files[0]["rows"] == 6000
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(leadline.InputError, match="as Parquet"):
        leadline.inspect(path)


def test_the_files_of_a_lone_folder_are_one_ship(tmp_path):
    (folder := tmp_path / "aurora").mkdir()
    for number in range(2):
        LOG[300 * number :][:300].write_csv(folder / f"{number}.csv")
    ranking = leadline.clean(tmp_path, by="folder").tables["fleet.csv"]
    assert ranking.select("ship", "rows").rows() == [("aurora", 600)]


def test_a_file_lost_after_sampling_is_reported(tmp_path, in_pieces, monkeypatch):
    for number in range(2):
        LOG[400 * number :][:400].write_csv(tmp_path / f"{number}.csv")

    def sample_and_lose(*given):
        reading = read_sample(*given)
        (tmp_path / "1.csv").unlink()
        return reading

    in_pieces(0.05)
    monkeypatch.setattr(cleaning_job, "read_sample", sample_and_lose)
    assert list(cleaning_job.clean(tmp_path, CleanSettings()).account.failed) == [
        str(tmp_path / "1.csv")
    ]


def test_urls_that_differ_only_in_their_query_are_not_taken_for_one():
    fsspec.filesystem("memory").pipe({f"/get?ship={number}": b"a\n1\n" for number in (1, 2)})
    with pytest.raises(leadline.InputError, match="different queries"):
        leadline.inspect(["memory://get?ship=1", "memory://get?ship=2"])


def test_rows_that_name_no_ship_are_given_to_none():
    ships = (LOG.head(300).with_columns(ship=pl.lit(name, pl.String)) for name in ("a", None, "b"))
    ranking = leadline.clean(pl.concat(ships), by="ship").tables["fleet.csv"]
    assert dict(ranking["ship", "rows"].rows()) == {
        "ship a": 300,
        "ship (blank)": 300,
        "ship b": 300,
    }


def _disordered(frame):
    rows = list(range(frame.height))
    for start in range(50, frame.height - 10, 397):
        rows[start : start + 3] = rows[start + 1], rows[start + 2], rows[start]
    return {"log.csv": frame[rows]}


def _by_month(frame):
    return {f"{name}.csv": frame[1000 * i :][:1000] for i, name in enumerate(("jan", "feb", "mar"))}


def _two_vehicles(frame):
    return {
        f"{vehicle}/{name}": part.with_columns(pl.col("speed [m/s]") * factor)
        for vehicle, factor in (("a", 1.0), ("b", 0.5))
        for name, part in _by_month(frame).items()
    }


def _loggers(frame):
    fast = frame.select("time", "speed [m/s]")
    return {"fast.csv": fast, "slow.csv": frame.drop("speed [m/s]").gather_every(2)}


def _side_by_side(frame):
    vehicles = (frame.with_columns(unit=pl.lit(name)) for name in "ab")
    return {"log.csv": pl.concat(vehicles).sort("time", "unit")}


def _named_once(frame):
    first_rows = pl.int_range(pl.len()) % 1300 == 0
    return {"log.csv": frame.with_columns(unit=pl.when(first_rows).then(pl.int_range(pl.len())))}


def _trips_of_one_vehicle(frame):
    trips = (frame[:1000], frame[1500:])
    return {f"{i}.csv": trip.with_columns(unit=pl.lit("a")) for i, trip in enumerate(trips)}


def _elapsed_over_files(frame):
    frame = frame.with_columns(time=pl.int_range(pl.len()), unit=pl.lit("a"))
    return {"1.csv": frame[:1500], "2.csv": frame[1500:]}


def _two_kinds_of_time(frame):
    return {"a.csv": frame, "b.csv": frame.with_columns(time=pl.int_range(pl.len()))}


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        (_disordered, {}),
        (lambda frame: {"log.csv": frame.reverse()}, {}),
        (lambda frame: {"log.csv": frame.sample(fraction=1, shuffle=True, seed=0)}, {}),
        (_by_month, {}),
        (_by_month, {"run": "file"}),
        (_two_vehicles, {}),
        (_loggers, {}),
        (_side_by_side, {"run": "unit"}),
        (_named_once, {"run": "unit"}),
        (_side_by_side, {"group": "unit"}),
        (_trips_of_one_vehicle, {"group": "unit"}),
        (_elapsed_over_files, {"run": "unit"}),
        (_two_kinds_of_time, {}),
    ],
)
def test_pieces_give_the_lines_of_a_whole_read(tmp_path, in_pieces, power_model, layout, options):
    (shift,) = simulate_agv(runs=1, rows=3000).values()
    for name, frame in layout(shift).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        frame.write_csv(tmp_path / name)
    whole = power_model.model.predict(tmp_path, **options)
    in_pieces(0.2)
    assert_frame_equal(power_model.model.predict(tmp_path, **options), whole, abs_tol=1e-4)


def test_a_large_log_in_long_format_is_still_widened(tmp_path, in_pieces):
    LOG[:1500, :5].unpivot(index="time").sort("time", maintain_order=True).write_csv(
        tmp_path / "log.csv"
    )
    in_pieces(0.1)
    assert sorted(leadline.clean(tmp_path).model.inputs) == sorted(LOG.columns[1:5])


def test_flags_of_vehicles_side_by_side_keep_the_input_order(tmp_path, in_pieces):
    _side_by_side(LOG[:1500])["log.csv"].write_csv(tmp_path / "log.csv")
    in_pieces(0.2)
    out = leadline.clean(tmp_path / "log.csv", run="unit").save(tmp_path / "out").parent
    assert pl.read_csv(out / "flags.csv")["row"].to_list() == list(range(3000))


def test_untimed_runs_side_by_side_count_their_own_rows(tmp_path, in_pieces):
    _side_by_side(LOG[:1500])["log.csv"].drop("time").write_csv(tmp_path / "log.csv")
    model = leadline.clean(tmp_path, run="unit").model
    whole = model.predict(tmp_path)
    in_pieces(0.2)
    assert_frame_equal(model.predict(tmp_path), whole, abs_tol=1e-4)


def test_a_year_that_shows_only_in_later_pieces_is_asked_for(tmp_path, in_pieces):
    times = pl.datetime_range(datetime(2024, 3, 5), datetime(2024, 3, 7), "30s", eager=True)
    pl.DataFrame({"time": times.dt.strftime("%y/%m/%d %H:%M:%S"), "a": 1.5}).write_csv(
        tmp_path / "a.csv"
    )
    in_pieces(0.03)
    with pytest.raises(leadline.InputError, match="--date-order"):
        leadline.inspect(tmp_path)
    assert (
        leadline.inspect(tmp_path, date_order="year-first").files[0]["time"]["end"]
        == "2024-03-07T00:00:00"
    )
