"""Arrays in, arrays out: decompositions of signals."""

from leadline.signal.modes import emd
from leadline.signal.seasonal import stl

__all__ = ["emd", "stl"]
