"""Whether the API server can accept the certificate that a replica serves."""

import ssl
from contextlib import suppress
from datetime import datetime

from cryptography import x509

from upsert_guard.tls.issue import parse, pem
from upsert_guard.tls.serving import Serving

# OpenSSL's X509_V_FLAG_NO_CHECK_TIME. Dates are checked here instead, by the API server's clock.
_NO_CHECK_TIME = 0x200000


def out_of_date(certificate: x509.Certificate, now: datetime) -> str:
    if now < certificate.not_valid_before_utc:
        return f"is not valid until {certificate.not_valid_before_utc:%Y-%m-%dT%H:%M:%SZ}"
    if now > certificate.not_valid_after_utc:
        return f"expired at {certificate.not_valid_after_utc:%Y-%m-%dT%H:%M:%SZ}"
    return ""


def own_problem(serving: Serving, now: datetime) -> str:
    """What a replica can tell with no request."""
    if not (certificate := serving.certificates.get("serving")):
        return "no serving certificate yet"
    return (problem := out_of_date(certificate, now)) and f"the serving certificate {problem}"


def trust_problem(serving: Serving, bundles: set[bytes], hosts: set[str], now: datetime) -> str:
    """A webhook with no caBundle leans on the API server's own roots, which cannot be seen from here."""
    for bundle in filter(None, sorted(bundles)):
        if not (valid := [each for each in parse(bundle) if not out_of_date(each, now)]):
            return "caBundle holds no CA that is valid now"
        for host in sorted(hosts):
            if serving.context and (reason := _handshake_failure(serving.context, pem(valid), host)):
                return f"the serving certificate does not pass for {host} under caBundle: {reason}"
    return ""


def _handshake_failure(server: ssl.SSLContext, authorities: bytes, host: str) -> str:
    """Shakes hands in memory, with a client that is as strict as the API server's."""
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.load_verify_locations(cadata=authorities.decode())
    client.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _NO_CHECK_TIME
    client.hostname_checks_common_name = False
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(down, up, server_hostname=host), server.wrap_bio(up, down, server_side=True)
    try:
        for end in ends * 3:
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLCertVerificationError as error:
        return error.verify_message
    return ""
