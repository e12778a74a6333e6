"""Reports on what is already in the cluster."""
