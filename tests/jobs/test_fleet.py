import polars as pl

import leadline
from leadline.simulation.ship import simulate_ship

LOG = simulate_ship(rows=6000)["ship_1.csv"].with_columns(note=pl.lit("at sea"))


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


def test_the_files_of_a_lone_folder_are_one_ship(tmp_path):
    (folder := tmp_path / "aurora").mkdir()
    for number in range(2):
        LOG[300 * number :][:300].write_csv(folder / f"{number}.csv")
    ranking = leadline.clean(tmp_path, by="folder").tables["fleet.csv"]
    assert ranking.select("ship", "rows").rows() == [("aurora", 600)]


def test_rows_that_name_no_ship_are_given_to_none():
    ships = (LOG.head(300).with_columns(ship=pl.lit(name, pl.String)) for name in ("a", None, "b"))
    ranking = leadline.clean(pl.concat(ships), by="ship").tables["fleet.csv"]
    assert dict(ranking["ship", "rows"].rows()) == {
        "ship a": 300,
        "ship (blank)": 300,
        "ship b": 300,
    }
