"""An install that cannot be written to, as a service has."""

import os
import subprocess
import sys

import pytest

# Root may write anywhere, so the refusal is acted out.
READ_ONLY = """
import os, sys
access = os.access
os.access = lambda path, mode: str(path).startswith(sys.argv[1]) and access(path, mode)
from leadline.cleaning.running import carried_forward
import numpy
assert carried_forward(numpy.array([2.0, numpy.nan]), 1).tolist() == [2, 2]
print(carried_forward.stats.cache_path)
"""


@pytest.mark.parametrize("cache_is_writable", [True, False])
def test_kernels_are_cached_elsewhere_or_not_at_all(tmp_path, cache_is_writable):
    writable = str(tmp_path if cache_is_writable else tmp_path / "other")
    environment = os.environ | {"LEADLINE_CACHE": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    printed = subprocess.check_output(
        [sys.executable, "-c", READ_ONLY, writable], env=environment, text=True
    )
    assert printed.startswith(str(tmp_path) if cache_is_writable else "None")
