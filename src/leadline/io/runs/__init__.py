"""From rows to runs: the clock, and joining, merging and resampling."""
