"""A module per format, from bytes to named columns."""
