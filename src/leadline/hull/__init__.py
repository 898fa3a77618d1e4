"""A hull's performance over time."""
