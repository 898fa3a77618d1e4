"""Choosing the few sensors that matter."""

from leadline.selection.correlation import correlation_matrix

__all__ = ["correlation_matrix"]
