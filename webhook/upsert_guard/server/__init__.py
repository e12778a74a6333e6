"""The webhook process: HTTP, metrics, the decision log and background work."""
