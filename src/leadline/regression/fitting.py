"""The whole chain for one target, fitted on one training side."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from leadline.core.errors import InputError
from leadline.core.log import Log
from leadline.core.names import matching
from leadline.core.records import Floats
from leadline.core.settings import NETWORKS, RECURRENT, TrainSettings
from leadline.core.step import Chain
from leadline.learning.neural import NetworkPlan
from leadline.learning.tuning import Budget
from leadline.preparation.conditions import Conditions, fit_conditions
from leadline.preparation.encoding import part_of
from leadline.preparation.envelope import fit_envelope
from leadline.preparation.history import RECENT, History
from leadline.preparation.horizon import shifted
from leadline.regression.angles import ANGLE_PARTS, Angle
from leadline.regression.blending import Blend, Request, fit_estimate
from leadline.regression.memo import Memo, once
from leadline.regression.preparing import Described, Prepared, describe, levelled, prepare
from leadline.regression.robustness import with_late_starts, without_faults
from leadline.regression.targets import PerTarget
from leadline.selection.evidence import Evidence
from leadline.selection.named import SELECTORS
from leadline.selection.screening import screen
from leadline.selection.verdicts import Selection, Verdict

PREPARING = (
    *("align", "trim", "fill", "outliers", "threshold", "repair"),
    *("history", "scale", "denoise", "period"),
)
_CHOOSING = ("selector", "max_sensors", "coefficient", "fit_rows")


@dataclass(frozen=True)
class Forecast:
    target: str
    seconds: float


@dataclass(frozen=True)
class Fit:
    """`rows_cleaned` were left out of the fit as sensor faults."""

    chain: Chain
    selection: Selection
    blend: Blend
    rows_fitted: int
    rows_cleaned: int = 0


@dataclass(frozen=True)
class Screened:
    """`required` gives the reason for each of the `candidates` that must stay."""

    candidates: tuple[str, ...]
    required: dict[str, str]
    dropped: dict[str, Verdict]


def fit_chain(
    log: Log,
    target: Floats,
    settings: TrainSettings,
    budget: Budget,
    forecast: Forecast | None = None,
    memo: Memo | None = None,
) -> Fit:
    """`log` holds only candidate inputs. `target` is NaN on the rows not to learn from.

    A `memo` may be shared by fits to the same rows whose `PREPARING` settings are the same.
    """
    anchor = forecast.target if forecast else None
    if forecast:
        refuse_later_rows(settings)
        target = _change_ahead(log, target, forecast)
    screened = once(memo, "screen", screen_inputs, log, settings, anchor)
    candidates = log.select(screened.candidates)

    def prepared_of(sensors: tuple[str, ...]) -> Prepared:
        return once(memo, sensors, prepare, log.select(sensors), target, settings, anchor)

    choice = ("select", *(getattr(settings, name) for name in _CHOOSING))
    selection, conditions = once(
        memo, choice, _select, prepared_of(screened.candidates), settings, screened, anchor
    )
    verdicts = screened.dropped | selection.verdicts
    selection = replace(selection, verdicts={name: verdicts[name] for name in log.channels})

    # Prepared again without the others, the chosen sensors are all that the model will need.
    kept = tuple(sorted(selection.kept))
    prepared = levelled(prepared_of(kept), conditions, set(kept))
    window = settings.window if settings.model in RECURRENT else 0
    features = (prepared.steps, window, settings.fit_rows)
    described = once(memo, features, describe, prepared, settings, anchor, True)
    examples, rows = described.examples, described.rows
    match described.steps:
        case (History() as history,) if history.opening:
            examples = with_late_starts(examples, history, prepared.log, rows, settings.seed)
    if settings.clean is not False:
        measured = None if anchor else target
        examples = without_faults(examples, candidates, selection.kept, measured, rows, settings)
    blend = fit_estimate(examples, request_for(described, settings, budget, bounded=not anchor))
    envelope = once(memo, ("envelope", kept), fit_envelope, log.select(kept), anchor)
    chain = Chain((envelope, *prepared.steps, *described.steps, blend.estimate))
    return Fit(chain, selection, blend, len(examples), len(rows) - len(examples))


def refuse_later_rows(settings: TrainSettings) -> None:
    """Later rows are not there when a forecast is wanted, so validation must not see them."""
    if settings.denoise != "none":
        raise InputError(
            f"--denoise {settings.denoise} uses later rows, which would give a forecast its "
            "answer. With --horizon, set --denoise none."
        )
    if settings.interpolate:
        raise InputError(
            "--interpolate uses later rows, which would give a forecast its answer. "
            "With --horizon, leave it out."
        )


def _change_ahead(log: Log, target: Floats, forecast: Forecast) -> Floats:
    # Worked out from the training side alone, so that no label comes from a held-out row.
    change = shifted(log, log.channels[forecast.target], forecast.seconds) - target
    if np.count_nonzero(~np.isnan(change)) < 10:
        raise InputError(
            "--horizon leaves too few rows to fit on in a fold. Shorten it, or add data."
        )
    return change


def screen_inputs(log: Log, settings: TrainSettings, anchor: str | None = None) -> Screened:
    required = dict.fromkeys(matching(settings.keep, log.channels, "--keep"), "--keep asks for it")
    if anchor:
        required[anchor] = "a forecast starts from it"
    dropped = screen(log, required)
    if len(dropped) == len(log.channels) or anchor in dropped:
        raise InputError(
            "No input changes in the training data, so there is nothing to learn from."
        )
    return Screened(
        candidates=tuple(sorted(name for name in log.channels if name not in dropped)),
        required={name: why for name, why in required.items() if name not in dropped},
        dropped=dropped,
    )


def _select(
    prepared: Prepared, settings: TrainSettings, screened: Screened, anchor: str | None
) -> tuple[Selection, Conditions | None]:
    """The verdicts, and the operating conditions within which the sensors were judged."""
    required = screened.required
    as_read = settings.scale == "none" and settings.denoise == "none"
    conditions = None
    if settings.history and as_read and not anchor:
        conditions = fit_conditions(prepared.log, prepared.target)
    if conditions:
        identifying = dict.fromkeys(conditions.sensors(), "it tells the operating condition")
        required = required | identifying
    prepared = levelled(prepared, conditions, set(screened.candidates))
    return choose(prepared, settings, required, anchor), conditions


def choose(
    prepared: Prepared, settings: TrainSettings, required: dict[str, str], anchor: str | None = None
) -> Selection:
    """The selector's verdicts. `required` gives the reason for each sensor that must stay."""
    if settings.max_sensors and settings.max_sensors < len(required):
        raise InputError(
            f"--max-sensors is under the {len(required)} that must stay: {', '.join(required)}."
        )
    described = describe(prepared, settings, anchor)
    evidence = Evidence(
        log=prepared.log,
        clock=prepared.since_event,
        present=replace(described.examples, features=prepared.log.take(described.rows).matrix()),
        described=described.examples,
        features=described.features,
        seed=settings.seed,
        keep=frozenset(required),
        most=settings.max_sensors,
        coefficient=settings.coefficient,
        period=settings.period,
    )
    selection = SELECTORS[settings.selector](evidence)
    reasons = {
        n: Verdict("kept", why, selection.verdicts[n].importance) for n, why in required.items()
    }
    return replace(selection, verdicts=selection.verdicts | reasons)


def request_for(
    described: Described, settings: TrainSettings, budget: Budget, bounded: bool = True
) -> Request:
    recent = np.array(
        [part_of(name) in RECENT or not settings.history for name in described.features]
    )
    network = None
    if settings.model in NETWORKS:
        schedule = {
            n: getattr(settings, n)
            for n in ("epochs", "batch_size", "learning_rate", "dropout", "patience")
        }
        window = settings.window if settings.model in RECURRENT else 1
        network = NetworkPlan(settings.model, settings.units, window, settings.sigmoid, schedule)
    rescale = settings.scale == "none" or settings.history or settings.model in ("auto", *NETWORKS)
    return Request(
        described.features, recent, settings.model, budget, settings.seed, rescale, bounded, network
    )


def fit_angle(fitter: Callable[[Log, Floats], Fit], log: Log, target: Floats) -> Fit:
    sine, cosine = (fitter(log, part(np.radians(target))) for part in ANGLE_PARTS.values())
    needed = {name: cosine.selection.verdicts[name] for name in cosine.selection.kept}
    chains = PerTarget({"sine": sine.chain, "cosine": cosine.chain})
    return replace(
        sine,
        chain=Chain((chains, Angle(180.0 if np.nanmin(target) >= 0 else 0.0))),
        selection=replace(sine.selection, verdicts=sine.selection.verdicts | needed),
    )
