"""Arrays in, arrays out: decompositions of signals."""

from leadline.signal.seasonal import stl

__all__ = ["stl"]
