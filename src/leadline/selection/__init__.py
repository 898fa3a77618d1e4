"""Choosing the few sensors that matter."""
