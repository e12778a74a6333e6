"""The Secret in which replicas agree on one CA.

Format 1: `format`, `ca.crt`, `ca.key`, and `previous.crt` for the CAs that are still trusted but no longer sign.
"""

import base64
from dataclasses import dataclass
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from upsert_guard.cluster.client import Client
from upsert_guard.errors import GuardError
from upsert_guard.names import CA_SECRET, manifest
from upsert_guard.tls.issue import Credential, parse, pem

FORMAT = b"1"


@dataclass(frozen=True)
class Authorities:
    current: Credential
    previous: tuple[x509.Certificate, ...]

    @property
    def bundle(self) -> bytes:
        return pem([self.current.certificate, *self.previous])


class Store:
    def __init__(self, client: Client, namespace: str) -> None:
        self.client, self.namespace = client, namespace
        self._collection = f"/api/v1/namespaces/{namespace}/secrets"
        self._secret: dict[str, Any] | None = None

    def read(self) -> Authorities | None:
        self._secret = self.client.find(f"{self._collection}/{CA_SECRET}", timeout=5)
        if not self._secret or not self._secret.get("data"):
            return None
        data = {name: base64.b64decode(value) for name, value in self._secret["data"].items()}
        certificates = parse(data.get("ca.crt", b""))
        try:
            key = serialization.load_pem_private_key(data.get("ca.key", b""), None)
        except (ValueError, TypeError):
            key = None
        known = data.get("format") == FORMAT and certificates
        if known and isinstance(key, ec.EllipticCurvePrivateKey) and key.public_key() == certificates[0].public_key():
            return Authorities(Credential(certificates[0], key), tuple(parse(data.get("previous.crt", b""))))
        raise GuardError(
            f"the Secret {self.namespace}/{CA_SECRET} does not hold a CA in format {FORMAT.decode()}, and was left "
            "as it is; delete it to get a new CA"
        )

    def write(self, authorities: Authorities) -> None:
        """Fails with 409 if another replica has written since `read`."""
        data = {
            "format": FORMAT,
            "ca.crt": pem([authorities.current.certificate]),
            "ca.key": authorities.current.key_pem,
            "previous.crt": pem(authorities.previous),
        }
        if self._secret:
            self.client.send("PUT", f"{self._collection}/{CA_SECRET}", self._secret | {"data": data}, timeout=5)
        else:
            secret = manifest("v1", "Secret", CA_SECRET, self.namespace, data=data)
            self.client.send("POST", self._collection, secret, timeout=5)
