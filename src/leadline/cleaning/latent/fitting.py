"""Fitting PCA, NL-PCA, local PCA and the autoencoder."""

from dataclasses import replace

import numpy as np
from scipy.special import fdtri, ndtri

from leadline.cleaning.latent.detector import LatentDetector, Plane, Variables
from leadline.cleaning.roles import POWER_GOES_WITH, Roles, signed_power
from leadline.cleaning.sensors import SensorKinds
from leadline.core.errors import InputError
from leadline.core.log import Log
from leadline.core.records import Floats, Mask
from leadline.core.settings import CleanSettings
from leadline.learning.gaussian import precision_of
from leadline.learning.networks import Design, Network
from leadline.learning.splits import evenly

_TRUSTED = 0.9  # share of rows that a robust fit keeps
_ROBUST_ROUNDS, _FAR_OUT = 4, 4  # fits; and times the Q at that share, beyond which a row goes
_MOST_PLANES = 8
_ROWS_PER_VARIABLE = 20  # that a local plane needs for a stable covariance
_PRESENT = 0.05  # share of rows in which a sensor must have a value


def fit_variables(log: Log, names: list[str], roles: Roles, physics: bool) -> Variables:
    exponents = np.array(
        [POWER_GOES_WITH.get(roles.get(n, ""), 1.0) if physics else 1.0 for n in names]
    )
    plain = Variables(tuple(names), roles, exponents, *np.empty((3, 0)))
    values = signed_power(plain.raw(log), exponents)
    values[:, np.isnan(values).sum(axis=0) > len(values) - 2] = 0
    centre, scale = np.nanmean(values, axis=0), np.nanstd(values, axis=0, ddof=1)
    # The standard deviation of a constant is a rounding error, and not always zero.
    scale = np.where(np.nanmax(values, axis=0) > np.nanmin(values, axis=0), scale, 1)
    return replace(
        plain, centre=centre, scale=scale, precision=precision_of((values - centre) / scale)
    )


def fit_plane(
    standard: Floats, components: int | None, confidence: float, rounding: Floats | float = 0.0
) -> Plane:
    """`rounding` is half of each variable's least step. No relation holds closer than that."""
    covariance = np.cov(standard, rowvar=False)
    variances, loadings = np.linalg.eigh(covariance)
    variances, loadings = np.maximum(variances[::-1], 1e-12), loadings[:, ::-1]
    # Q needs at least one component left out.
    kept = min(components or best_component_count(covariance, loadings), len(variances) - 1)
    rows = max(len(standard), kept + 1)
    t2_limit = kept * (rows**2 - 1) / (rows * (rows - kept)) * fdtri(kept, rows - kept, confidence)
    rounded = np.sum((loadings.T * rounding) ** 2, axis=1)
    q_limit = jackson_mudholkar(np.maximum(variances, rounded)[kept:], confidence)
    return Plane(standard.mean(axis=0), loadings[:, :kept], variances, q_limit, float(t2_limit))


def jackson_mudholkar(left_out: Floats, confidence: float) -> float:
    """The limit on Q, from the variances of the components left out."""
    first, second, third = (float(np.sum(left_out**power)) for power in (1, 2, 3))
    h = max(1 - 2 * first * third / (3 * second**2), 1e-3)
    base = 1 + ndtri(confidence) * h * np.sqrt(2 * second) / first + second * h * (h - 1) / first**2
    return float(max(first * base ** (1 / h), 1e-12))


def best_component_count(covariance: Floats, loadings: Floats) -> int:
    """The count that best rebuilds each variable from the others (Qin and Dunia's criterion).

    A variable that the others cannot rebuild counts with its own variance, as if given its mean.
    """

    def reconstruction_error(count: int) -> float:
        rest = loadings[:, count:] @ loadings[:, count:].T
        errors = np.diag(rest @ covariance @ rest) / np.maximum(np.diag(rest), 1e-9) ** 2
        shares = np.minimum(errors / np.maximum(np.diag(covariance), 1e-12), 1)
        return float(np.sum(np.log(shares + 1e-4)))

    return min(range(1, len(covariance)), key=reconstruction_error)


def _local_planes(standard: Floats, settings: CleanSettings, rounding: Floats) -> tuple[Plane, ...]:
    from sklearn.cluster import KMeans

    least = _ROWS_PER_VARIABLE * standard.shape[1]
    count = int(np.clip(len(standard) // (5 * least), 1, _MOST_PLANES))
    place = KMeans(count, n_init=1, random_state=settings.seed).fit_predict(standard)
    parts = [standard[place == each] for each in range(count) if np.sum(place == each) >= least]
    return tuple(
        fit_plane(part, settings.components, settings.confidence, rounding)
        for part in parts or [standard]
    )


def fit_autoencoder(standard: Floats, latent: int, seed: int) -> Network:
    """Three hidden layers. The outer two take the width that does best on held-out blocks."""
    from leadline.learning.training import Schedule, train_network

    standard = standard[evenly(np.arange(len(standard)), 16_000)]
    held = np.arange(len(standard)) * 50 // len(standard) % 5 == 2
    seen, unseen, count = standard[~held], standard[held], standard.shape[1]
    epochs = int(np.clip(1_500_000 // len(seen), 50, 600))
    schedule = Schedule(epochs, 64, 3e-3, weight_decay=1e-5, patience=epochs // 5)
    designs = (Design("dense", (w, latent, w, count)) for w in (count + 2, 2 * count + 4))
    networks = (train_network(d, (seen, seen), schedule, seed, (unseen, unseen)) for d in designs)

    def usual_loss(network: Network) -> float:
        return float(np.median(np.sum((network.predict(unseen) - unseen) ** 2, axis=1)))

    return min(networks, key=usual_loss)


def _rounding(log: Log, variables: Variables) -> Floats:
    """Half of each variable's least step. That of a switch, from off to on, is no rounding."""
    standard = variables.standard(log.take(evenly(np.arange(len(log)), 5000)))
    gaps = np.diff(np.sort(standard, axis=0), axis=0)
    steps = np.where(gaps > 1e-9, gaps, np.inf).min(axis=0)
    sizes = np.fmax.reduce(np.abs(standard + variables.centre / variables.scale))
    return np.where(steps < 0.1 * sizes, steps / 2, 0)


def fit_latent(
    whole: Log, usable: Mask, names: list[str], roles: Roles, settings: CleanSettings
) -> LatentDetector:
    by_network = settings.method == "autoencoder"
    rule = settings.rule or ("quantile" if by_network else "q")
    if by_network and rule != "quantile":
        raise InputError("The autoencoder has no Q or T² limit. Use --rule quantile.")
    if settings.components and settings.components >= len(names):
        raise InputError(
            f"--components must be less than {len(names)}, the number of sensors that vary."
        )
    log = trusted = whole.take(usable)
    for _ in range(_ROBUST_ROUNDS if settings.robust else 1):
        variables = fit_variables(trusted, names, roles, physics=settings.method == "nl-pca")
        standard, network = variables.filled(trusted), None
        rounding = _rounding(whole, variables)
        planes: tuple[Plane, ...] = ()
        if by_network:
            physical = fit_variables(trusted, names, roles, physics=True).filled(trusted)
            latent = fit_plane(physical, settings.components, settings.confidence).loadings.shape[1]
            network = fit_autoencoder(standard, latent, settings.seed)
        elif settings.method == "local-pca":
            planes = _local_planes(standard, settings, rounding)
        else:
            planes = (fit_plane(standard, settings.components, settings.confidence, rounding),)
        detector = LatentDetector(tuple(log.channels), variables, planes, network, rule, 1.0)
        q = detector.transform(log).results["q"]
        # Trimming at a fixed share would shrink the limits, so only rows far out are left out.
        trusted = log.take(q <= _FAR_OUT * np.quantile(q, _TRUSTED))
    return replace(detector, quantile=max(float(np.quantile(q, settings.confidence)), 1e-12))


def latent_sensors(log: Log, sensors: SensorKinds) -> list[str]:
    """The channels that can follow from others, and have values enough."""
    related = {*sensors.levels, *sensors.switches}
    return [
        name
        for name, values in log.channels.items()
        if name in related and np.mean(~np.isnan(values)) >= _PRESENT
    ]
