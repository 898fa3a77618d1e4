import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from leadline import estimators


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        estimators.Imputer(),
        estimators.OutlierRepair(),
        estimators.ChannelScaler(),
        estimators.STLDenoiser(),
        estimators.FaultDetector("pca", rule="quantile"),
        estimators.SensorSelector(),
        estimators.NetworkRegressor(),
        estimators.SoftSensorRegressor(history=False, selector="none"),
    ],
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("value", [0.1, 0.3, 7.0])
def test_a_constant_column_is_not_scaled_by_its_rounding_error(value):
    scaler = estimators.ChannelScaler().fit([[value]] * 30)
    assert scaler.transform([[value], [value + 0.5]]).ravel() == pytest.approx([0, 0.5])
