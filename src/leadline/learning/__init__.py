"""Estimators, and the splits, tuning, metrics and intervals around them."""
