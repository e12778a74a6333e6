"""Timestamps in the form that Kubernetes uses, which sort as text."""

import time


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
