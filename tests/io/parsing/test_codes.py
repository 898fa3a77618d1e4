import numpy as np
import pytest

from leadline.io.parsing.codes import missing_codes


@pytest.mark.parametrize(
    ("real", "code", "found"),
    [
        (np.linspace(2, 1500, 99), -200, True),
        (np.linspace(-5, 40, 99), 9999, True),
        (np.linspace(-198, 250, 999), -200, False),
        (np.linspace(0, 9990, 999), 9999, False),
        (np.array([0.0, 200]), -200, False),
        (np.linspace(900, 1100, 99), 0, False),
    ],
)
def test_a_code_is_missing_only_where_it_sits_apart(real, code, found):
    assert missing_codes(np.append(real, [code] * 5)) == ([code] if found else [])
