import ast
import subprocess
import sys
from pathlib import Path

import leadline

LAYERS = [
    "errors durations records names",
    "settings resolving execution compiled",
    "log step",
    "signal",
    "io",
    "learning",
    "preparation",
    "cleaning",
    "selection",
    "audio",
    "simulation",
    "chain",
    "jobs",
    "report",
    "results",
    "api estimators",
    "demo __init__",
    "cli __main__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def test_imports_point_only_to_lower_layers():
    root = Path(leadline.__file__).parent
    for path in root.rglob("*.py"):
        own = LEVEL[path.relative_to(root).parts[0].removesuffix(".py")]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("leadline."):
                assert LEVEL[node.module.split(".")[1]] <= own, f"{path} imports {node.module}"


def loaded_by(code):
    listing = f"import sys; {code}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_importing_is_light():
    assert not loaded_by("import leadline.cli.main") & {"numpy", "polars", "pydantic", "numba"}


def test_predicting_from_logs_loads_nothing_for_sound():
    loaded = loaded_by("import leadline.jobs.predict") - loaded_by("import pywt")
    assert not loaded & {"scipy.fft", "scipy.ndimage", "soundfile"}


def test_loading_models_needs_no_library_that_fits():
    frozen = str(Path(__file__).parent / "frozen")
    files = f"pathlib.Path({frozen!r}).glob('*.leadline')"
    loaded = loaded_by(f"import leadline, pathlib; [*map(leadline.load, {files})]")
    assert "leadline.learning.predictors" in loaded
    assert not loaded & {"sklearn", "lightgbm", "xgboost", "optuna", "jax"}
