"""What everything else stands on: logs, steps, records, settings, errors and parallel work."""
