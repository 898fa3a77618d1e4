"""Remote files. The server runs on loopback, started here."""

import fsspec
import polars as pl
import pytest
from frozen_models import FOLDER, input_of
from moto.server import ThreadedMotoServer

import leadline
from leadline.io.output.guard import Guard
from leadline.simulation.ship import simulate_ship

POWER = "power [W]"


LOG = simulate_ship(rows=6000)["ship_1.csv"].with_columns(note=pl.lit("at sea"))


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


def test_a_remote_input_is_never_written_to(tmp_path, command):
    log = input_of("blend").read_bytes()
    (tmp_path / "log.csv").write_bytes(log)
    folder, model = f"file://{tmp_path}", FOLDER / "blend.leadline"
    for out, status in (("log.csv", 2), ("lines.csv", 0), ("lines.csv", 0)):
        assert command("predict", model, input_of("blend"), "--out", f"{folder}/{out}")[0] == status
    assert (tmp_path / "log.csv").read_bytes() == log
    with (
        pytest.raises(leadline.InputError, match="is an input"),
        Guard([str(tmp_path / "log.csv")], force=True).folder(folder, {}, ["log.csv"]),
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


def test_urls_that_differ_only_in_their_query_are_not_taken_for_one():
    fsspec.filesystem("memory").pipe({f"/get?ship={number}": b"a\n1\n" for number in (1, 2)})
    with pytest.raises(leadline.InputError, match="different queries"):
        leadline.inspect(["memory://get?ship=1", "memory://get?ship=2"])
