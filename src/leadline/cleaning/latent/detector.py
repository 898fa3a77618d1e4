"""The paper's detectors: a row is rebuilt from latent variables, and judged by what is lost."""

import numpy as np

from leadline.cleaning.faults import FaultKind, Finding, recording
from leadline.cleaning.roles import Roles, longitudinal_wind, signed_power
from leadline.core.log import Log
from leadline.core.records import Floats, Record
from leadline.core.step import RowStep
from leadline.learning.gaussian import completed
from leadline.learning.networks import Network
from leadline.learning.predictors import nearest


class Variables(Record, saved_as="latent-variables"):
    """Sensors raised to their `exponents` and standardised. `roles` give the wind from ahead."""

    names: tuple[str, ...]
    roles: Roles
    exponents: Floats
    centre: Floats
    scale: Floats
    precision: Floats

    def raw(self, log: Log) -> Floats:
        wind = longitudinal_wind(log, self.roles)
        ahead = {
            n: wind for n in self.names if self.roles.get(n) == "wind-speed" and wind is not None
        }
        return log.with_channels(log.channels | ahead).matrix(self.names)

    def standard(self, log: Log) -> Floats:
        return (signed_power(self.raw(log), self.exponents) - self.centre) / self.scale

    def filled(self, log: Log) -> Floats:
        return completed(self.standard(log), self.precision)[0]

    def in_units(self, standard: Floats) -> Floats:
        return signed_power(standard * self.scale + self.centre, 1 / self.exponents)


class Plane(Record, saved_as="principal-components"):
    """`loadings` has a column per component kept; `variances` are those of all components."""

    mean: Floats
    loadings: Floats
    variances: Floats
    q_limit: float
    t2_limit: float

    def scores(self, standard: Floats) -> Floats:
        return (standard - self.mean) @ self.loadings

    def rebuild(self, standard: Floats) -> Floats:
        return self.mean + self.scores(standard) @ self.loadings.T

    def statistics(self, standard: Floats) -> dict[str, Floats]:
        limits = {"q_limit": np.array(self.q_limit), "t2_limit": np.array(self.t2_limit)}
        return {"t2": self.t2(standard)} | limits

    def t2(self, standard: Floats) -> Floats:
        return np.sum(self.scores(standard) ** 2 / self.variances[: self.loadings.shape[1]], axis=1)


class LatentDetector(RowStep, saved_as="latent-detector"):
    """Rebuilds rows by the `network`, or else by the nearest of `planes`.

    Adds the results `q`, and for planes `t2`. `quantile` is the limit on Q by that rule.
    """

    sensors: tuple[str, ...]
    variables: Variables
    planes: tuple[Plane, ...]
    network: Network | None
    rule: str
    quantile: float

    def rebuilt(self, standard: Floats) -> tuple[Floats, dict[str, Floats]]:
        """The rows rebuilt; and for planes each row's T² and the two limits."""
        if self.network is not None:
            return self.network.predict(standard), {}
        if len(self.planes) == 1:
            return self.planes[0].rebuild(standard), self.planes[0].statistics(standard)
        place = nearest(standard, np.array([plane.mean for plane in self.planes]), 1)[:, 0]
        rebuilt, t2 = np.empty_like(standard), np.empty(len(standard))
        for number, plane in enumerate(self.planes):
            own = standard[place == number]
            rebuilt[place == number], t2[place == number] = plane.rebuild(own), plane.t2(own)
        limits = np.array([(plane.q_limit, plane.t2_limit) for plane in self.planes])[place].T
        return rebuilt, {"t2": t2, "q_limit": limits[0], "t2_limit": limits[1]}

    def transform(self, chunk: Log) -> Log:
        variables, measured = self.variables, self.variables.raw(chunk)
        standard = variables.filled(chunk)
        rebuilt, found = self.rebuilt(standard)
        squares = np.where(np.isnan(measured), 0, (standard - rebuilt) ** 2)
        q = squares.sum(axis=1)
        score = q / (self.quantile if self.rule == "quantile" else found["q_limit"])
        if self.rule == "q-and-t2":
            score = np.minimum(score, found["t2"] / found["t2_limit"])
        worst = squares.argmax(axis=1)
        findings = {
            name: Finding(score * (worst == number), FaultKind.DEFIES_THE_CORRELATIONS)
            for number, name in enumerate(variables.names)
        }
        statistics = {"q": q} | ({"t2": found["t2"]} if found else {})
        return recording(chunk.select(self.sensors), findings).with_results(**statistics)
