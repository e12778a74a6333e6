"""Every request to the Kubernetes API."""
