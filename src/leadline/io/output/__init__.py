"""The one guard and the one writer of everything that Leadline writes."""
