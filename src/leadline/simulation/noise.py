"""Random processes that the simulators share."""

import numpy as np
from scipy.signal import lfilter

from leadline.core.records import Floats


def lagged(values: Floats, steps: float) -> Floats:
    """The response of a first-order system with a time constant of `steps`, starting settled."""
    keep = np.exp(-1 / steps)
    return lfilter([1 - keep], [1, -keep], values - values[0]) + values[0]


def wandering(random: np.random.Generator, count: int, steps: float) -> Floats:
    """Noise of unit variance that takes about `steps` to forget its past."""
    keep = np.exp(-1 / steps)
    shocks = random.normal(size=count) * np.sqrt(1 - keep**2)
    return lfilter([1], [1, -keep], shocks, zi=[keep * random.normal()])[0]
