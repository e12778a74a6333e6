"""Names that the manifests, the server and the commands share."""

from typing import Any

from upsert_guard import __version__

Manifest = dict[str, Any]

NAME = "upsert-guard"
CA_SECRET = f"{NAME}-ca"
AUDIT_LEASE = f"{NAME}-audit"
LABELS = {"app.kubernetes.io/name": NAME}
DEFAULT_IMAGE = f"{NAME}:{__version__}"
TLS_PORT = 8443
METRICS_PORT = 8080


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **body: Any) -> Manifest:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), "labels": dict(LABELS)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}
