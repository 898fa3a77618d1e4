import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from trips import QUICK, trip

import leadline
from leadline.cli.main import main
from leadline.simulation.agv import simulate_agv

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
# With JAX, pandas and scikit-learn loaded, frequent searches for cycles would slow every test.
gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def short_plotly(request, monkeypatch):
    """Only the reports' own tests need its five megabytes in every page."""
    if request.path.parent.name != "report":
        monkeypatch.setattr("leadline.report.page._plotly", lambda: "/* plotly */")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["LEADLINE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("LEADLINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the project")
    return folder


@pytest.fixture(scope="session")
def shifts():
    return list(simulate_agv(runs=6, rows=300).values())


@pytest.fixture(scope="session")
def power_model(shifts):
    return leadline.train(shifts[:5], "power [W]", input=["speed [m/s]", "load [kg]", "mode"])


@pytest.fixture
def command(capsys, monkeypatch):
    """Run the command in this process; give its exit status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["leadline", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def in_pieces(monkeypatch):
    monkeypatch.setattr("leadline.io.reader.HOLD_ROWS", 50)
    return lambda megabytes=0.2: monkeypatch.setenv("LEADLINE_WHOLE_MB", str(megabytes))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def trip_result():
    return leadline.train([trip(seed) for seed in range(5)], "power", **QUICK)


@pytest.fixture
def model_folder(here, trip_result):
    trip_result.save("m")
    return "m"


@pytest.fixture
def fed(command, monkeypatch):
    """As `command`, with a file as standard input."""

    def run(path, *arguments):
        with Path(path).open() as source:
            monkeypatch.setattr(sys, "stdin", source)
            return command(*arguments)

    return run
