"""Many chains on one fold, with each step that they share fitted and applied once."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.core.settings import TrainSettings
from leadline.core.step import Chain
from leadline.learning.neural import RECURRENT
from leadline.learning.splits import Fold
from leadline.learning.tuning import Budget
from leadline.regression.blending import fit_estimate
from leadline.regression.fitting import choose, request_for, screen_inputs
from leadline.regression.preparing import Prepared, describe, prepare, scaled_and_denoised
from leadline.regression.validation import rows_needed

_FILLING = ("align", "trim", "fill", "outliers", "threshold", "repair", "history")
PREPARING = (*_FILLING, "scale", "denoise", "period")
_CHOOSING = ("selector", "max_sensors", "coefficient", "fit_rows")


@dataclass(frozen=True)
class _Sides:
    """The training side prepared, and the held-out side after the same steps."""

    seen: Prepared
    unseen: Log

    def continued(self, seen: Prepared) -> "_Sides":
        return _Sides(seen, Chain(seen.steps[len(self.seen.steps) :]).run(self.unseen))


class FoldOfGrid:
    """Gives each cell what `fit_chain` would, if its settings pass `is_shareable`."""

    def __init__(self, log: Log, target: Floats, fold: Fold) -> None:
        needed = rows_needed(log, fold.test)
        self._seen, self._target = log.take(fold.train), target[fold.train]
        self._unseen, self._scored = log.take(needed), fold.test[needed]
        self._done: dict[Hashable, tuple[Any, float]] = {}
        self._used: set[Hashable] = set()

    def predict(self, settings: TrainSettings) -> tuple[Floats, int, float]:
        """Held-out predictions, the number of sensors, and the seconds it would take alone."""
        self._used = set()
        screened = self._once("screen", lambda: screen_inputs(self._seen, settings))
        sides = self._prepared(screened.candidates, settings)
        choice = ("choose", _values(settings, PREPARING + _CHOOSING))
        selection = self._once(choice, lambda: choose(sides.seen, settings, screened.required))
        kept = tuple(sorted(selection.kept))
        sides = self._prepared(kept, settings)

        def features() -> tuple[Any, Log]:
            described = describe(sides.seen, settings, windowed=True)
            return described, Chain(described.steps).run(sides.unseen).take(self._scored)

        window = settings.window if settings.model in RECURRENT else 0
        key = ("describe", kept, window, _values(settings, (*PREPARING, "fit_rows")))
        described, unseen = self._once(key, features)
        began, budget = time.perf_counter(), Budget.parse(settings.budget, 0)
        blend = fit_estimate(described.examples, request_for(described, settings, budget))
        predictions = blend.estimate.transform(unseen).results["prediction"]
        shared = sum(self._done[key][1] for key in self._used)
        return predictions, len(kept), time.perf_counter() - began + shared

    def _prepared(self, sensors: tuple[str, ...], settings: TrainSettings) -> _Sides:
        def filled() -> _Sides:
            unscaled = replace(settings, scale="none", denoise="none")
            seen = prepare(self._seen.select(sensors), self._target, unscaled)
            return _Sides(seen, Chain(seen.steps).run(self._unseen))

        first = self._once(("fill", sensors, _values(settings, _FILLING)), filled)
        key = ("prepare", sensors, _values(settings, PREPARING))
        return self._once(key, lambda: first.continued(scaled_and_denoised(first.seen, settings)))

    def _once(self, key: Hashable, work: Callable[[], Any]) -> Any:
        if key not in self._done:
            began = time.perf_counter()
            self._done[key] = work(), time.perf_counter() - began
        self._used.add(key)
        return self._done[key][0]


def _values(settings: TrainSettings, names: tuple[str, ...]) -> tuple[Any, ...]:
    return tuple(getattr(settings, name) for name in names)


def is_shareable(settings: TrainSettings, target_is_angle: bool) -> bool:
    return not (
        settings.history or settings.horizon or settings.clean is not False or target_is_angle
    )
