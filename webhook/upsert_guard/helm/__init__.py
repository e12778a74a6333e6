"""Helm's release records."""
