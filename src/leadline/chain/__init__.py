"""A fitted chain: fitting and validating it, its file, and logs run through it."""
