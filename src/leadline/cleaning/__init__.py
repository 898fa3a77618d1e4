"""Finding sensor faults, and leaving rare but sound rows alone."""
