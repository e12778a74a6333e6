"""The Kubernetes objects of an installation, built from the configuration."""
