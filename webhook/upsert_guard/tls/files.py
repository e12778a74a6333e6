"""Certificates that someone else provides: cert-manager, or the user's own Secret."""

from pathlib import Path

from upsert_guard.cluster.client import Client
from upsert_guard.cluster.registration import Registration
from upsert_guard.errors import GuardError
from upsert_guard.tls.issue import parse, pem
from upsert_guard.tls.serving import Serving


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise GuardError(f"cannot read {path}: {error.strerror}") from None


def read_authorities(path: str) -> bytes:
    """Only the certificates in the file, so that a key kept beside them is never published."""
    if not (certificates := parse(_read(path))):
        raise GuardError(f"{path} holds no PEM certificate")
    return pem(certificates)


class FromFiles:
    def __init__(self, serving: Serving, cert_file: str, key_file: str) -> None:
        self.serving, self.cert_file, self.key_file = serving, cert_file, key_file
        self._loaded = (b"", b"")

    def reload(self) -> None:
        """A half-written pair raises, and the last good one goes on serving."""
        pair = _read(self.cert_file), _read(self.key_file)
        if pair != self._loaded:
            try:
                self.serving.use(*pair)
            except GuardError as error:
                raise GuardError(f"cannot use {self.cert_file} with {self.key_file}: {error}") from None
            self._loaded = pair

    def publish(self, client: Client, ca_file: str) -> None:
        bundle = self.serving.bundle = read_authorities(ca_file)
        self.serving.certificates["ca"] = max(parse(bundle), key=lambda each: each.not_valid_after_utc)
        Registration(client).publish(bundle)
