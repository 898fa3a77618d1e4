import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import leadline

ROOT = Path(leadline.__file__).parent
LAYERS = """
core signal
io.limits io.notes io.locations io.provenance io.parsing io.time io.formats.frames io.sources
io.account io.runs.resampling io.formats.text io.formats.nmea io.loggers io.formats
io.runs io.table io.long_format io.channels io.survey io.read_options
io.reader io.feed io.output io.mqtt io.where io.side_files io
learning preparation selection cleaning regression performance audio simulation models jobs report
api estimators demo cli __main__
"""
MOST_FILES = 16


def imports_by_module():
    """Every import of ours, those inside functions and for type checking too."""
    paths = {".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in ROOT.rglob("*.py")}
    graph = {}
    for module, path in paths.items():
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        found = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        names = {f"{node.module}.{each.name}" for node in found for each in node.names}
        names |= {node.module for node in found}
        ours = {name.removeprefix("leadline.") for name in names if name.startswith("leadline.")}
        graph[module] = ours & paths.keys()
    del graph["__init__"]
    return graph


def level(module):
    layers = LAYERS.split()
    return layers.index(max((n for n in layers if f"{module}.".startswith(f"{n}.")), key=len))


def test_imports_point_only_to_lower_layers():
    graph = imports_by_module()
    assert graph["models.stream"] >= {"io.feed", "models.runner"}
    assert [(m, other) for m in graph for other in graph[m] if level(other) > level(m)] == []


def test_imports_make_no_circle():
    graph = imports_by_module()
    assert set(TopologicalSorter(graph).static_order()) == graph.keys()


def test_no_folder_is_crowded():
    sizes = Counter(path.parent for path in ROOT.rglob("*.py") if path.stem != "__init__")
    assert max(sizes.values()) <= MOST_FILES


def test_each_class_has_a_name_of_its_own():
    modules = (ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py"))
    names = Counter(n.name for tree in modules for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def loaded_by(code):
    listing = f"import sys; {code}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_importing_is_light():
    assert not loaded_by("import leadline.cli.main") & {"numpy", "polars", "pydantic", "numba"}


def test_predicting_from_logs_loads_nothing_for_sound_or_cleaning():
    model = str(Path(__file__).parent / "frozen/stack.leadline")
    loaded = loaded_by(f"import leadline.jobs.predict; leadline.load({model!r})")
    assert not loaded & {"leadline.audio", "leadline.cleaning", "scipy.fft", "soundfile", "pywt"}


def test_loading_models_needs_no_library_that_fits():
    frozen = str(Path(__file__).parent / "frozen")
    files = f"pathlib.Path({frozen!r}).glob('*.leadline')"
    loaded = loaded_by(f"import leadline, pathlib; [*map(leadline.load, {files})]")
    assert "leadline.learning.predictors" in loaded
    assert not loaded & {"sklearn", "lightgbm", "xgboost", "optuna", "jax"}
