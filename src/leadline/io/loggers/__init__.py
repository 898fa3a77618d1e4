"""Formats in which each message or topic has its own clock, each over its own library."""
