"""The default detectors, one for each kind of fault."""
