"""The steps before the estimate, fitted in order, and the examples that they give."""

from dataclasses import dataclass, replace

import numpy as np

from leadline.core.durations import parse_duration
from leadline.core.errors import InputError
from leadline.core.log import Log
from leadline.core.records import Floats, Integers, Mask
from leadline.core.settings import RECURRENT, TrainSettings
from leadline.core.step import Chain, Step
from leadline.learning.splits import Examples, examples_of, rows_to_fit
from leadline.preparation.alignment import aligned_rows, times_from_event
from leadline.preparation.conditions import Conditions
from leadline.preparation.denoising import Denoise
from leadline.preparation.encoding import fit_encode, part_of
from leadline.preparation.filling import fit_fill
from leadline.preparation.history import ELAPSED, History, fit_history
from leadline.preparation.holding import fit_hold
from leadline.preparation.horizon import Anchor
from leadline.preparation.outliers import fit_outliers
from leadline.preparation.scaling import fit_scale
from leadline.preparation.windows import Window

_READ_BY_A_NETWORK = ("now", "mean 2", "trend 2", "rise 2")


@dataclass(frozen=True)
class Prepared:
    """`log` is what `steps` make of the inputs. `target` is NaN on the rows not to fit on."""

    steps: tuple[Step, ...]
    log: Log
    target: Floats
    since_event: Floats

    def then(self, step: Step) -> "Prepared":
        return replace(self, steps=(*self.steps, step), log=step.run(self.log))

    def without(self, rows: Mask | np.bool_, option: str) -> "Prepared":
        target = np.where(rows, np.nan, self.target)
        if np.count_nonzero(~np.isnan(target)) < 10:
            raise InputError(f"{option} leaves fewer than ten rows to fit on. Choose another.")
        return replace(self, target=target)


@dataclass(frozen=True)
class Described:
    """The `examples` are the `rows` of a prepared log after `steps`."""

    steps: tuple[Step, ...]
    features: list[str]
    rows: Integers
    examples: Examples


def prepare(
    log: Log, target: Floats, settings: TrainSettings, anchor: str | None = None
) -> Prepared:
    """Align, encode, fill, repair, scale and denoise. `anchor` is the target of a forecast."""
    prepared = Prepared((), log, target, np.full(len(log), np.nan))
    if settings.align != "none":
        since = times_from_event(log, log.channels[anchor] if anchor else target, settings.align)
        trim = parse_duration(settings.trim, "--trim") if settings.trim else None
        trimmed = ~aligned_rows(log, since, trim)
        prepared = replace(prepared, since_event=since).without(trimmed, "--trim")
    taming = settings.history and settings.outliers == "none"
    prepared = prepared.then(fit_encode(log, taming, exact=anchor))
    prepared = _filled(prepared, settings, anchor)
    if anchor:
        prepared = prepared.then(Anchor(anchor))
    prepared = _repaired(prepared, settings, anchor)
    return _scaled_and_denoised(prepared, settings, anchor)


def _sensors(prepared: Prepared, anchor: str | None) -> Log:
    """All but a forecast's target. A new level of it is no outlier, and must not move the rest."""
    return prepared.log.select(name for name in prepared.log.channels if name != anchor)


def _filled(prepared: Prepared, settings: TrainSettings, anchor: str | None) -> Prepared:
    if settings.fill == "listwise":
        prepared = prepared.without(np.isnan(prepared.log.matrix()).any(axis=1), "--fill listwise")
    sensors = _sensors(prepared, anchor)
    if settings.fill in ("hold", "listwise") or not sensors.channels:
        return prepared.then(fit_hold(prepared.log))
    prepared = prepared.then(fit_fill(sensors, settings.fill, settings.seed))
    return prepared.then(fit_hold(prepared.log)) if anchor else prepared


def _repaired(prepared: Prepared, settings: TrainSettings, anchor: str | None) -> Prepared:
    sensors = _sensors(prepared, anchor)
    if settings.outliers == "none" or not sensors.channels:
        return prepared
    step = fit_outliers(
        sensors, settings.outliers, settings.threshold, settings.repair, settings.seed
    )
    if settings.repair == "remove":
        prepared = prepared.without(step.found_in(sensors.matrix()).any(axis=1), "--repair remove")
    return prepared.then(step)


def _scaled_and_denoised(
    prepared: Prepared, settings: TrainSettings, anchor: str | None
) -> Prepared:
    scaled = _sensors(prepared, anchor) if settings.scale == "normaliser" else prepared.log
    if settings.scale != "none" and scaled.channels:
        prepared = prepared.then(fit_scale(scaled, settings.scale))
    if settings.denoise != "none":
        prepared = prepared.then(Denoise(settings.denoise, settings.period))
    return prepared


def describe(
    prepared: Prepared, settings: TrainSettings, anchor: str | None = None, windowed: bool = False
) -> Described:
    """Features of the rows to fit on: values, history, and if `windowed` a window of those."""
    log = prepared.log
    rows = rows_to_fit(log, ~np.isnan(prepared.target), settings.fit_rows)
    history = fit_history(log, anchor) if settings.history else None
    steps: list[Step] = [history] if history else []
    features = history.features if history else list(log.channels)
    if windowed and settings.model in RECURRENT:
        steps.append(window := _window(log, history, settings, anchor))
        features, matrix = window.features, _features_at(Chain(tuple(steps)), log, rows)
    else:
        matrix = history.at(log, rows) if history else log.take(rows).matrix()
    examples = examples_of(matrix, prepared.target[rows], log.groups()[rows], settings.seed)
    return Described(tuple(steps), features, rows, examples)


def _window(
    log: Log, history: History | None, settings: TrainSettings, anchor: str | None
) -> Window:
    if history is None:
        relative = (anchor,) if anchor else ()
        return Window(tuple(log.channels), settings.window, 1, log.step(), relative)
    read = [
        name for name in history.features if part_of(name) in _READ_BY_A_NETWORK or name == ELAPSED
    ]
    stride = max(1, round(history.scales[0] / history.step))
    return Window(tuple(read), settings.window, stride, history.step)


def _features_at(chain: Chain, log: Log, rows: Integers) -> Floats:
    wanted = np.zeros(len(log), bool)
    wanted[rows] = True
    parts, done = [], 0
    for chunk in (chunk for run in log.each_run() for chunk in chain.outputs_of(run)):
        parts.append(chunk.take(wanted[done : done + len(chunk)]).matrix(dtype=np.float32))
        done += len(chunk)
    return np.vstack(parts)


def levelled(prepared: Prepared, conditions: Conditions | None, sensors: set[str]) -> Prepared:
    return prepared.then(conditions.only(sensors)) if conditions else prepared
