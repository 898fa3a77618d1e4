"""Estimating a target: the one path by which train, select and study fit and validate a chain."""
