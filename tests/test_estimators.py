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
