"""Every command beside a script on stock libraries: small, large, and ten times that."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl
import soundfile
from sklearn.metrics import average_precision_score

import leadline
from benchmarks import peers
from benchmarks.harness import DATA, process, scratch, table, timed
from benchmarks.harness import leadline as command
from leadline.simulation.ship import voyages
from leadline.simulation.ship_noise import RATE, Vessel

SIZES = (2_400, 120_000, 1_200_000)  # rows, or for recordings hundreds of samples
SEED = 11  # which no default was designed on
_PLAIN = {"model": "lightgbm", "selector": "none", "budget": 0, "fit_rows": SIZES[-1]}
_PLAIN |= {"history": False, "clean": False}


@cache
def _simulated(kind, size, seed=SEED):
    if kind == "ship" and size == SIZES[-1]:  # the same three years, with ten times the rows
        log = voyages(np.random.default_rng(seed), size, step=90)[0]
        log.write_csv((folder := scratch()) / "ship.csv")
        return folder
    shape = {
        "ship": {"rows": size},
        "agv": {"runs": 12, "rows": size // 12},
        "audio": {"runs": 5, "rows": max(size // 2750, 4)},
        "site": {"site": True, "runs": max(size // 20_000, 1), "rows": 200},
    }[kind]
    folder = leadline.simulate(kind.replace("site", "audio"), scratch(), seed=seed, **shape)
    return folder / "recordings" if kind == "site" else folder


@cache
def _model():
    """A folder with our model and the peer's."""
    folder = scratch()
    leadline.train(_simulated("agv", SIZES[1]), peers.TARGET).save(folder)
    peers.train(_simulated("agv", SIZES[1]), folder)
    return folder


class Job(NamedTuple):
    """`words` and `function` run it by the command and in Python. `name` is also the peer's."""

    name: str
    kind: str
    words: list
    function: Callable
    out: str | None = "out"

    def command(self, data, cold=False):
        out = ["--out", scratch() / self.out] if self.out else []
        return command(*self.words, data, *out, cold=cold).seconds

    def peer_folder(self):
        return _model() if self.name in ("predict", "score") else scratch()

    def peer(self, data):
        peer = sys.executable, "-m", "benchmarks.peers", self.name
        return process(*peer, data, self.peer_folder()).seconds


def _jobs():
    def saving(function, *more, **options):
        return lambda data: function(data, *more, **options).save(scratch())

    def converting(data):
        leadline.read(data).write_parquet(scratch() / "table.parquet")

    train, model = ["train", "--target", peers.TARGET], _model() / "model.leadline"
    plain = ["--model", "lightgbm", "--selector", "none", "--budget", 0, "--fit-rows", SIZES[-1]]
    plain += ["--no-history", "--no-clean"]
    return [
        Job("inspect", "ship", ["inspect"], leadline.inspect, None),
        Job("convert", "ship", ["convert"], converting, "table.parquet"),
        Job("clean", "ship", ["clean"], saving(leadline.clean)),
        Job("hull", "ship", ["hull"], saving(leadline.hull)),
        Job("train", "agv", train, saving(leadline.train, peers.TARGET)),
        Job("train_lightgbm", "agv", train + plain, saving(leadline.train, peers.TARGET, **_PLAIN)),
        Job("predict", "agv", ["predict", model], partial(leadline.predict, model)),
        Job("score", "agv", ["score", model], saving(partial(leadline.score, model))),
        Job("audio_survey", "site", ["audio", "survey"], saving(leadline.audio_survey)),
        Job("audio_denoise", "audio", ["audio", "denoise"], saving(leadline.audio_denoise)),
        Job("audio_train", "audio", ["audio", "train"], saving(leadline.audio_train)),
    ]


def ratio(ours, theirs):
    return f"{ours:.2g}; {theirs / ours:.1f}×" if ours < 10 else f"{ours:.0f}; {theirs / ours:.1f}×"


def whole_processes():
    """Start-up is included. A cold process has nothing compiled."""

    def row(job):
        small, *larger = (_simulated(job.kind, size) for size in SIZES)
        cold = job.command(small, cold=True)
        least = (min(run(small) for _ in range(2)) for run in (job.command, job.peer))
        return job.name, cold, ratio(*least), *(ratio(job.command(d), job.peer(d)) for d in larger)

    table(["Command", "Cold, small", "Small", "Large", "Ten times"], map(row, _jobs()))


def jobs_in_python():
    """In a process that has run the job once already."""

    def row(job):
        theirs = partial(getattr(peers, job.name), out=job.peer_folder())
        small, large = (_simulated(job.kind, size) for size in SIZES[:2])
        cells = (
            ratio(*(timed(partial(run, data), repeats)[1] for run in (job.function, theirs)))
            for data, repeats in ((small, 2), (large, 1))
        )
        return job.name, *cells

    table(["Function", "Small", "Large"], map(row, _jobs()))


def columns_and_files():
    """24,000 rows of an AGV, with 200 columns in place of 20, or in 120 files in place of 12."""
    random, wide = np.random.default_rng(SEED), scratch()
    many = leadline.simulate("agv", scratch(), runs=120, rows=200, seed=SEED)
    mixing = random.normal(size=(4, 180))
    for path in _simulated("agv", 24_000).glob("*.csv"):
        shift = pl.read_csv(path)
        causes = shift["current [A]", "speed [m/s]", "x [m]", "y [m]"].to_numpy()
        more = causes @ mixing + random.normal(size=(shift.height, 180))
        shift.hstack(pl.DataFrame(more.round(3))).write_csv(wide / path.name)

    def row(job):
        if job.name != "predict":
            return job.name, *(ratio(job.command(data), job.peer(data)) for data in (wide, many))
        return job.name, "", ratio(job.command(many), job.peer(many))

    jobs = (job for job in _jobs() if job.name in ("inspect", "clean", "train", "predict"))
    table(["Command", "Ten times the columns", "Ten times the files"], map(row, jobs))


def _test_errors():
    seen, unseen = _simulated("agv", SIZES[1]), _simulated("agv", SIZES[1], SEED + 1)
    yield (
        "train, RMSE",
        leadline.score(_model(), unseen).summary["rmse"],
        peers.score(unseen, _model()),
    )
    plain = leadline.train(seen, peers.TARGET, **_PLAIN).model
    peers.train_lightgbm(seen, out := scratch())
    ours = leadline.score(plain, unseen).summary["rmse"]
    yield "train_lightgbm, RMSE", ours, peers.score(unseen, out, history=False)


def _fault_rankings():
    ship = _simulated("ship", SIZES[1])
    peers.clean(ship, out := scratch())
    scores = leadline.clean(ship).tables["flags.csv"], pl.read_csv(out / "flags.csv")
    faulty = pl.read_csv(ship / "truth/ship_1.csv")["faulty"]
    yield "clean, average precision", *(average_precision_score(faulty, s["score"]) for s in scores)


def _sounds():
    random, folder = np.random.default_rng(SEED), scratch()
    ship = Vessel.drawn(random).radiated(random, 30 * RATE)
    ship, noise = 0.1 * ship / ship.std(), random.normal(0, 0.1, len(ship))
    soundfile.write(folder / "0.wav", ship + noise, RATE, "FLOAT")
    leadline.audio_denoise(folder).save(ours := scratch())
    peers.audio_denoise(folder, theirs := scratch())
    left = (soundfile.read(out / "0.wav")[0] - ship for out in (ours, theirs))
    yield "audio_denoise, gain in dB", *(10 * np.log10(noise.var() / own.var()) for own in left)
    vessels = _simulated("audio", SIZES[1])
    yield "audio_train", leadline.audio_train(vessels).accuracy, peers.audio_train(vessels, None)


def accuracies():
    """Of both sides on the large input. The models of `train` are tested on other shifts."""
    table(["Job", "Leadline", "Peer"], (*_test_errors(), *_fault_rankings(), *_sounds()))


def real_sounds():
    """A clip's name starts with its official fold."""
    clips = DATA / "esc10"
    ours = timed(lambda: leadline.audio_train(clips, group="fold").accuracy)
    theirs = timed(lambda: peers.audio_train(clips, None, lambda path: path.name[0]))
    table(["ESC-10", "Accuracy", "Seconds"], [("Leadline", *ours), ("MFCCs and a forest", *theirs)])


BENCHMARKS = [whole_processes, jobs_in_python, columns_and_files, accuracies, real_sounds]
