"""The scan and the preflight, on the webhook's own policy."""
