"""What the paper's plots show of a latent model: variances, loadings and rebuilt data."""

from dataclasses import dataclass

import numpy as np

from leadline.cleaning.latent.detector import LatentDetector
from leadline.cleaning.latent.fitting import fit_plane, fit_variables
from leadline.cleaning.roles import Roles
from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.core.settings import CleanSettings
from leadline.learning.splits import evenly

_ROWS_SHOWN, _MOST_DRAWN = 700, 6


@dataclass(frozen=True)
class LatentView:
    """`data`, `rebuilt` and each of `alone` hold a few rows in the sensors' own units."""

    names: tuple[str, ...]
    data: Floats
    rebuilt: Floats
    alone: list[Floats]
    explained: Floats
    errors: dict[int, tuple[float, float]]  # RMSE and MAE, standardised, by number of components
    components: int
    loadings: Floats | None = None
    influence: dict[str, Floats] | None = None


def latent_views(
    log: Log, names: list[str], roles: Roles, settings: CleanSettings, used: LatentDetector | None
) -> dict[str, LatentView]:
    """PCA and NL-PCA whatever the detector, and the autoencoder where it was the one used."""
    log = log.take(evenly(np.arange(len(log)), 20_000))
    views = {"PCA": _of_planes(log, names, roles, settings, physics=False)}
    if roles:
        views["NL-PCA"] = _of_planes(log, names, roles, settings, physics=True)
    if used is not None and used.network is not None:
        views["autoencoder"] = _of_network(log, used)
    return views


def _errors(lost: Floats) -> tuple[float, float]:
    return float(np.sqrt(np.mean(lost**2))), float(np.mean(np.abs(lost)))


def _of_planes(
    log: Log, names: list[str], roles: Roles, settings: CleanSettings, physics: bool
) -> LatentView:
    variables = fit_variables(log, names, roles, physics)
    standard = variables.filled(log)
    plane = fit_plane(standard, settings.components, settings.confidence)
    most = min(len(names) - 1, max(12, plane.loadings.shape[1]))
    whole = fit_plane(standard, most, settings.confidence)
    few = standard[evenly(np.arange(len(standard)), _ROWS_SHOWN)]
    scores = whole.scores(few)
    q = np.sum((standard - plane.rebuild(standard)) ** 2, axis=1)
    shown = np.union1d(evenly(np.arange(len(q)), _ROWS_SHOWN), np.argsort(q)[-200:])
    return LatentView(
        names=variables.names,
        data=variables.in_units(few),
        rebuilt=variables.in_units(plane.rebuild(few)),
        alone=[
            variables.in_units(np.outer(scores[:, i], whole.loadings[:, i]))
            for i in range(min(most, _MOST_DRAWN))
        ],
        explained=whole.variances / whole.variances.sum(),
        errors={
            n: _errors(few - whole.mean - scores[:, :n] @ whole.loadings[:, :n].T)
            for n in range(1, most + 1)
        },
        components=plane.loadings.shape[1],
        loadings=whole.loadings * np.sqrt(whole.variances[:most]),
        influence={"q": q[shown]} | plane.statistics(standard[shown]),
    )


def _of_network(log: Log, detector: LatentDetector) -> LatentView:
    variables, network = detector.variables, detector.network
    assert network is not None
    few = variables.filled(log.take(evenly(np.arange(len(log)), _ROWS_SHOWN)))
    latent = network.design.widths[1]

    def alone(unit: int) -> Floats:
        return network.predict(
            few, lambda layer, values: values * (layer != 1 or np.arange(latent) == unit)
        )

    parts, rebuilt = [alone(unit) for unit in range(latent)], network.predict(few)
    return LatentView(
        names=variables.names,
        data=variables.in_units(few),
        rebuilt=variables.in_units(rebuilt),
        alone=[variables.in_units(part) for part in parts[:_MOST_DRAWN]],
        explained=np.array([part.var(axis=0).sum() for part in parts]) / few.var(axis=0).sum(),
        errors={latent: _errors(few - rebuilt)},
        components=latent,
    )
