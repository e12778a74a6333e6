"""Crossplane and its provider-kubernetes, for real. `make conformance` runs this."""
