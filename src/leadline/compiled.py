"""How hot loops are compiled.

The cache of a kernel goes stale, unnoticed, when a kernel that it calls in another file changes.
So a kernel calls only kernels of its own file.
"""

from collections.abc import Callable
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable)

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads can share work."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_REORDER)(function)
