"""What each sensor should read, given the others."""

from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from leadline.cleaning.noise import knots_of, spreads_by_level
from leadline.cleaning.physics import POWER_GOES_WITH, Roles, longitudinal_wind, signed_power
from leadline.learning.gaussian import completed, precision_of
from leadline.learning.splits import evenly
from leadline.log import Log
from leadline.records import Floats, Integers, Mask, Record

_FIT_ROWS, _MOST_IN_PRODUCTS, _FOLDS = 20_000, 10, 4
_PENALTIES = (1e-6, 1e-4, 1e-2)


class Expectation(NamedTuple):
    """A row per sensor of `values`, of the `doubt` that missing inputs add to them, and of
    `oddness`: how far the sensor stands from the `level` that most of its fellows show.
    """

    values: Floats
    doubt: Floats
    oddness: Floats
    level: Floats


class Relations(Record, saved_as="relations"):
    """A regression of each sensor on terms made of the others.

    The terms are each input, the `powers` of some (rows of input and exponent), and the
    `products` of pairs. The inputs are the `sensors`, then the wind from ahead if `roles` give
    it. `weights` has a column per sensor, with zeros for the terms that contain it. `load` is 1
    or -1 for the inputs that rise or fall with the machine's load, and 0 for the rest.
    """

    sensors: tuple[str, ...]
    roles: Roles
    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    precision: Floats
    powers: Floats
    products: Integers
    load: Floats
    weights: Floats

    def inputs(self, log: Log) -> Floats:
        return (_raw_inputs(log, self.sensors, self.roles) - self.centre) / self.scale

    def terms(self, inputs: Floats) -> Floats:
        """Beyond the training range only the linear terms go on growing."""
        inside = np.clip(inputs, self.low, self.high)
        which = self.powers[:, 0].astype(int)
        reach = np.maximum(
            *(np.abs(end * self.scale + self.centre) for end in (self.low, self.high))
        )
        relative = ((inside * self.scale + self.centre) / np.maximum(reach, 1e-300))[:, which]
        products = inside[:, self.products[:, 0]] * inside[:, self.products[:, 1]]
        ones = np.ones((len(inputs), 1))
        return np.hstack(
            [ones, inputs, 4 * signed_power(relative, self.powers[:, 1]), products / 2]
        )

    def level(self, inputs: Floats) -> Floats:
        """The operating point. As a median, it is not moved far by one faulty sensor."""
        follows = self.load != 0
        if not follows.any():
            return np.zeros(len(inputs))
        return np.median(inputs[:, follows] * self.load[follows], axis=1)

    def expect(self, log: Log) -> Expectation:
        inputs, doubt = completed(self.inputs(log), self.precision)
        own = slice(len(self.sensors))
        expected = (
            self.weights.T @ self.terms(inputs).T * self.scale[own, None] + self.centre[own, None]
        )
        level = self.level(inputs)
        oddness = np.abs(inputs * self.load - level[:, None]) * np.abs(self.load)
        return Expectation(expected, (doubt * self.scale).T[own], oddness.T[own], level)


def _raw_inputs(log: Log, sensors: tuple[str, ...], roles: Roles) -> Floats:
    wind = longitudinal_wind(log, roles)
    columns = log.matrix(sensors)
    return columns if wind is None else np.column_stack([columns, wind])


def fit_relations(log: Log, sensors: tuple[str, ...], roles: Roles, usable: Mask) -> Relations:
    """Least squares, repeated with less weight on the rows that some sensor fits badly."""
    raw = _raw_inputs(log.take(evenly(np.flatnonzero(usable), _FIT_ROWS)), sensors, roles)
    raw[:, np.isnan(raw).all(axis=0)] = 0
    ends = np.nanquantile(raw, [0.001, 0.999], axis=0)
    tame = np.clip(raw, *ends)
    centre, scale = np.nanmean(tame, axis=0), np.nanstd(tame, axis=0)
    scale = np.where(scale > 0, scale, 1)
    standard = (tame - centre) / scale
    precision = precision_of(standard)
    powers, products = _nonlinear_terms(sensors, roles, precision, standard)
    low, high = (ends - centre) / scale
    relations = Relations(
        sensors,
        roles,
        centre,
        scale,
        low,
        high,
        precision,
        powers,
        products,
        _load(precision),
        np.empty(0),
    )
    filled = completed(standard, precision)[0]
    terms = relations.terms(filled)
    made_of = np.vstack(
        [
            np.full((1, 2), -1),
            *[np.repeat(column[:, None], 2, 1) for column in (np.arange(len(scale)), powers[:, 0])],
            products,
        ]
    )
    wind = [i for i, name in enumerate(sensors) if roles.get(name) == "wind-speed"]
    allowed: list[Any] = [
        ~np.isin(made_of, [i, len(sensors)] if i in wind else [i]).any(axis=1)
        for i in range(len(sensors))
    ]
    linear = np.arange(len(made_of)) <= len(scale)
    values, level = standard[:, : len(sensors)], relations.level(filled)
    return replace(
        relations, weights=_robust_weights(terms, values, level, relations.load, allowed, linear)
    )


def _load(precision: Floats) -> Floats:
    sizes, directions = np.linalg.eigh(precision)
    loadings = directions[:, 0] / np.sqrt(sizes[0])
    follows = np.abs(loadings) > 0.7
    return (
        np.sign(loadings * loadings[np.argmax(np.abs(loadings))]) * follows * (follows.sum() >= 3)
    )


def _nonlinear_terms(
    sensors: tuple[str, ...], roles: Roles, precision: Floats, standard: Floats
) -> tuple[Floats, Integers]:
    varied = [i for i, column in enumerate(standard.T) if len(np.unique(column[:5000])) > 3]
    laws = {1.0: (1 / 3, 2 / 3), 1.5: (0.5,), 3.0: (3.0,)}
    powers = [
        (i, exponent)
        for i in varied
        for exponent in (
            2.0,
            *laws.get(POWER_GOES_WITH.get(roles.get("".join(sensors[i : i + 1]), ""), 0), ()),
        )
    ]
    best_explained = sorted(varied, key=lambda i: -precision[i, i])[:_MOST_IN_PRODUCTS]
    products = list(combinations(sorted(best_explained), 2))
    return np.array(powers).reshape(-1, 2), np.array(products, int).reshape(-1, 2)


def _robust_weights(
    terms: Floats, values: Floats, level: Floats, load: Floats, allowed: list[Mask], linear: Mask
) -> Floats:
    knots, holes = knots_of(level), np.isnan(values).mean(axis=1)
    # Fitted where many values were missing, the guesses would only confirm themselves.
    complete = np.where(holes > max(0.3, np.median(holes)), 1e-6, 1)
    # The first suspects stand far from their fellows, which takes no fit that they could bend.
    residuals = np.nan_to_num(
        (values - np.outer(level, load[: values.shape[1]])) * load[: values.shape[1]]
    )
    nearest = np.round(np.interp(level, knots, np.arange(len(knots))))
    for knot in np.unique(nearest):
        residuals[nearest == knot] -= np.median(residuals[nearest == knot], axis=0)
    for least in (0.25, 0.005, 0.005, 0.005):
        # Judged against the noise at its own level, a rare but sound row keeps its say.
        sizes = [
            np.interp(level, knots, spreads_by_level(r, level, knots, 0.8)) for r in residuals.T
        ]
        worst = np.nan_to_num(np.abs(residuals.T) / np.maximum(sizes, least)).max(axis=0)
        weights = _chosen_weights(terms, complete / (1 + (worst / 4) ** 4), allowed, linear)
        residuals = values - terms @ weights
    return weights


def _chosen_weights(terms: Floats, trust: Floats, allowed: list[Mask], linear: Mask) -> Floats:
    """For each sensor the simplest of mean, plane and curve that clearly wins on held-out
    blocks.
    """
    weighted = terms * np.sqrt(trust)[:, None]
    grams = np.array([part.T @ part for part in np.array_split(weighted, _FOLDS)])
    whole = grams.sum(axis=0)
    weights = np.zeros((terms.shape[1], len(allowed)))
    for sensor, usable in enumerate(allowed):
        own, least = sensor + 1, np.inf
        mean = np.arange(len(linear)) == 0
        for kind in (mean, linear & usable, usable):
            kept, best = np.flatnonzero(kind), (np.inf, np.zeros(0))
            inner = grams[:, kept[:, None], kept]
            moments = grams[:, kept, own]
            for penalty in _PENALTIES:
                ridge = np.diag(np.where(kept == 0, 1e-9, penalty * whole[0, 0]))
                fits = np.linalg.solve(
                    inner.sum(0) - inner + ridge, (moments.sum(0) - moments)[..., None]
                )
                loss = whole[own, own] + np.sum((inner @ fits - 2 * moments[..., None]) * fits)
                if loss < best[0]:
                    best = loss, np.linalg.solve(inner.sum(0) + ridge, moments.sum(0))
            if best[0] < (0.85 if weights[1:, sensor].any() else 0.5) * least:
                least, weights[:, sensor] = best[0], 0
                weights[kept, sensor] = best[1]
    return weights
