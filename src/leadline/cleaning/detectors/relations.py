"""What each sensor should read, given the others."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from leadline.cleaning.detectors.noise import knots_of, spreads_by_level
from leadline.cleaning.roles import POWER_GOES_WITH, Roles, longitudinal_wind, signed_power
from leadline.core.log import Log
from leadline.core.records import Floats, Integers, Mask, Record
from leadline.learning.gaussian import completed, precision_of
from leadline.learning.ridge import cross_validated
from leadline.learning.splits import evenly

_FIT_ROWS, _MOST_IN_PRODUCTS, _FOLDS = 20_000, 10, 4
_PENALTIES = (1e-6, 1e-4, 1e-2)
# Exponents beside the square, by the exponent that a sensor's role has in the law of power.
_LAWS = {1.0: (1 / 3, 2 / 3), 1.5: (0.5,), 3.0: (3.0,)}


class Expectation(NamedTuple):
    """Each has a row per sensor, but for `level`: the operating point that most sensors show.

    `uncertainty` is what missing inputs add to the `values`, and `oddness` the distance from
    that level.
    """

    values: Floats
    uncertainty: Floats
    oddness: Floats
    level: Floats

    def of(self, sensor: int) -> "Expectation":
        return Expectation(
            self.values[sensor], self.uncertainty[sensor], self.oddness[sensor], self.level
        )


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
        bases, exponents = self.powers[:, 0].astype(int), self.powers[:, 1]
        reach = np.maximum(np.abs(self._in_units(self.low)), np.abs(self._in_units(self.high)))
        # The laws hold about a sensor's true zero, and not about its mean.
        relative = self._in_units(inside) / np.maximum(reach, 1e-300)
        powers = signed_power(relative[:, bases], exponents)
        products = inside[:, self.products[:, 0]] * inside[:, self.products[:, 1]]
        # The factors bring the terms to like sizes, so that one penalty suits them all.
        return np.hstack([np.ones((len(inputs), 1)), inputs, 4 * powers, products / 2])

    def _in_units(self, inputs: Floats) -> Floats:
        return inputs * self.scale + self.centre

    def level(self, inputs: Floats) -> Floats:
        """The operating point. As a median, it is not moved far by one faulty sensor."""
        follows = self.load != 0
        if not follows.any():
            return np.zeros(len(inputs))
        return np.median(inputs[:, follows] * self.load[follows], axis=1)

    def expect(self, log: Log) -> Expectation:
        inputs, uncertainty = completed(self.inputs(log), self.precision)
        own = slice(len(self.sensors))
        standard = self.weights.T @ self.terms(inputs).T
        expected = standard * self.scale[own, None] + self.centre[own, None]
        level = self.level(inputs)
        oddness = np.abs(inputs * self.load - level[:, None]) * np.abs(self.load)
        return Expectation(expected, (uncertainty * self.scale).T[own], oddness.T[own], level)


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
    unweighted = Relations(
        sensors=sensors,
        roles=roles,
        centre=centre,
        scale=scale,
        low=low,
        high=high,
        precision=precision,
        powers=powers,
        products=products,
        load=_load(precision),
        weights=np.empty(0),
    )
    return replace(unweighted, weights=_robust_weights(unweighted, standard))


def _load(precision: Floats) -> Floats:
    """The sign of each input that follows the first principal component, if three or more do."""
    sizes, directions = np.linalg.eigh(precision)
    loadings = directions[:, 0] / np.sqrt(sizes[0])
    follows = np.abs(loadings) > 0.7
    if follows.sum() < 3:
        return np.zeros(len(loadings))
    strongest = loadings[np.argmax(np.abs(loadings))]
    return np.sign(loadings * strongest) * follows


def _nonlinear_terms(
    sensors: tuple[str, ...], roles: Roles, precision: Floats, standard: Floats
) -> tuple[Floats, Integers]:
    varied = [i for i, column in enumerate(standard.T) if len(np.unique(column[:5000])) > 3]
    laws = {
        i: _LAWS.get(POWER_GOES_WITH[roles[name]], ())
        for i, name in enumerate(sensors)
        if roles.get(name) in POWER_GOES_WITH
    }
    powers = [(i, exponent) for i in varied for exponent in (2.0, *laws.get(i, ()))]
    best_explained = sorted(varied, key=lambda i: -precision[i, i])[:_MOST_IN_PRODUCTS]
    products = list(combinations(sorted(best_explained), 2))
    return np.array(powers).reshape(-1, 2), np.array(products, int).reshape(-1, 2)


def _candidates(relations: Relations) -> list[tuple[Mask, Mask, Mask]]:
    """For each sensor, the terms of a mean, a plane and a curve. None contains that sensor."""
    inputs = range(len(relations.scale))
    made_of = [
        set(),
        *({i} for i in inputs),
        *({int(base)} for base in relations.powers[:, 0]),
        *(set(pair) for pair in relations.products.tolist()),
    ]
    number = np.arange(len(made_of))
    constant, linear = number == 0, number <= len(inputs)
    wind_from_ahead = len(relations.sensors)
    candidates = []
    for i, name in enumerate(relations.sensors):
        own = {i, wind_from_ahead} if relations.roles.get(name) == "wind-speed" else {i}
        allowed = np.array([own.isdisjoint(parts) for parts in made_of])
        candidates.append((constant, linear & allowed, allowed))
    return candidates


def _robust_weights(relations: Relations, standard: Floats) -> Floats:
    filled = completed(standard, relations.precision)[0]
    terms, level = relations.terms(filled), relations.level(filled)
    own = slice(len(relations.sensors))
    values, knots, candidates = standard[:, own], knots_of(level), _candidates(relations)
    holes = np.isnan(values).mean(axis=1)
    # Fitted where many values were missing, the guesses would only confirm themselves.
    complete = np.where(holes > max(0.3, np.median(holes)), 1e-6, 1)
    residuals = _from_fellows(values, relations.load[own], level, knots)
    for least_noise in (0.25, 0.005, 0.005, 0.005):
        # Judged against the noise at its own level, a rare but sound row keeps its say.
        noise = [
            np.interp(level, knots, spreads_by_level(r, level, knots, 0.8)) for r in residuals.T
        ]
        worst = np.nan_to_num(np.abs(residuals.T) / np.maximum(noise, least_noise)).max(axis=0)
        weights = _chosen_weights(terms, complete / (1 + (worst / 4) ** 4), candidates)
        residuals = values - terms @ weights
    return weights


def _from_fellows(values: Floats, load: Floats, level: Floats, knots: Floats) -> Floats:
    """How far each value is from the common level: first residuals that no fault can bend."""
    residuals = np.nan_to_num((values - np.outer(level, load)) * load)
    nearest = np.round(np.interp(level, knots, np.arange(len(knots))))
    for knot in np.unique(nearest):
        residuals[nearest == knot] -= np.median(residuals[nearest == knot], axis=0)
    return residuals


def _chosen_weights(
    terms: Floats, trust: Floats, candidates: list[tuple[Mask, Mask, Mask]]
) -> Floats:
    """For each sensor, the simplest candidate that no other clearly beats on held-out blocks."""
    weighted, penalties = terms * np.sqrt(trust)[:, None], np.array(_PENALTIES)
    grams = np.array([block.T @ block for block in np.array_split(weighted, _FOLDS)])
    weights = np.zeros((terms.shape[1], len(candidates)))
    for sensor, choices in enumerate(candidates):
        least = np.inf
        for choice in choices:
            kept = np.flatnonzero(choice)
            # A sensor's values are its own linear term, which follows the constant.
            used = np.append(kept, sensor + 1)
            loss, _, fitted = cross_validated(grams[:, used[:, None], used], penalties, trust.sum())
            related = weights[1:, sensor].any()
            if loss < (0.85 if related else 0.5) * least:
                least, weights[:, sensor] = loss, 0
                weights[kept, sensor] = fitted[-1]
    return weights
