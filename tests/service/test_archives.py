"""Archives, fleets, clusters and remote files. The servers run on loopback, started here."""

import os
import threading

import polars as pl
import pytest
from distributed import Client, LocalCluster
from moto.server import ThreadedMotoServer
from polars.testing import assert_frame_equal

import leadline
from leadline.chain import cache
from leadline.chain.runner import Runner
from leadline.execution import parallel_map, workers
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
    from leadline.settings import TrainSettings, as_plain

    plain = as_plain(
        TrainSettings(data=("ftp://ann:hush@host/a.csv",), truth=("https://host/b?sig=hush",))
    )
    assert (plain["data"], plain["truth"]) == (("ftp://host/a.csv",), ("https://host/b",))
