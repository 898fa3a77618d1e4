"""`simulate`: simulated data written as files."""

from pathlib import Path

from leadline.io.writing import write_csv, writing_into
from leadline.settings import SimulateSettings
from leadline.simulation.agv import simulate_agv

_SIMULATORS = {"agv": simulate_agv}


def simulate(kind: str, folder: Path, settings: SimulateSettings) -> None:
    size = {name: getattr(settings, name) for name in ("runs", "rows") if getattr(settings, name)}
    files = _SIMULATORS[kind](seed=settings.seed, **size)
    with writing_into(folder, {"simulated": kind}, list(files), are_data=True) as scratch:
        for name, table in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            write_csv(table, scratch / name)
