"""The commands for recordings."""
