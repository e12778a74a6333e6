"""Judges manifests before anything applies them."""
