"""How hot loops are compiled.

The cache of a kernel goes stale, unnoticed, when a kernel that it calls in another file changes.
So a kernel calls only kernels of its own file.
"""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from leadline.core.execution import cache_folder

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}


@cache
def _can_cache() -> bool:
    """numba keeps compiled code beside the source. In a read-only install it goes in our cache."""
    if numba.config.CACHE_DIR or os.access(Path(__file__).parent, os.W_OK):
        return True
    numba.config.CACHE_DIR = str(cache_folder("numba") or "")
    return bool(numba.config.CACHE_DIR)


class _KernelCache(FunctionCache):
    """numba's own imports all of its compiler first, which is a quarter of a short command."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel[Function: Callable](function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads can share work."""
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=_REORDER)(function)
    if _can_cache():
        compiled._cache = _KernelCache(function)
    return compiled
