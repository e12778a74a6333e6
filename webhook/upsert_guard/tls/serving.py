"""The certificate that new connections get."""

import ssl
import tempfile

from cryptography import x509

from upsert_guard.errors import GuardError
from upsert_guard.tls.issue import parse


class Serving:
    """The context is built once per certificate and swapped whole, so a renewal needs no restart."""

    def __init__(self) -> None:
        self.context: ssl.SSLContext | None = None
        # `serving`, and `ca` where the guard publishes it.
        self.certificates: dict[str, x509.Certificate] = {}
        # What belongs in caBundle, where the guard publishes that.
        self.bundle = b""

    def use(self, chain: bytes, key: bytes) -> None:
        certificates = parse(chain)
        if not certificates:
            raise GuardError("the certificate is not PEM")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_alpn_protocols(["http/1.1"])
        # The ssl module reads keys only from files.
        with tempfile.NamedTemporaryFile() as file:
            file.write(key + b"\n" + chain)
            file.flush()
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                raise GuardError("the key is not the certificate's unencrypted PEM key") from None
        self.context = context
        self.certificates["serving"] = certificates[0]
