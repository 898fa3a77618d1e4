"""Steps that make channels fit for learning."""
