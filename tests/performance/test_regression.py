import numpy as np
import pytest

from leadline.performance.conditions import speed_slope
from leadline.performance.regression import DailySeries, Errors, Regression, Term, Uncertain
from leadline.simulation.noise import wandering


def test_the_errors_agree_with_the_whole_matrix():
    random = np.random.default_rng(0)
    days, weights = np.cumsum(random.integers(1, 9, 40)).astype(float), random.uniform(0.1, 1, 40)
    matrix = np.diag(1 / weights) + 3 * np.exp(-np.abs(days - days[:, None]) / 14)
    errors, columns = Errors(days, weights, 14, 3), random.normal(size=(40, 2))
    assert errors.solve(columns) == pytest.approx(np.linalg.solve(matrix, columns))
    assert errors.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])


def test_an_interval_holds_under_errors_that_last():
    random, days, held = np.random.default_rng(0), np.arange(500.0), []
    terms = [Term(np.ones(500), 1), Term(days / 500, 1)]
    for _ in range(40):
        errors = 0.01 * wandering(random, 500, 20) + random.normal(0, 0.01, 500)
        series = DailySeries(days, 0.05 * days / 500 + errors, np.ones(500))
        slope = Uncertain.of(Regression(series, terms).draws(random)[:, 1])
        held.append(slope.lower < 0.05 < slope.upper and slope.margin < 0.04)
    assert np.mean(held) >= 0.85


def test_a_steps_score_is_that_of_fitting_it():
    days, random = np.arange(200.0), np.random.default_rng(1)
    series = DailySeries(days, 0.004 * (days >= 120) + random.normal(0, 0.01, 200), np.ones(200))
    level, step = Term(np.ones(200), 1), Term(1.0 * (days >= 120), 1)
    fit = Regression(series, [level, step])
    score = fit.mean[1] / np.sqrt(fit.covariance[1, 1])
    assert Regression(series, [level]).step_scores()[120] == pytest.approx(score, rel=0.1)


@pytest.mark.parametrize(("variation", "exponent"), [(0.2, 3.6), (0.001, 3.0)])
def test_the_data_sets_the_exponent_only_where_the_speed_varies(variation, exponent):
    random = np.random.default_rng(0)
    speed = random.normal(0, variation, 500)
    measured = speed + random.normal(0, 0.01, 500), 3.6 * speed + random.normal(0, 0.03, 500)
    slope = speed_slope(*measured, [Term(np.ones(500), 1)], 500, 3)[0]
    assert 1 / slope == pytest.approx(exponent, abs=0.05)


def test_the_information_of_every_step_equals_that_from_solving_for_it():
    random = np.random.default_rng(0)
    days = np.cumsum(random.integers(1, 30, 200)).astype(float)
    errors, steps = Errors(days, random.uniform(0.01, 1, 200), 56.0, 3.0), np.tri(200)
    slow = np.sum(steps * errors.solve(steps), axis=0)
    np.testing.assert_allclose(errors.step_information(), slow, rtol=1e-9)
