import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from leadline import estimators

IN_SEQUENCE = dict.fromkeys(
    ("check_methods_sample_order_invariance", "check_methods_subset_invariance"),
    "rows are a series in time",
)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        estimators.Imputer(),
        estimators.OutlierRepair(),
        estimators.Scaler(),
        estimators.STLDenoiser(),
        estimators.FaultDetector(rule="quantile"),
        estimators.SensorSelector(),
        estimators.NetworkRegressor(),
    ],
    expected_failed_checks=lambda estimator: (
        IN_SEQUENCE if isinstance(estimator, estimators.STLDenoiser) else {}
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
