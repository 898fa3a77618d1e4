"""Headers, numbers, missing-value codes and rows that are not data."""
