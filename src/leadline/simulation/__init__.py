"""Small physical models that write logs and recordings whose truth is known."""
