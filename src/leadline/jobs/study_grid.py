"""A study's axes, and the settings of each of its cells."""

from dataclasses import fields, replace
from itertools import product
from typing import Any

import numpy as np

from leadline.core.errors import InputError, unknown
from leadline.core.resolving import as_plain, narrowed, resolve
from leadline.core.settings import ReadSettings, StudySettings, TrainSettings

PAPERS_GRID = {
    "scale": "standard,min-max,robust,max-abs,normaliser",
    "denoise": "none,sr,qr,ts",
    "selector": "none,rfe,hierarchical",
    "model": (
        "linear,ridge,lasso,decision-tree,random-forest,gradient-boosting,xgboost,k-neighbours,svr"
    ),
}
READING = {item.name for item in fields(ReadSettings)}
FIXED = READING | {"target", "truth", "horizon", "keep", "recipe"}
_MOST_CELLS = 20_000


def cells_of(settings: StudySettings) -> tuple[dict[str, list[Any]], list[TrainSettings]]:
    """The paper's axes, less those that an option fixes, with those of --grid over them."""
    base, usual = narrowed(settings, TrainSettings), TrainSettings()
    spelled = {
        axis: values
        for axis, values in PAPERS_GRID.items()
        if getattr(base, axis) == getattr(usual, axis)
    }
    if settings.horizon:
        spelled.pop("denoise", None)  # STL would show a forecast its answer
    allowed = [item.name for item in fields(TrainSettings) if item.name not in FIXED]
    for entry in settings.grid:
        axis, _, values = entry.partition("=")
        if (axis := axis.strip().replace("-", "_")) not in allowed:
            raise unknown("axis for --grid", axis, allowed)
        if not all(value.strip() for value in values.split(",")):
            raise InputError(f"--grid takes SETTING=A,B, such as model=ridge,svr, not {entry!r}.")
        spelled[axis] = values
    axes = {axis: _values_of(axis, values, base) for axis, values in spelled.items()}
    if np.prod([len(values) for values in axes.values()]) > _MOST_CELLS:
        raise InputError(f"The grid has more than the limit of {_MOST_CELLS:,} cells.")
    return axes, [
        replace(base, **dict(zip(axes, cell, strict=True))) for cell in product(*axes.values())
    ]


def _values_of(axis: str, spelled: str, base: TrainSettings) -> list[Any]:
    cells = (resolve(TrainSettings, {axis: v.strip()}, as_plain(base)) for v in spelled.split(","))
    return list(dict.fromkeys(getattr(cell, axis) for cell in cells))
