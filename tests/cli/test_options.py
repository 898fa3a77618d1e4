"""Every option of every command changes the result, or is refused."""

import json
import shlex
import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest
import typer
from frozen_models import FOLDER, input_of
from trips import trip, write

import leadline
from leadline.cli.main import app
from leadline.core.options import refuse, unused
from leadline.core.resolving import resolve
from leadline.core.settings import CleanSettings, TrainSettings

FITTING = "logs --target power --model linear --out out"
ONE_CELL = "--grid selector=none --grid scale=none --grid denoise=none"
COMMANDS = {
    "inspect": "inspect logs",
    "clean": "clean logs --out out",
    "convert": "convert logs --out out/t.csv",
    "train": f"train {FITTING}",
    "select": f"select {FITTING}",
    "study": f"study {FITTING.replace('linear', 'random-forest')} {ONE_CELL}",
    "predict": "predict m logs --out out/p.csv",
    "score": "score m logs --out out",
    "live": "predict m - --out out/p.csv",
    "predict audio": f"predict {FOLDER}/listener.leadline {input_of('listener')} --out out/p.csv",
    "audio train": "audio train sounds --budget 0 --out out",
    "audio denoise": "audio denoise sounds/tug --out out",
    "audio survey": "audio survey sounds/tug --out out",
    "simulate": "simulate agv --rows 60 --out out",
}
# Each of these would change the result of any command that used it, or is wrong for this input.
SPELLED = """
time=none run=load group=load input=speed exclude=load missing=10.5 'where=load > 15'
'separator=;' decimal=comma encoding=utf-16 header=0 sheet=x transpose long=speed,load text=load
number=nothing date-order=month-first time-format=%Y timezone=Asia/Tokyo merge interval=2s
clock-offset=x.csv=1s interpolate origin=57,11 weather=x.nc target=load truth=x.csv model=ridge
budget=3 horizon=3 recipe=multisensor selector=rfe max-sensors=1 tolerance=x cost=x.csv
keep=nothing clean
coefficient=kendall history fit-rows=50 align=target trim=9s fill=mean outliers=iqr threshold=2
repair=mean scale=normaliser denoise=ts period=9 units=3 window=3 epochs=1 batch-size=3
learning-rate=0.1 dropout=0.3 patience=1 sigmoid method=rfe grid=fill=hold,mean repeats=2
rule=quantile components=1 confidence=0.5 limit=x=0..1 decisions=x.csv repaired
robust dbc=x.dbc rename=load=weight steady=iso-19030 role=x=power reference=1d
speed-power=x.csv by=file parquet segment=0.3s features=3 rate=2000 channel=2 state=x
timeline=out/t.csv passages=out/s.csv least-confidence=1 sensitivity=-170 raw=int16,8000 runs=1
curve-draft=9 reports events=x.csv fuel-price=5 cleaning-cost=5
noise=x.wav site network millidecade ais=x.csv until=load>99 explain total=run
rows=90 config=x.toml json scheduler=x://
"""
VALUES = dict(each.partition("=")[::2] for each in shlex.split(SPELLED))
# The first two hold for whatever is random or parallel. The guard's tests see to the others.
ELSEWHERE = {"seed", "jobs", "force", "out"}
# The STL parts that select always plots, and types, which a CSV file does not show.
UNSEEN = {"select": ["period"], "convert": ["text"]}
OF_COMMAND = {
    "clean": {"method": "pca"},
    **{name: {"steady": ""} for name in ("predict", "live", "predict audio")},
    "audio train": {"recipe": "emd-wavelet"},
    "audio survey": {"interval": "1s"},
    "audio denoise": {"method": "emd-wavelet"},
}


def options_of(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    flags = (each.opts[0] for each in command.params)
    return [flag[2:] for flag in flags if flag.startswith("--") and flag[2:] not in ELSEWHERE]


def outcome(fed, words):
    """What a command gives, less its timings and its record of the settings."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir(), Path("x").unlink(missing_ok=True)
    status, printed, _ = fed("logs/0.csv", *words)
    found = {"status": status, "printed": printed, "state": Path("x").exists()}
    for path in (path for path in Path("out").rglob("*") if path.suffix in (".csv", ".wav")):
        found[path] = (
            pl.read_csv(path).drop("seconds").rows()
            if path.stem == "results"
            else path.read_bytes()
        )
    if Path("out/summary.json").exists():
        summary = json.loads(Path("out/summary.json").read_text())
        found["model"] = summary.get("model"), summary.get("method"), summary.get("segment_seconds")
        found["error"] = summary.get("validation", {}).get("rmse"), summary.get("default_rmse")
    return found


@pytest.mark.parametrize("name", COMMANDS)
def test_an_option_is_used_or_refused(name, fed, model_folder):
    for seed in range(3):
        log = trip(seed, 90).with_columns(pl.col("time") + pl.col("time") // 6 * 5)
        log = log.with_columns(pl.col("power", "speed") + 0.001)
        log[60, "speed"] = 90.0
        log[20, "speed"], log[30, "load"], log[40, "power"] = 10.5, None, 400.0
        write(f"logs/{seed}.csv", log)
    if name.startswith("audio"):
        leadline.simulate("audio", "all", runs=2, rows=2)
        for kind in ("tug", "ferry"):
            shutil.copytree(f"all/{kind}", f"sounds/{kind}")
    words, values = COMMANDS[name].split(), VALUES | OF_COMMAND.get(name, {})
    usual, ignored = outcome(fed, words), []
    assert usual["status"] == 0 and usual == outcome(fed, words)
    for option in options_of(words):
        assert option in values
        given = [[f"--{option}", values[option]]] if values.get(option) else [[f"--{option}"]]
        given += [[f"--no-{option}"]] * (option in ("clean", "history"))
        if all(outcome(fed, words + each) == usual for each in given):
            ignored.append(option)
    assert ignored == UNSEEN.get(name, [])


def test_a_second_value_is_refused(command):
    status, _, errors = command("train", "a", "--budget", 5, "--budget", 9, "--out", "b")
    assert status == 2 and "--budget was given 2 times" in errors


@pytest.mark.parametrize("name", ["cleaner", "recipe", "forecast"])
def test_stored_settings_of_the_first_format_are_accepted(name):
    """They list every default, those that this job has no use for too."""
    kind = CleanSettings if name == "cleaner" else TrainSettings
    stored = resolve(kind, {"config": FOLDER / f"{name}.settings.toml"})
    assert (
        unused(stored).keys() & tomllib.loads((FOLDER / f"{name}.settings.toml").read_text()).keys()
    )
    refuse(stored, unused(stored))
