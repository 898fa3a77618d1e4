"""The command: options and printing, and no logic."""
